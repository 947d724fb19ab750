# Learns DOPU and retardation from intensity. For the paper's method, add its overlay:
#   --config_file "['configs/train.yaml', 'configs/methods/pix2pix.yaml']"
imports: [$import octmonai, $import torch]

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
network: {name: synthesizer, arguments: {contrasts: $len(@contrasts), widths: [32, 48, 64, 96]}}
picture_size: null
epochs: null       # default: the method's own, or as many as max_minutes allows
own_epochs: $10**6 if @max_minutes else 30
epoch_length: 400
batch_size: 4
learning_rate: 4.0e-3
l1_weight: 2
ssim_weight: 1
one_state: 0.25    # the share of examples that are shown as an ordinary scanner would see them

bundle_root: $octmonai.bundle.root()
device: {_target_: octmonai.networks.hardware.default_device}
settings: $octmonai.bundle.settings()
data:
  _target_: octmonai.recordings.polarization.open_polarization
  paths: "@dataset_dir"
  dopu_range: "@dopu_range"
  retardation_range: "@retardation_range"
  intensity_scale: "@intensity_scale"
  intensity_range: "@intensity_range"
  pixel_um: "@pixel_um"
  wavelength_nm: "@wavelength_nm"
parts: {_target_: octmonai.data.split_cases, cases: "@data", by: "@split", test: 0.1, validation: 0.1}
contrasts: $octmonai.training.description.chosen_contrasts(@data, @contrast, @picture_size is not None)
examples: "$lambda indices: octmonai.data.Squares(@data, indices, @contrasts, @square, @eight_bits)"
network_def: $octmonai.training.network_to_train(@network, @device)
card:
  _target_: octmonai.training.describe_synthesizer
  method: "@method"
  network: "@network"
  picture_size: "@picture_size"
  contrasts: "@contrasts"
  data: "@data"
  split: "@parts"

optimizer: $octmonai.training.Muon(@network_def.parameters(), @learning_rate)
schedule: $octmonai.training.warm_then_cosine
losses:
  - {name: l1, loss: $octmonai.training.losses.masked_error, weight: "@l1_weight"}
  - {name: ssim, loss: $octmonai.training.losses.masked_dissimilarity, weight: "@ssim_weight"}
  - {name: uncertainty, loss: $octmonai.training.losses.contrast_surprise, weight: 0.05}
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
      - {_target_: octmonai.data.RandOneStated, contrasts: "@contrasts", prob: "$@one_state * (@data.levels.scale != 'display')"}
  dataset:
    _target_: CacheDataset
    data: $@examples(@parts.train)
    transform: "@train::preprocessing"
    cache_num: $2**27 // @square**2 // 2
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

val_bscans: 24
val_interval: 1
validate:
  dataset: {_target_: Dataset, data: "$@examples(@data.spread(@parts.validation, @val_bscans))"}
  evaluator:
    _target_: SupervisedEvaluator
    device: "@device"
    val_data_loader: {_target_: DataLoader, dataset: "@validate::dataset", batch_size: 4}
    network: "@network_def"
    inferer: "@validate::inferer"
    key_val_metric: "@validate::key_metric"
  inferer: {_target_: octmonai.training.MixedPrecisionInferer}
  key_metric: {ssim: {_target_: octmonai.training.MeanScore, score: $octmonai.training.validation.contrast_ssim}}

checkpoints: "@train::handlers::1"
initialize: [$octmonai.bundle.start('polarization_synthesis')]
run: ["$octmonai.training.launch(@train::trainer, @checkpoints, 'polarization_synthesis', @settings)"]
