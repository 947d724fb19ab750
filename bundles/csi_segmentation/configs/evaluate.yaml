# Scores images against drawn boundaries; or, given fringes, the CSI at each bit depth with and
# without restoration. It writes metrics.csv and report.html.
imports: [$import octmonai]

dataset_dir: null  # images, or full-depth fringes of a retina: a file, a folder, or a list of them
output_dir: results
scanner: null      # default: scanner.yaml beside the fringes
background: []     # recordings without the sample
bits: null         # one or a list; default: 3 to 8
model: null        # segmenters, and for fringes restorers; default: this bundle's and the shipped
truth: null        # a boundaries.csv or label images; for fringes, default: the full-depth result
pixel_um: null     # of images: [depth, A-line]; default: the files' own
part: test         # or validation, or all for a recording that no model was trained on
split: auto
texture: false     # also score with synthetic speckle
seed: 0
overwrite: false   # also replace what is not this job's own earlier result

launch: {_target_: octmonai.bundle.BundleRun, bundle: csi_segmentation}
bundle_root: $@launch.root
device: {_target_: octmonai.models.hardware.default_device}
report:
  _target_: octmonai.studies.choroid.evaluate_segmentation
  _mode_: callable
  paths: "@dataset_dir"
  models: "@model"
  segmenter: "@bundle_root"
  settings: $@launch.settings
  scanner: "@scanner"
  background: "@background"
  truth: "@truth"
  pixel_um: "@pixel_um"
  output_dir: "@output_dir"
  bits: "@bits"
  part: "@part"
  split: "@split"
  texture: "@texture"
  seed: "@seed"
  device: "@device"

initialize: [$@launch.start()]
run: [$@launch.run(@report)]
