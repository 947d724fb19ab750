# The first paper's method: one conditional GAN for one bit depth, on 256 x 256 pictures.
method: pix2pix
network: {name: unet_generator, arguments: {width: 64, levels: 8, dropout: 0.5}}
picture_size: [256, 256]
epochs: 200
epoch_length: null
batch_size: 1
learning_rate: 2.0e-4
betas: [0.5, 0.999]
l1_weight: 10

optimizer: $torch.optim.Adam(@network_def.parameters(), @learning_rate, tuple(@betas), fused=True)
schedule: $octmonai.training.constant_then_linear
# Twice the weight, because the paper's pictures run from -1 to 1 and ours from 0 to 1.
losses: [{name: l1, loss: {_target_: torch.nn.L1Loss}, weight: $2 * @l1_weight}]
max_gradient_norm: null
discriminator_width: 64
discriminator: $octmonai.networks.PatchGAN(@discriminator_width).to(@device)
discriminator_optimizer: $torch.optim.Adam(@discriminator.parameters(), @learning_rate, tuple(@betas), fused=True)

train::preprocessing::transforms:
  - {_target_: octmonai.data.Quantized, keys: image, scanner: "@profile"}
  - {_target_: octmonai.data.Reconstructd, keys: [image, label], scanner: "@profile"}
  - {_target_: octmonai.data.Displayd, keys: [image, label], scanner: "@profile"}
  - {_target_: octmonai.data.ResizePictured, keys: [image, label], spatial_size: "@picture_size"}
validate::preprocessing::transforms:
  - "@train::preprocessing"
  - {_target_: octmonai.data.Quantized, keys: plain, scanner: "@profile"}
  - {_target_: octmonai.data.Reconstructd, keys: plain, scanner: "@profile"}
validate::postprocessing: null
val_interval: 1
val_bscans: 32
