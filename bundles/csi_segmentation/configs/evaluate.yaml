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

bundle_root: $octmonai.bundle.root()
device: {_target_: octmonai.networks.hardware.default_device}
settings: $octmonai.bundle.settings()
recording:
  {_target_: octmonai.open_recording, paths: "@dataset_dir", scanner: "@scanner", background: "@background"}
plan:
  _target_: octmonai.evaluation.plan.plan_evaluation
  recording: "@recording"
  models: "@model"
  bits: "@bits"
  part: "@part"
  split: "@split"
  texture_seed: $@seed if @texture else None
  device: "@device"

initialize: [$octmonai.bundle.start('csi_segmentation')]
run:
  - _target_: octmonai.evaluation.choroid.evaluate_choroid
    plan: "@plan"
    output_dir: "@output_dir"
    segmenter: $octmonai.load_model(@bundle_root, @device)
    reference: "@truth"
    experiment: csi_segmentation
    settings: "@settings"
