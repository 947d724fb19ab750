# Trains the segmenter on your own labels, from the shipped weights.
# With methods/simulated.yaml as an overlay, it remakes the shipped model instead.
imports: [$import octmonai]

dataset_dir: null  # images: a folder with a subfolder for each subject
truth: null        # a boundaries.csv, or a folder of label images with the same relative paths
output_dir: run    # becomes the trained bundle; the run that is there is resumed
pixel_um: null     # [depth, A-line]; default: the files' own
model: null        # to start from; default: the shipped one
max_minutes: null
epochs: null       # default: 20, or as many as max_minutes allows
seed: 0
compile: false     # use torch.compile
overwrite: false   # also replace what is not this job's own earlier result

launch: {_target_: octmonai.bundle.BundleRun, bundle: csi_segmentation}
bundle_root: $@launch.root
device: {_target_: octmonai.models.hardware.default_device}

epoch_length: 150
batch_size: 4
learning_rate: 1.0e-3
start: {_target_: octmonai.segment.model.SegmenterModel.load, source: "@model", device: cpu}
network_def: {_target_: octmonai.segment.networks.Segmenter, retina: [16, 32, 48, 64, 96], choroid: [32, 48, 64, 96, 96], refines_bm: true}
network: $octmonai.training.starting_weights(@network_def, @start, @model, @device)
# Ours has two stages. Any other network maps one channel to each boundary's logits.
stages: $octmonai.segment.training.stages_of(@network_def)
examples:
  _target_: octmonai.segment.training.LabelledExamples
  images: "@dataset_dir"
  truth: "@truth"
  pixel_um: "@pixel_um"
  model: "@start"
  views: $@stages.views
card: $@examples.card(@launch.network)

train:
  preprocessing:
    _target_: Compose
    transforms: ["$@stages.views(columns=128, zoom=0.1)"]
  dataset: {_target_: Dataset, data: $@examples.train, transform: "@train::preprocessing"}
  inferer: $@stages.inferer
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
    losses: [{name: cross_entropy, loss: $@stages.loss, weight: 1.0}]
    train_handlers: "@train::handlers"

val_interval: 2
validate:
  dataset: {_target_: Dataset, data: $@examples.validation}
  inferer: "@train::inferer"
  key_metric: {likelihood: {_target_: octmonai.training.MeanScore, score: $@stages.likelihood}}
  evaluator:
    _target_: SupervisedEvaluator
    device: "@device"
    val_data_loader: {_target_: DataLoader, dataset: "@validate::dataset"}
    network: "@network"
    inferer: "@validate::inferer"
    key_val_metric: "@validate::key_metric"

checkpoints: "@train::handlers::1"
initialize: [$@launch.start()]
run: ["$octmonai.training.train(@train::trainer, @checkpoints, 'csi_segmentation', @launch.settings)"]
