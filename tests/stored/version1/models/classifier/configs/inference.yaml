# Writes each image's class to a CSV file, with the model in this bundle or with --model.
imports: [$import octmonai, $import octmonai.inference.classification, $import pathlib]

dataset_dir: null  # images: a file, a folder, or a list of them
output_dir: results
output_name: classes.csv
model: "@bundle_root"

bundle_root: $octmonai.bundle.root()
device: {_target_: octmonai.networks.hardware.default_device}
loaded: $octmonai.inference.classification.as_classifier(@model, @device)
network_def: {_target_: octmonai.inference.model.plain_network, folders: "@model", untrained: classifier}
dataset: "@dataset_dir"
inferer: {_target_: octmonai.inference.classification.save_classes, _mode_: callable, model: "@loaded"}
evaluator: "$lambda: @inferer(@dataset, pathlib.Path(@output_dir, @output_name))"

initialize: [$octmonai.bundle.start('tissue_classification')]
run: [$@evaluator()]
