# The second paper's method: a U-Net for one contrast, against a discriminator of three layers.
method: pix2pix
network_def: {_target_: octmonai.models.pix2pix.UNetGenerator, width: 64, levels: 8, dropout: 0.5}
picture_size: ["@square", "@square"]
default_epochs: 50
epoch_length: null
batch_size: 1
learning_rate: 2.0e-5
l1_weight: 100
ssim_weight: 300

open_ended: false
one_contrast: true
optimizer: {_target_: octmonai.training.gan_adam, network: "@network", lr: "@learning_rate"}
schedule: $octmonai.training.constant
losses:
  - {name: l1, loss: $octmonai.polarization.training.unmasked_error, weight: "@l1_weight"}
  - {name: ssim, loss: $octmonai.polarization.training.masked_dissimilarity, weight: "@ssim_weight"}
max_gradient_norm: null
discriminator_width: 64
discriminator: $octmonai.models.pix2pix.PatchGAN(@discriminator_width, levels=1).to(@device)
discriminator_optimizer: {_target_: octmonai.training.gan_adam, network: "@discriminator", lr: "@learning_rate"}
train::preprocessing::transforms: []
