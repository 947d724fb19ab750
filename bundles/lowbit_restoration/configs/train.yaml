# Adapts the shipped restorer to one scanner. For another method, add its overlay:
#   --config_file "['configs/train.yaml', 'configs/methods/pix2pix.yaml']"
imports: [$import octmonai, $import torch]

dataset_dir: null  # full-depth fringes: a file, a folder, or a list of them
output_dir: run    # becomes the trained bundle; the run that is there is resumed
scanner: null      # default: scanner.yaml beside the fringes
background: []     # recordings without the sample
bits: null         # one or a list; default: every depth that has something to gain
max_minutes: null
split: auto
seed: 0

method: restorer
model: null        # to start from; default: the shipped one
epochs: null       # default: 20, or as many as max_minutes allows
epoch_length: 200
batch_size: 8
learning_rate: 1.5e-3
picture_size: null

bundle_root: $octmonai.bundle.root()
device: {_target_: octmonai.networks.hardware.default_device}
settings: $octmonai.bundle.settings()
recording:
  _target_: octmonai.open_recording
  paths: "@dataset_dir"
  scanner: "@scanner"
  background: "@background"
parts: {_target_: octmonai.data.split_recording, recording: "@recording", by: "@split"}
profile: $@recording.scanner_with_levels(@parts.train, noise=@picture_size is None)
restorer: $octmonai.training.starting_point(@model)
network: "@restorer"
network_def: $octmonai.training.network_to_train(@network, @device)
card:
  _target_: octmonai.training.describe_model
  method: "@method"
  network: "@network"
  picture_size: "@picture_size"
  bits: "@bits"
  scanner: "@profile"
  recording: "@recording"
  split: "@parts"

train:
  preprocessing:
    _target_: Compose
    transforms:
      - {_target_: octmonai.data.RandFringed, bits: $@card.bits, scanner: "@profile", any_offset: 0.25}
      - {_target_: octmonai.data.Quantized, keys: image, scanner: "@profile"}
      - {_target_: octmonai.data.Evidenced, keys: image, scanner: "@profile"}
      - {_target_: octmonai.data.Reconstructd, keys: label, scanner: "@profile"}
      - {_target_: octmonai.data.AboveFloord, keys: label, scanner: "@profile"}
      - {_target_: octmonai.data.RandBlockCropd, size: [320, 96], scanner: "@profile"}
  dataset:
    _target_: CacheDataset
    data: $octmonai.data.BScans(@recording, @parts.train, @card.bits[-1])
    transform: "@train::preprocessing"
    cache_num: 256
    copy_cache: false
    progress: false
  inferer: {_target_: SimpleInferer}
  handlers:
    - {_target_: ValidationHandler, validator: "@validate::evaluator", interval: "@val_interval"}
    - _target_: octmonai.training.Checkpoints
      output_dir: "@output_dir"
      bundle_root: "@bundle_root"
      card: "@card"
      settings: "@settings"
      validator: "@validate::evaluator"
      keep_start: $@picture_size is None
    - {_target_: octmonai.training.Progress, checkpoints: "@checkpoints"}
  trainer:
    _target_: octmonai.training.ConditionalTrainer
    device: "@device"
    seed: "@seed"
    max_epochs: $@epochs or (10**6 if @max_minutes else 20)
    epoch_length: "@epoch_length"
    max_minutes: "@max_minutes"
    fit_to_minutes: $@epochs is None
    dataset: "@train::dataset"
    batch_size: "@batch_size"
    network: "@network_def"
    inferer: "@train::inferer"
    optimizer: "@optimizer"
    schedule: "@schedule"
    losses: "@losses"
    max_gradient_norm: "@max_gradient_norm"
    discriminator: "@discriminator"
    discriminator_optimizer: "@discriminator_optimizer"
    train_handlers: "@train::handlers"

optimizer: $octmonai.training.Muon(@network_def.parameters(), @learning_rate)
schedule: $octmonai.training.warm_then_cosine
restorer_losses: $octmonai.training.RESTORER_LOSSES
losses: "@restorer_losses"
max_gradient_norm: 1.0
discriminator: null
discriminator_optimizer: null

val_interval: 2
validate:
  preprocessing:
    _target_: Compose
    transforms:
      - {_target_: octmonai.data.Quantized, keys: [image, plain], scanner: "@profile"}
      - {_target_: octmonai.data.Evidenced, keys: image, scanner: "@profile"}
      - {_target_: octmonai.data.Reconstructd, keys: [plain, label], scanner: "@profile"}
      - {_target_: octmonai.data.Displayd, keys: label, scanner: "@profile"}
      - {_target_: octmonai.data.ResizePictured, keys: label, spatial_size: [256, 256]}
  postprocessing:
    _target_: Compose
    transforms:
      - {_target_: octmonai.data.Restoredd, keys: pred, scanner: "@profile"}
      - {_target_: octmonai.data.Displayd, keys: pred, scanner: "@profile"}
      - {_target_: octmonai.data.ResizePictured, keys: pred, spatial_size: [256, 256]}
  dataset:
    _target_: Dataset
    data: $octmonai.data.BScans(@recording, @recording.spread(@parts.validation, @val_bscans), @card.bits, ['image', 'plain', 'label'])
    transform: "@validate::preprocessing"
  inferer: {_target_: octmonai.training.MixedPrecisionInferer}
  key_metric: {psnr: {_target_: octmonai.training.MeanPSNR}}
  evaluator:
    _target_: SupervisedEvaluator
    device: "@device"
    val_data_loader: {_target_: DataLoader, dataset: "@validate::dataset"}
    network: "@network_def"
    inferer: "@validate::inferer"
    postprocessing: "@validate::postprocessing"
    key_val_metric: "@validate::key_metric"
val_bscans: 12

checkpoints: "@train::handlers::1"
initialize: [$octmonai.bundle.start('lowbit_restoration')]
run: ["$octmonai.training.launch(@train::trainer, @checkpoints, 'lowbit_restoration', @settings)"]
