# Scores a classifier, and writes metrics.csv, scores.csv and report.html.
imports: [$import octmonai]

dataset_dir: null  # a folder with one for each class, or a CSV manifest
output_dir: results
model: "@bundle_root"
part: test         # or validation, or all for images that the model was not trained on
split: auto
overwrite: false   # also replace what is not this job's own earlier result

launch: {_target_: octmonai.bundle.Launch, bundle: tissue_classification}
bundle_root: $@launch.root
device: {_target_: octmonai.models.hardware.default_device}
images: {_target_: octmonai.io.recordings.cases.open_labelled, paths: "@dataset_dir"}

report:
  _target_: octmonai.classification.evaluate.evaluate_classifier
  _mode_: callable
  images: "@images"
  model: "@model"
  part: "@part"
  split: "@split"
  device: "@device"
  output_dir: "@output_dir"
  settings: $@launch.settings

initialize: [$@launch.start()]
run: [$@launch.run(@report)]
