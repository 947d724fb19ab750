# Scores models against a full-depth recording, and writes metrics.csv and report.html.
imports: [$import octmonai]

dataset_dir: null  # full-depth fringes: a file, a folder, or a list of them
output_dir: results
scanner: null      # default: scanner.yaml beside the fringes
background: []     # recordings without the sample
bits: null         # one or a list; default: 3 to 8
model: "@bundle_root"  # one or a list
part: test         # or validation, or all for a recording that no model was trained on
split: auto
texture: false     # also score with synthetic speckle
seed: 0

bundle_root: $octmonai.bundle.root()
device: {_target_: octmonai.networks.hardware.default_device}
settings: $octmonai.bundle.settings()
recording:
  _target_: octmonai.open_recording
  paths: "@dataset_dir"
  scanner: "@scanner"
  background: "@background"
plan:
  _target_: octmonai.evaluation.plan.plan_evaluation
  recording: "@recording"
  models: "@model"
  bits: "@bits"
  part: "@part"
  split: "@split"
  texture_seed: $@seed if @texture else None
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
  data: $octmonai.data.BScans(@recording, @plan.scored, @plan.bits, ['codes', 'image', 'label'])
  transform: "@preprocessing"
evaluator:
  _target_: octmonai.evaluation.evaluator.RestorationEvaluator
  device: "@device"
  plan: "@plan"
  dataset: "@dataset"
  resize: {_target_: octmonai.data.ResizePictured, keys: [pred, label], spatial_size: [256, 256]}

initialize: [$octmonai.bundle.start('lowbit_restoration')]
run:
  - _target_: octmonai.evaluation.report.evaluate
    evaluator: "@evaluator"
    output_dir: "@output_dir"
    experiment: lowbit_restoration
    settings: "@settings"
