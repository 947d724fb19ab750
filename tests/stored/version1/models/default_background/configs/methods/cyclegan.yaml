# CycleGAN. It sees low-bit pictures of half the B-scans, and full-depth ones of the other half.
method: cyclegan
network: {name: unet_generator, arguments: {width: 32, levels: 5, dropout: 0.0}}
picture_size: [256, 256]
cycle_weight: 10
losses: []
discriminator_width: 32
discriminator: $octmonai.networks.PatchGAN(@discriminator_width, pictures=1).to(@device)
train::dataset::data: $octmonai.data.Unpaired(@examples, @parts.train)
train::trainer::_target_: octmonai.training.CycleTrainer
train::trainer::picture_size: "@picture_size"
# The published weights, doubled for pictures that run from 0 to 1.
train::trainer::cycle_weight: $2 * @cycle_weight
train::trainer::identity_weight: "@cycle_weight"
