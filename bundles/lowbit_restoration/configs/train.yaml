# Adapts the shipped restorer to one scanner. For another method, add its overlay:
#   --config_file "['configs/train.yaml', 'configs/methods/pix2pix.yaml']"
imports: [$import octmonai]

dataset_dir: null  # full-depth fringes: a file, a folder, or a list of them
output_dir: run    # becomes the trained bundle; the run that is there is resumed
scanner: null      # default: scanner.yaml beside the fringes
background: []     # recordings without the sample
bits: null         # one or a list; default: every depth that has something to gain
model: null        # to start from; default: the shipped one
max_minutes: null
epochs: null       # default: the method's own, or as many as max_minutes allows
split: auto
seed: 0
compile: false     # use torch.compile
overwrite: false   # also replace what is not this job's own earlier result

launch: {_target_: octmonai.bundle.BundleRun, bundle: lowbit_restoration}
bundle_root: $@launch.root
device: {_target_: octmonai.models.hardware.default_device}

# The method. An overlay changes these.
method: restorer
network_def: "%restorer"
recipe: "%restorer_recipe"
picture_size: "@recipe::picture_size"
batch_size: "@recipe::batch_size"
learning_rate: "@recipe::learning_rate"
epoch_length: "@recipe::epoch_length"
losses: "@recipe::losses"
discriminator: null

start: {_target_: octmonai.restoration.model.RestorerModel.load, source: "@model", device: cpu}
restorer:
  _target_: octmonai.restoration.networks.Restorer
  widths: $@start.card.arguments['widths']

# Ours works on crops at the recording's own size, and draws a new bit depth for each.
restorer_recipe:
  picture_size: null
  network: $octmonai.training.starting_weights(@network_def, @start, @model, @device)
  epochs: 20
  open_ended: true
  epoch_length: 200
  batch_size: 8
  learning_rate: 1.5e-3
  optimizer: {_target_: octmonai.training.Muon, parameters: $@network.parameters(), lr: "@learning_rate"}
  schedule: $octmonai.training.warm_then_cosine
  max_gradient_norm: 1.0
  losses:
    - {name: log_squared_error, loss: $octmonai.restoration.losses.log_squared_error, weight: 1.0}
    - {name: uncertainty, loss: $octmonai.restoration.losses.gaussian_nll, weight: 0.15}
  val_interval: 2
  keep_start: true
  needs_floor: true
  bits: $@card.bits[-1:]
  cached: 256
  cached_validation: 0
  train:
    - {_target_: octmonai.restoration.augmentation.RandRequantized, bits: $@card.bits, scanner: "@profile", any_offset: 0.25}
    - {_target_: octmonai.data.Quantized, keys: image, scanner: "@profile"}
    - {_target_: octmonai.restoration.transforms.RestorerInputd, keys: image, scanner: "@profile"}
    - {_target_: octmonai.data.Reconstructd, keys: label, scanner: "@profile"}
    - {_target_: octmonai.restoration.transforms.SubtractNoiseFloord, keys: label, scanner: "@profile"}
    - {_target_: octmonai.restoration.augmentation.RandBlockCropd, size: [320, 96], scanner: "@profile"}
  preprocessing:
    - {_target_: octmonai.data.Quantized, keys: [image, plain], scanner: "@profile"}
    - {_target_: octmonai.restoration.transforms.RestorerInputd, keys: image, scanner: "@profile"}
    - {_target_: octmonai.data.Reconstructd, keys: [plain, label], scanner: "@profile"}
    - {_target_: octmonai.data.Displayd, keys: label, scanner: "@profile"}
    - {_target_: octmonai.data.ResizePictured, keys: label, spatial_size: [256, 256]}
  postprocessing:
    - {_target_: octmonai.restoration.transforms.RestorerOutputd, keys: pred, scanner: "@profile"}
    - {_target_: octmonai.data.Displayd, keys: pred, scanner: "@profile"}
    - {_target_: octmonai.data.ResizePictured, keys: pred, spatial_size: [256, 256]}

# The first paper trains all its networks alike, on resized pictures of the plain image.
paper_recipe:
  picture_size: [256, 256]
  network: $@network_def.to(@device)
  epochs: 200
  open_ended: false
  epoch_length: null
  batch_size: 1
  learning_rate: 2.0e-4
  optimizer: {_target_: octmonai.training.gan_adam, network: "@network", lr: "@learning_rate"}
  schedule: $octmonai.training.constant_then_linear
  max_gradient_norm: null
  losses: [{name: l1, loss: {_target_: torch.nn.L1Loss}, weight: 1.0}]
  val_interval: 1
  keep_start: false
  needs_floor: false
  bits: $@card.bits
  cached: 4096
  cached_validation: 48
  train: "@recipe::preprocessing"
  preprocessing:
    - {_target_: octmonai.data.Quantized, keys: [image, plain], scanner: "@profile", allow_missing_keys: true}
    - {_target_: octmonai.data.Reconstructd, keys: [image, plain, label], scanner: "@profile", allow_missing_keys: true}
    - {_target_: octmonai.data.Displayd, keys: [image, label], scanner: "@profile"}
    - {_target_: octmonai.data.ResizePictured, keys: [image, label], spatial_size: "@picture_size"}
  postprocessing: []

