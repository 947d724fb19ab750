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
epochs: null       # default: the method's own, or as many as max_minutes allows
own_epochs: $200 if @picture_size else 10**6 if @max_minutes else 20
epoch_length: $None if @picture_size else 200
batch_size: $1 if @picture_size else 8
learning_rate: $2.0e-4 if @picture_size else 1.5e-3
picture_size: null # set for the paper's methods, which map resized pictures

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

native_steps:
  train:
    - {_target_: octmonai.data.RandFringed, bits: $@card.bits, scanner: "@profile", any_offset: 0.25}
    - {_target_: octmonai.data.Quantized, keys: image, scanner: "@profile"}
    - {_target_: octmonai.data.Evidenced, keys: image, scanner: "@profile"}
    - {_target_: octmonai.data.Reconstructd, keys: label, scanner: "@profile"}
    - {_target_: octmonai.data.AboveFloord, keys: label, scanner: "@profile"}
    - {_target_: octmonai.data.RandBlockCropd, size: [320, 96], scanner: "@profile"}
  before:
    - {_target_: octmonai.data.Quantized, keys: [image, plain], scanner: "@profile"}
    - {_target_: octmonai.data.Evidenced, keys: image, scanner: "@profile"}
    - {_target_: octmonai.data.Reconstructd, keys: [plain, label], scanner: "@profile"}
    - {_target_: octmonai.data.Displayd, keys: label, scanner: "@profile"}
    - {_target_: octmonai.data.ResizePictured, keys: label, spatial_size: [256, 256]}
  after:
    - {_target_: octmonai.data.Restoredd, keys: pred, scanner: "@profile"}
    - {_target_: octmonai.data.Displayd, keys: pred, scanner: "@profile"}
    - {_target_: octmonai.data.ResizePictured, keys: pred, spatial_size: [256, 256]}
picture_steps:
  train:
    - {_target_: octmonai.data.Quantized, keys: [image, plain], scanner: "@profile", allow_missing_keys: true}
    - {_target_: octmonai.data.Reconstructd, keys: [image, plain, label], scanner: "@profile", allow_missing_keys: true}
    - {_target_: octmonai.data.Displayd, keys: [image, label], scanner: "@profile"}
    - {_target_: octmonai.data.ResizePictured, keys: [image, label], spatial_size: "$@picture_size or [256, 256]"}
  before: "@picture_steps::train"
  after: []
steps: $@picture_steps if @picture_size else @native_steps
# The restorer draws each item's bit depth as it goes.
examples: "$lambda indices: octmonai.data.BScans(@recording, indices, @card.bits[0 if @picture_size else -1 :])"

train:
  preprocessing: {_target_: Compose, transforms: "$@steps['train']"}
  dataset:
    _target_: CacheDataset
    data: $@examples(@parts.train)
    transform: "@train::preprocessing"
    cache_num: $4096 if @picture_size else 256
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
    max_epochs: $@epochs or @own_epochs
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

# The paper trains all its networks alike.
adam: "$lambda module: torch.optim.Adam(module.parameters(), @learning_rate, (0.5, 0.999), fused=True)"
optimizer: $@adam(@network_def) if @picture_size else octmonai.training.Muon(@network_def.parameters(), @learning_rate)
schedule: $octmonai.training.constant_then_linear if @picture_size else octmonai.training.warm_then_cosine
restorer_losses: $octmonai.training.RESTORER_LOSSES
losses: "@restorer_losses"
max_gradient_norm: $None if @picture_size else 1.0
discriminator: null
discriminator_optimizer: $@discriminator and @adam(@discriminator)

val_interval: $1 if @picture_size else 2
validate:
  preprocessing: {_target_: Compose, transforms: "$@steps['before']"}
  postprocessing: {_target_: Compose, transforms: "$@steps['after']"}
  dataset:
    _target_: CacheDataset
    data: $octmonai.data.BScans(@recording, @recording.spread(@parts.validation, @val_bscans), @card.bits, ['image', 'plain', 'label'])
    transform: "@validate::preprocessing"
    cache_num: $48 if @picture_size else 0  # the restorer's evidence is too large to keep
    copy_cache: false
    progress: false
  inferer: {_target_: octmonai.training.MixedPrecisionInferer}
  key_metric: {psnr: {_target_: octmonai.training.MeanScore, score: $octmonai.metrics.psnr}}
  evaluator:
    _target_: SupervisedEvaluator
    device: "@device"
    val_data_loader: {_target_: DataLoader, dataset: "@validate::dataset"}
    network: "@network_def"
    inferer: "@validate::inferer"
    postprocessing: "@validate::postprocessing"
    key_val_metric: "@validate::key_metric"
val_bscans: 12

# What the classical methods run in place of the trainer.
choices: {}
tuning:
  _target_: octmonai.training.tuning.tune
  card: "@card"
  choices: "@choices"
  train: {_target_: Dataset, data: $@examples(@parts.train), transform: "@train::preprocessing"}
  validation: "@validate::dataset"
  output_dir: "@output_dir"
  bundle_root: "@bundle_root"
  settings: "@settings"

checkpoints: "@train::handlers::1"
initialize: [$octmonai.bundle.start('lowbit_restoration')]
run: ["$octmonai.training.launch(@train::trainer, @checkpoints, 'lowbit_restoration', @settings)"]
