# Scores a classifier, and writes metrics.csv, scores.csv and report.html.
imports: [$import octmonai]

dataset_dir: null  # a folder with one for each class, or a CSV manifest
output_dir: results
model: "@bundle_root"
part: test         # or validation, or all for images that the model was not trained on
split: auto

bundle_root: $octmonai.bundle.root()
device: {_target_: octmonai.networks.hardware.default_device}
settings: $octmonai.bundle.settings()
images: {_target_: octmonai.recordings.cases.open_labelled, paths: "@dataset_dir"}

initialize: [$octmonai.bundle.start('tissue_classification')]
run:
  - _target_: octmonai.evaluation.classification_report.evaluate_classifier
    images: "@images"
    model: "@model"
    part: "@part"
    split: "@split"
    device: "@device"
    output_dir: "@output_dir"
    settings: "@settings"
