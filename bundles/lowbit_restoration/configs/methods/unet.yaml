# pix2pix's generator with the L1 loss alone.
method: unet
network_def: {_target_: octmonai.models.pix2pix.UNetGenerator, width: 64, levels: 8, dropout: 0.5}
recipe: "%paper_recipe"
