# Trains the last layer of ImageNet's ResNet-18, or all of it, on labelled images.
imports: [$import octmonai]

dataset_dir: null  # a folder with one for each class, or a CSV manifest
output_dir: run    # becomes the trained bundle; the run that is there is resumed
contrast: null     # of a polarization cohort: intensity, dopu or retardation
value_range: null  # the stored values of black and white, where the files do not say
weights: null      # ResNet-18's model.safetensors; default: from Hugging Face
fine_tune: false   # train every layer
max_minutes: null
split: auto        # or subject, or image
seed: 0
compile: false     # use torch.compile
epochs: 24
batch_size: 32
learning_rate: 1.0e-3  # of the last layer; when fine-tuning, the rest get a tenth
overwrite: false   # also replace what is not this job's own earlier result

launch: {_target_: octmonai.bundle.BundleRun, bundle: tissue_classification}
bundle_root: $@launch.root
device: {_target_: octmonai.models.hardware.default_device}
images: {_target_: octmonai.classification.images.open_labelled, paths: "@dataset_dir", contrast: "@contrast", value_range: "@value_range"}
parts: {_target_: octmonai.data.split_cases, cases: "@images", by: "@split", test: 0.3, validation: 0.1}
network_def: {_target_: octmonai.classification.networks.Classifier, classes: $len(@images.classes)}
network: $@network_def.to(@device)
card:
  _target_: octmonai.classification.training.describe_classifier
  network: $@launch.network
  fine_tune: "@fine_tune"
  images: "@images"
  split: "@parts"
examples:
  _target_: octmonai.classification.training.Examples
  images: "@images"
  split: "@parts"
  network: "@network"
  arguments: $@card.arguments
  fine_tune: "@fine_tune"
  weights: "@weights"

optimizer: {_target_: torch.optim.Adam, params: $@examples.parameters, lr: "@learning_rate", fused: true}
schedule: $octmonai.training.constant_then_linear
losses: $@examples.losses
train:
  dataset:
    _target_: CacheDataset
    data: $@examples.train
    cache_num: 2048
    as_contiguous: false  # a grey picture's three channels share their memory
    progress: false
  inferer: $@examples.inferer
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

val_interval: 1
validate:
  dataset: {_target_: Dataset, data: $@examples.validation}
  inferer: $@examples.inferer
  key_metric: {likelihood: {_target_: octmonai.training.MeanScore, score: $octmonai.classification.training.log_likelihood}}
  evaluator:
    _target_: SupervisedEvaluator
    device: "@device"
    val_data_loader: {_target_: DataLoader, dataset: "@validate::dataset", batch_size: "@batch_size"}
    network: "@network"
    inferer: "@validate::inferer"
    key_val_metric: "@validate::key_metric"

checkpoints: "@train::handlers::1"
initialize: [$@launch.start()]
run: ["$octmonai.training.train(@train::trainer, @checkpoints, 'tissue_classification', @launch.settings)"]
