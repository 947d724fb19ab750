# Scores models against a full-depth recording, and writes metrics.csv and report.html.
imports: [$import octmonai]

dataset_dir: null  # full-depth fringes: a file, a folder, or a list of them
output_dir: results
scanner: null      # default: scanner.yaml beside the fringes
background: []     # recordings without the sample
bits: null         # one or a list; default: 3 to 8
model: "@bundle_root"  # one or a list
results: null      # folders of other programs' dBFS volumes, named like 4.npy for 4 bits
functions: null    # from Python: functions to score, by name
part: test         # or validation, or all for a recording that no model was trained on
split: auto
texture: false     # also score with synthetic speckle
seed: 0
overwrite: false   # also replace what is not this job's own earlier result

launch: {_target_: octmonai.bundle.BundleRun, bundle: lowbit_restoration}
bundle_root: $@launch.root
device: {_target_: octmonai.models.hardware.default_device}
recording:
  _target_: octmonai.open_recording
  paths: "@dataset_dir"
  scanner: "@scanner"
  background: "@background"
plan:
  _target_: octmonai.restoration.plan.plan_evaluation
  recording: "@recording"
  models: "@model"
  bits: "@bits"
  part: "@part"
  split: "@split"
  texture: "@texture"
  seed: "@seed"
  results: "@results"
  functions: "@functions"
  device: "@device"
profile: $@plan.scanner

preprocessing:
  _target_: Compose
  transforms:
    - {_target_: octmonai.data.Quantized, keys: [codes, image], scanner: "@profile"}
    - {_target_: octmonai.data.Reconstructd, keys: [image, label], scanner: "@profile"}
    - {_target_: octmonai.data.Displayd, keys: [image, label], scanner: "@profile"}
dataset:
  _target_: Dataset
  data:
    _target_: octmonai.restoration.datasets.BScans
    recording: "@recording"
    indices: $@plan.scored
    bits: $@plan.bits
    keys: [codes, image, label]
  transform: "@preprocessing"
evaluator:
  _target_: octmonai.restoration.evaluator.RestorationEvaluator
  device: "@device"
  plan: "@plan"
  dataset: "@dataset"
  resize: {_target_: octmonai.data.ResizePictured, keys: [pred, label], spatial_size: [256, 256]}

report:
  _target_: octmonai.restoration.evaluate.evaluate
  _mode_: callable
  evaluator: "@evaluator"
  output_dir: "@output_dir"
  experiment: lowbit_restoration
  settings: $@launch.settings

initialize: [$@launch.start()]
run: [$@launch.run(@report)]