recording: {_target_: octmonai.open_recording, paths: "@dataset_dir", scanner: "@scanner", background: "@background"}
parts: {_target_: octmonai.data.split_recording, recording: "@recording", by: "@split"}
profile:
  _target_: octmonai.restoration.training.training_profile
  recording: "@recording"
  indices: $@parts.train
  output_dir: "@output_dir"
  noise: "@recipe::needs_floor"
card:
  _target_: octmonai.restoration.training.describe_model
  method: "@method"
  network: $@launch.network
  picture_size: "@picture_size"
  bits: "@bits"
  scanner: "@profile"
  recording: "@recording"
  split: "@parts"
examples:
  _target_: octmonai.restoration.datasets.BScans
  recording: "@recording"
  indices: $@parts.train
  bits: "@recipe::bits"
validation_examples:
  _target_: octmonai.restoration.datasets.BScans
  recording: "@recording"
  indices: $@recording.spread(@parts.validation, @val_bscans)
  bits: $@card.bits
  keys: [image, plain, label]

network: "@recipe::network"
optimizer: "@recipe::optimizer"
schedule: "@recipe::schedule"
max_gradient_norm: "@recipe::max_gradient_norm"
default_epochs: "@recipe::epochs"
discriminator_optimizer: {_target_: octmonai.training.gan_adam, network: "@discriminator", lr: "@learning_rate"}
train:
  preprocessing: {_target_: Compose, transforms: "@recipe::train"}
  dataset:
    _target_: CacheDataset
    data: "@examples"
    transform: "@train::preprocessing"
    cache_num: "@recipe::cached"
    copy_cache: false
    progress: false
  inferer: {_target_: octmonai.training.MixedPrecisionInferer}
  handlers:
    - {_target_: ValidationHandler, validator: "@validate::evaluator", interval: "@val_interval"}
    - _target_: octmonai.training.Checkpoints
      output_dir: "@output_dir"
      overwrite: "@overwrite"
      card: "@card"
      settings: $@launch.settings
      validator: "@validate::evaluator"
      keep_start: "@recipe::keep_start"
    - {_target_: octmonai.training.Progress, checkpoints: "@checkpoints"}
  trainer:
    _target_: octmonai.training.ConditionalTrainer
    device: "@device"
    seed: "@seed"
    compile: "@compile"
    max_minutes: "@max_minutes"
    dataset: "@train::dataset"
    batch_size: "@batch_size"
    network: "@network"
    inferer: "@train::inferer"
    optimizer: "@optimizer"
    schedule: "@schedule"
    losses: "@losses"
    train_handlers: "@train::handlers"
    max_epochs: "@epochs"
    default_epochs: "@default_epochs"
    epoch_length: "@epoch_length"
    max_gradient_norm: "@max_gradient_norm"
    discriminator: "@discriminator"
    discriminator_optimizer: "@discriminator_optimizer"
    open_ended: "@recipe::open_ended"

val_bscans: 12
val_interval: "@recipe::val_interval"
validate:
  preprocessing: {_target_: Compose, transforms: "@recipe::preprocessing"}
  postprocessing: {_target_: Compose, transforms: "@recipe::postprocessing"}
  dataset:
    _target_: CacheDataset
    data: "@validation_examples"
    transform: "@validate::preprocessing"
    cache_num: "@recipe::cached_validation"
    copy_cache: false
    progress: false
  inferer: {_target_: octmonai.training.MixedPrecisionInferer}
  key_metric: {psnr: {_target_: octmonai.training.MeanScore, score: $octmonai.metrics.psnr}}
  evaluator:
    _target_: SupervisedEvaluator
    device: "@device"
    val_data_loader: {_target_: DataLoader, dataset: "@validate::dataset"}
    network: "@network"
    inferer: "@validate::inferer"
    postprocessing: "@validate::postprocessing"
    key_val_metric: "@validate::key_metric"

# What the classical methods run in place of the trainer.
choices: {}
tuning:
  _target_: octmonai.restoration.tuning.tune
  card: "@card"
  choices: "@choices"
  train: {_target_: Dataset, data: "@examples", transform: "@train::preprocessing"}
  validation: "@validate::dataset"
  output_dir: "@output_dir"
  settings: $@launch.settings

checkpoints: "@train::handlers::1"
initialize: [$@launch.start()]
run: ["$octmonai.training.train(@train::trainer, @checkpoints, 'lowbit_restoration', @launch.settings)"]
