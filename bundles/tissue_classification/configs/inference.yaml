# Writes each image's class to a CSV file, with the model in this bundle or with --model.
imports: [$import octmonai, $import pathlib]

dataset_dir: null  # images: a file, a folder, or a list of them
output_dir: results
output_name: classes.csv
model: "@bundle_root"
series: null       # counted from 1, where a file has several
overwrite: false   # also replace what is not this job's own earlier result

launch: {_target_: octmonai.bundle.BundleRun, bundle: tissue_classification}
bundle_root: $@launch.root
device: {_target_: octmonai.models.hardware.default_device}

network_def: {_target_: octmonai.classification.networks.Classifier}
network: {_target_: octmonai.classification.model.ClassifierModel.load, source: "@model", device: "@device"}

loader: {_target_: octmonai.data.LoadImagesd, keys: image, series: "@series", variable: "$@network.card.data.get('contrast')"}
dataset:
  _target_: Dataset
  data: {_target_: octmonai.classification.files.image_files, inputs: "@dataset_dir"}
  transform: $@loader
# A volume streams, so these transform one B-scan at a time: "image", and the results.
preprocessing: {_target_: Compose, transforms: []}
postprocessing: {_target_: Compose, transforms: []}
inferer:
  _target_: octmonai.bundle.ModelInferer
  metadata: "@_meta_"
evaluator:
  _target_: octmonai.bundle.VolumeEvaluator
  device: "@device"
  dataset: "@dataset"
  preprocessing: "@preprocessing"
  network: $@launch.loaded(@network)
  inferer: "@inferer"
  postprocessing: "@postprocessing"
  writer: {_target_: octmonai.classification.files.ClassWriter, out: "$pathlib.Path(@output_dir, @output_name)"}

initialize: [$@launch.start()]
run: [$@launch.run(@evaluator.run)]
