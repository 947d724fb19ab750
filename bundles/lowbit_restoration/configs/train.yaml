imports: [$import octmonai, $import torch]

dataset_dir: null
output_dir: null
scanner: null
background: []
bits: null
max_minutes: null
split: auto
seed: 0

method: pix2pix
epochs: 200
batch_size: 1
learning_rate: 2.0e-4
betas: [0.5, 0.999]
l1_weight: 10
picture_size: [256, 256]
network: {name: unet_generator, arguments: {width: 64, levels: 8, dropout: 0.5}}

bundle_root: $octmonai.bundle.root()
device: {_target_: octmonai.networks.hardware.default_device}
settings: $octmonai.bundle.settings()
recording:
  {_target_: octmonai.open_recording, paths: "@dataset_dir", scanner: "@scanner", background: "@background"}
parts: {_target_: octmonai.data.split_recording, recording: "@recording", by: "@split"}
profile: $@recording.scanner_with_levels(@parts.train)
card:
  _target_: octmonai.training.describe_model
  method: "@method"
  network: "@network"
  picture_size: "@picture_size"
  bits: "@bits"
  scanner: "@profile"
  recording: "@recording"
  split: "@parts"

network_def: $octmonai.networks.build_network(**@network).to(@device)
discriminator: $octmonai.networks.PatchGAN().to(@device)
preprocessing:
  _target_: Compose
  transforms:
    - {_target_: octmonai.data.Quantized, keys: image, scanner: "@profile"}
    - {_target_: octmonai.data.Reconstructd, keys: [image, label], scanner: "@profile"}
    - {_target_: octmonai.data.Displayd, keys: [image, label], scanner: "@profile"}
    - {_target_: octmonai.data.ResizePictured, keys: [image, label], spatial_size: "@picture_size"}

train:
  preprocessing: "@preprocessing"
  dataset:
    _target_: CacheDataset
    data: $octmonai.data.BScans(@recording, @parts.train, @card.bits)
    transform: "@train::preprocessing"
    cache_num: 1000
    progress: false
  inferer: {_target_: SimpleInferer}
  handlers:
    - {_target_: ValidationHandler, validator: "@validate::evaluator", interval: "@val_interval"}
    - "@checkpoints"
    - {_target_: octmonai.training.Progress, checkpoints: "@checkpoints"}
  trainer:
    _target_: octmonai.training.ConditionalTrainer
    device: "@device"
    max_epochs: "@epochs"
    max_minutes: "@max_minutes"
    seed: "@seed"
    dataset: "@train::dataset"
    batch_size: "@batch_size"
    network: "@network_def"
    inferer: "@train::inferer"
    optimizer: $torch.optim.Adam(@network_def.parameters(), @learning_rate, tuple(@betas), fused=True)
    discriminator: "@discriminator"
    discriminator_optimizer: $torch.optim.Adam(@discriminator.parameters(), @learning_rate, tuple(@betas), fused=True)
    losses: [{name: l1, loss: {_target_: torch.nn.L1Loss}, weight: $2 * @l1_weight}]
    schedule: $octmonai.training.constant_then_linear
    train_handlers: "@train::handlers"

val_interval: 1
score: {_target_: octmonai.training.MeanPSNR}
validate:
  dataset:
    _target_: CacheDataset
    data: $octmonai.data.BScans(@recording, @parts.validation, @card.bits)
    transform: "@preprocessing"
    cache_num: 200
    progress: false
  evaluator:
    _target_: SupervisedEvaluator
    device: "@device"
    val_data_loader: {_target_: DataLoader, dataset: "@validate::dataset"}
    network: "@network_def"
    key_val_metric: {psnr: "@score"}

checkpoints:
  _target_: octmonai.training.Checkpoints
  output_dir: "@output_dir"
  bundle_root: "@bundle_root"
  card: "@card"
  settings: "@settings"
  validator: "@validate::evaluator"

initialize: [$octmonai.bundle.start('lowbit_restoration')]
run: ["$octmonai.training.launch(@train::trainer, @checkpoints, @score, 'lowbit_restoration', @settings)"]
