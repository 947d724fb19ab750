# Adapts the shipped denoiser from noisy B-scans alone: each is taught to predict its neighbours.
imports: [$import octmonai]

dataset_dir: null  # a stack, or a subfolder of B-scans, for each volume
output_dir: run    # becomes the trained bundle; the run that is there is resumed
scanner: null      # for fringes; default: scanner.yaml beside them
background: []     # recordings without the sample
model: null        # to start from; default: the shipped one
max_minutes: null
epochs: null       # default: 20, or as many as max_minutes allows
seed: 0
compile: false     # use torch.compile
overwrite: false   # also replace what is not this job's own earlier result

launch: {_target_: octmonai.bundle.BundleRun, bundle: speckle_denoising}
bundle_root: $@launch.root
device: {_target_: octmonai.models.hardware.default_device}

epoch_length: 200
batch_size: 8
learning_rate: 1.0e-3
start: {_target_: octmonai.denoising.model.DenoiserModel.load, source: "@model", device: cpu}
network_def: {_target_: octmonai.denoising.networks.Denoiser, widths: [16, 32, 48, 64]}
network: $octmonai.training.starting_weights(@network_def, @start, @model, @device)
examples:
  _target_: octmonai.denoising.training.NeighbourPairs
  paths: "@dataset_dir"
  scanner: "@scanner"
  background: "@background"
  model: "@start"
card: $@examples.card(@launch.network)

train:
  preprocessing:
    _target_: Compose
    transforms:
      - {_target_: RandSpatialCropd, keys: [image, label], roi_size: [192, 128]}
      - {_target_: SpatialPadd, keys: [image, label], spatial_size: [192, 128], mode: symmetric}
      - {_target_: RandFlipd, keys: [image, label], spatial_axis: 1, prob: 0.5}
  dataset: {_target_: Dataset, data: $@examples.train, transform: "@train::preprocessing"}
  inferer: {_target_: octmonai.training.MixedPrecisionInferer}
  handlers:
    - {_target_: ValidationHandler, validator: "@validate::evaluator", interval: "@val_interval"}
    - _target_: octmonai.training.Checkpoints
      output_dir: "@output_dir"
      overwrite: "@overwrite"
      card: "@card"
      settings: $@launch.settings
      validator: "@validate::evaluator"
      keep_start: true
    - {_target_: octmonai.training.Progress, checkpoints: "@checkpoints"}
  trainer:
    _target_: octmonai.training.ConditionalTrainer
    device: "@device"
    seed: "@seed"
    compile: "@compile"
    max_epochs: "@epochs"
    default_epochs: 20
    epoch_length: "@epoch_length"
    max_minutes: "@max_minutes"
    dataset: "@train::dataset"
    batch_size: "@batch_size"
    network: "@network"
    inferer: "@train::inferer"
    optimizer: {_target_: octmonai.training.Muon, parameters: $@network.parameters(), lr: "@learning_rate"}
    schedule: $octmonai.training.warm_then_cosine
    max_gradient_norm: 1.0
    losses: [{name: squared_error, loss: $octmonai.denoising.training.masked_squared_error, weight: 1.0}]
    train_handlers: "@train::handlers"

val_interval: 2
validate:
  dataset: {_target_: Dataset, data: $@examples.validation}
  inferer: "@train::inferer"
  key_metric: {neighbour_psnr: {_target_: octmonai.training.MeanScore, score: $octmonai.denoising.training.neighbour_psnr}}
  evaluator:
    _target_: SupervisedEvaluator
    device: "@device"
    val_data_loader: {_target_: DataLoader, dataset: "@validate::dataset"}
    network: "@network"
    inferer: "@validate::inferer"
    key_val_metric: "@validate::key_metric"

checkpoints: "@train::handlers::1"
initialize: [$@launch.start()]
run: ["$octmonai.training.train(@train::trainer, @checkpoints, 'speckle_denoising', @launch.settings)"]
