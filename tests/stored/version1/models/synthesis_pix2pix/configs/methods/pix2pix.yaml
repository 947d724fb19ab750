# The second paper's method: a U-Net for one contrast, against a discriminator of three layers.
method: pix2pix
network: {name: unet_generator, arguments: {width: 64, levels: 8, dropout: 0.5}}
picture_size: ["@square", "@square"]
own_epochs: 50
epoch_length: null
batch_size: 1
learning_rate: 2.0e-5
l1_weight: 100
ssim_weight: 300

adam: "$lambda module: torch.optim.Adam(module.parameters(), @learning_rate, (0.5, 0.999), fused=True)"
optimizer: $@adam(@network_def)
schedule: "$lambda progress: 1.0"
losses:
  - {name: l1, loss: $octmonai.training.losses.unmasked_error, weight: "@l1_weight"}
  - {name: ssim, loss: $octmonai.training.losses.masked_dissimilarity, weight: "@ssim_weight"}
max_gradient_norm: null
discriminator_width: 64
discriminator: $octmonai.networks.PatchGAN(@discriminator_width, levels=1).to(@device)
discriminator_optimizer: $@adam(@discriminator)
train::preprocessing::transforms: []
