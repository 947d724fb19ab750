# Measures the CSI's error in unrestored and restored images, and writes metrics.csv and report.html.
imports: [$import octmonai]

dataset_dir: null  # full-depth fringes of a retina: a file, a folder, or a list of them
output_dir: results
scanner: null      # default: scanner.yaml beside the fringes
background: []     # recordings without the sample
bits: null         # one or a list; default: 3 to 8
model: null        # restoration models, one or a list; default: the shipped one
truth: null        # a boundaries.csv; default: the segmentation of the full-depth images
part: test         # or validation, or all for a recording that no model was trained on
split: auto
texture: false     # also score with synthetic speckle
seed: 0
overwrite: false   # also replace what is not this job's own earlier result

launch: {_target_: octmonai.bundle.Launch, bundle: csi_segmentation}
bundle_root: $@launch.root
device: {_target_: octmonai.models.hardware.default_device}
recording:
  {_target_: octmonai.open_recording, paths: "@dataset_dir", scanner: "@scanner", background: "@background"}
plan:
  _target_: octmonai.restoration.plan.plan_evaluation
  recording: "@recording"
  models: "@model"
  bits: "@bits"
  part: "@part"
  split: "@split"
  texture: "@texture"
  seed: "@seed"
  device: "@device"

report:
  _target_: octmonai.studies.choroid.evaluate_choroid
  _mode_: callable
  plan: "@plan"
  output_dir: "@output_dir"
  segmenter: $octmonai.load_model(@bundle_root, @device)
  reference: "@truth"
  experiment: csi_segmentation
  settings: $@launch.settings

initialize: [$@launch.start()]
run: [$@launch.run(@report)]
