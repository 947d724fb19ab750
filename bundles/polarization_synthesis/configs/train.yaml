# Learns DOPU and retardation from intensity. For the paper's method, add its overlay:
#   --config_file "['configs/train.yaml', 'configs/methods/pix2pix.yaml']"
imports: [$import octmonai]

dataset_dir: null  # a CSV manifest, or a folder of paired images
output_dir: run    # becomes the trained bundle; the run that is there is resumed
max_minutes: null
contrast: null     # dopu or retardation; default: all that the data has
split: auto        # or subject, or image
seed: 0
# The stored values that stand for a DOPU of 0 and 1, and for 0 and 90 degrees. Whole numbers need them.
dopu_range: null
retardation_range: null
intensity_scale: null  # db or linear, where the files do not say; or else
intensity_range: null  # the stored values of black and white
pixel_um: null         # [depth, A-line]; default: the files' own
wavelength_nm: null
square: 202
eight_bits: false  # round every image to 8 bits, as the paper does

method: synthesizer
network_def: {_target_: octmonai.polarization.networks.Synthesizer, contrasts: $len(@contrasts), widths: [32, 48, 64, 96]}
picture_size: null
epochs: null       # default: the method's own, or as many as max_minutes allows
default_epochs: 30
open_ended: true
compile: false     # use torch.compile
epoch_length: 400
batch_size: 4
learning_rate: 4.0e-3
l1_weight: 2
ssim_weight: 1
one_state: 0.25    # the share of examples that are shown as an ordinary scanner would see them
overwrite: false   # also replace what is not this job's own earlier result

launch: {_target_: octmonai.bundle.BundleRun, bundle: polarization_synthesis}
bundle_root: $@launch.root
device: {_target_: octmonai.models.hardware.default_device}
data:
  _target_: octmonai.polarization.cohorts.open_polarization
  paths: "@dataset_dir"
  dopu_range: "@dopu_range"
  retardation_range: "@retardation_range"
  intensity_scale: "@intensity_scale"
  intensity_range: "@intensity_range"
  pixel_um: "@pixel_um"
  wavelength_nm: "@wavelength_nm"
parts: {_target_: octmonai.data.split_cases, cases: "@data", by: "@split", test: 0.1, validation: 0.1}
one_contrast: false
contrasts: $octmonai.polarization.training.chosen_contrasts(@data, @contrast, @one_contrast)
squares:
  _target_: octmonai.polarization.transforms.SquareCrops
  _mode_: callable
  data: "@data"
  contrasts: "@contrasts"
  size: "@square"
  eight_bits: "@eight_bits"
network: $@network_def.to(@device)
card:
  _target_: octmonai.polarization.training.describe_synthesizer
  method: "@method"
  network: $@launch.network
  picture_size: "@picture_size"
  contrasts: "@contrasts"
  data: "@data"
  split: "@parts"

optimizer: $octmonai.training.Muon(@network.parameters(), @learning_rate)
schedule: $octmonai.training.warm_then_cosine
losses:
  - {name: l1, loss: $octmonai.polarization.training.masked_error, weight: "@l1_weight"}
  - {name: ssim, loss: $octmonai.polarization.training.masked_dissimilarity, weight: "@ssim_weight"}
  - {name: coarse, loss: $octmonai.polarization.training.coarse_error, weight: 50}
  - {name: uncertainty, loss: $octmonai.polarization.training.contrast_nll, weight: 0.05}
max_gradient_norm: 1.0
discriminator: null
discriminator_optimizer: null

train:
  preprocessing:
    _target_: Compose
    transforms:
      - {_target_: RandSpatialCropd, keys: [image, label], roi_size: [-1, 96]}
      - {_target_: RandFlipd, keys: [image, label], spatial_axis: 1, prob: 0.5}
      # Only decibels say how much darker a band is.
      - {_target_: octmonai.polarization.transforms.RandSingleChanneld, contrasts: "@contrasts", prob: "$@one_state * (@data.levels.scale != 'display')"}
  dataset:
    _target_: CacheDataset
    data: $@squares(indices=@parts.train)
    transform: "@train::preprocessing"
    cache_num: $2**27 // @square**2 // 2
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
    open_ended: "@open_ended"

val_bscans: 24
val_interval: 1
validate:
  dataset: {_target_: Dataset, data: "$@squares(indices=@data.spread(@parts.validation, @val_bscans))"}
  evaluator:
    _target_: SupervisedEvaluator
    device: "@device"
    val_data_loader: {_target_: DataLoader, dataset: "@validate::dataset", batch_size: 4}
    network: "@network"
    inferer: "@validate::inferer"
    key_val_metric: "@validate::key_metric"
  inferer: {_target_: octmonai.training.MixedPrecisionInferer}
  key_metric: {ssim: {_target_: octmonai.training.MeanScore, score: $octmonai.polarization.training.contrast_ssim}}

checkpoints: "@train::handlers::1"
initialize: [$@launch.start()]
run: ["$octmonai.training.train(@train::trainer, @checkpoints, 'polarization_synthesis', @launch.settings)"]
