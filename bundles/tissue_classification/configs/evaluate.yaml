# Scores a classifier, and writes metrics.csv, scores.csv and report.html.
imports: [$import octmonai]

dataset_dir: null  # a folder with one for each class, or a CSV manifest
output_dir: results
model: "@bundle_root"
contrast: null     # of a polarization cohort: intensity, dopu or retardation
value_range: null  # the stored values of black and white, where the files do not say
folds: null        # cross-validate by subject instead
part: test         # or validation, or all for images that the model was not trained on
split: auto
overwrite: false   # also replace what is not this job's own earlier result

launch: {_target_: octmonai.bundle.BundleRun, bundle: tissue_classification}
bundle_root: $@launch.root
device: {_target_: octmonai.models.hardware.default_device}
network: {_target_: octmonai.classification.model.ClassifierModel.load, source: "@model", device: "@device"}
images: $@network.open_like_training(@dataset_dir, @contrast, @value_range)

report:
  _target_: octmonai.classification.evaluate.evaluate_classifier
  _mode_: callable
  images: "@images"
  model: "@network"
  folds: "@folds"
  part: "@part"
  split: "@split"
  device: "@device"
  output_dir: "@output_dir"
  settings: $@launch.settings

initialize: [$@launch.start()]
run: [$@launch.run(@report)]
