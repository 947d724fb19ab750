# The first paper's method: a U-Net against a conditional PatchGAN.
method: pix2pix
network_def: {_target_: octmonai.models.pix2pix.UNetGenerator, width: 64, levels: 8, dropout: 0.5}
recipe: "%paper_recipe"
l1_weight: 10
# Twice the weight, because the paper's pictures run from -1 to 1 and ours from 0 to 1.
losses: [{name: l1, loss: {_target_: torch.nn.L1Loss}, weight: $2 * @l1_weight}]
discriminator_width: 64
discriminator: $octmonai.models.pix2pix.PatchGAN(@discriminator_width).to(@device)
