# Trains the last layer of ImageNet's ResNet-18, or all of it, on labelled images.
imports: [$import octmonai, $import octmonai.training.classifier, $import torch]

dataset_dir: null  # a folder with one for each class, or a CSV manifest
output_dir: run    # becomes the trained bundle; the run that is there is resumed
weights: null      # ResNet-18's model.safetensors; default: from Hugging Face
fine_tune: false   # train every layer
max_minutes: null
split: auto        # or subject, or image
seed: 0
epochs: 24
batch_size: 32
learning_rate: 1.0e-3  # of the last layer; when fine-tuning, the rest get a tenth

bundle_root: $octmonai.bundle.root()
device: {_target_: octmonai.networks.hardware.default_device}
settings: $octmonai.bundle.settings()
images: {_target_: octmonai.recordings.cases.open_labelled, paths: "@dataset_dir"}
parts: {_target_: octmonai.data.split_cases, cases: "@images", by: "@split", test: 0.3, validation: 0.1}
card:
  _target_: octmonai.training.describe_classifier
  method: $'resnet18_fine_tuned' if @fine_tune else 'resnet18'
  images: "@images"
  split: "@parts"
network_def:
  _target_: octmonai.networks.classifier.pretrained_classifier
  classes: $len(@card.classes)
  weights: "@weights"
  device: "@device"

# A frozen network's features are computed once, and the epochs then see only those.
pictures: "$lambda indices: octmonai.data.LabelledPictures(@images, indices)"
features: "$lambda indices: octmonai.data.as_features(@pictures(indices), @network_def)"
train_features: $@features(@parts.train)
inferer: "$lambda batch, network: (network if @fine_tune else network.head)(batch)"
optimizer:
  _target_: torch.optim.Adam
  params: "$[{'params': @network_def.head.parameters()}] + [{'params': @network_def.resnet.parameters(), 'share': 0.1}] * @fine_tune"
  lr: "@learning_rate"
  fused: true

train:
  dataset:
    _target_: CacheDataset
    data: $@pictures(@parts.train) if @fine_tune else @train_features
    cache_num: $2048 * @fine_tune
    as_contiguous: false  # a grey picture's three channels share their memory
    progress: false
  inferer: "@inferer"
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
    max_epochs: "@epochs"
    max_minutes: "@max_minutes"
    dataset: "@train::dataset"
    batch_size: "@batch_size"
    network: "@network_def"
    inferer: "@train::inferer"
    optimizer: "@optimizer"
    schedule: $octmonai.training.constant_then_linear
    losses: $octmonai.training.classifier.prepare_head(@network_def.head, @train_features)
    train_handlers: "@train::handlers"

val_interval: 1
validate:
  dataset: {_target_: Dataset, data: $(@pictures if @fine_tune else @features)(@parts.validation)}
  evaluator:
    _target_: SupervisedEvaluator
    device: "@device"
    val_data_loader: {_target_: DataLoader, dataset: "@validate::dataset", batch_size: "@batch_size"}
    network: "@network_def"
    inferer: "@validate::inferer"
    key_val_metric: "@validate::key_metric"
  inferer: "@inferer"
  key_metric: {likelihood: {_target_: octmonai.training.MeanScore, score: $octmonai.training.classifier.log_likelihood}}

checkpoints: "@train::handlers::1"
initialize: [$octmonai.bundle.start('tissue_classification')]
run: ["$octmonai.training.launch(@train::trainer, @checkpoints, 'tissue_classification', @settings)"]
