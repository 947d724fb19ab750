# CycleGAN. It sees low-bit pictures of half the B-scans, and full-depth ones of the other half.
method: cyclegan
network_def: {_target_: octmonai.models.pix2pix.UNetGenerator, width: 32, levels: 5, dropout: 0.0}
recipe: "%paper_recipe"
cycle_weight: 10
losses: []
discriminator_width: 32
discriminator: $octmonai.models.pix2pix.PatchGAN(@discriminator_width, pictures=1).to(@device)
train::dataset::data: {_target_: octmonai.restoration.datasets.Unpaired, paired: "@examples"}
train::trainer::_target_: octmonai.restoration.cycle.CycleTrainer
train::trainer::picture_size: "@picture_size"
# The published weights, doubled for pictures that run from 0 to 1.
train::trainer::cycle_weight: $2 * @cycle_weight
train::trainer::identity_weight: "@cycle_weight"
