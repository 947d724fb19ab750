# The first paper's method: a U-Net against a conditional PatchGAN.
method: pix2pix
network: {name: unet_generator, arguments: {width: 64, levels: 8, dropout: 0.5}}
picture_size: [256, 256]
l1_weight: 10
# Twice the weight, because the paper's pictures run from -1 to 1 and ours from 0 to 1.
losses: [{name: l1, loss: {_target_: torch.nn.L1Loss}, weight: $2 * @l1_weight}]
discriminator_width: 64
discriminator: $octmonai.networks.PatchGAN(@discriminator_width).to(@device)
