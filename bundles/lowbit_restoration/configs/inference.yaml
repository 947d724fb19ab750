# Restores a recording with the model in this bundle, or with --model.
imports: [$import octmonai]

dataset_dir: null  # fringes: a file, a folder, or a list of them
output_dir: results
output_name: restored.npy  # the suffix picks the format
scanner: null      # default: scanner.yaml beside the fringes
background: []     # recordings without the sample
bits: null         # truncate to this many bits first; default: use the codes as they are
model: "@bundle_root"
uncertainty: false # also write uncertainty_<output_name>
texture: false     # add synthetic speckle
seed: 0
overwrite: false   # also replace what is not this job's own earlier result

launch: {_target_: octmonai.bundle.BundleRun, bundle: lowbit_restoration}
bundle_root: $@launch.root
device: {_target_: octmonai.models.hardware.default_device}

network_def: {_target_: octmonai.restoration.networks.Restorer, widths: [32, 48, 64, 96, 96]}
network: {_target_: octmonai.restoration.model.FringeModel.load, source: "@model", device: "@device"}

loader: {_target_: octmonai.data.LoadFringesd, keys: image, scanner: "@scanner", background: "@background"}
dataset:
  _target_: Dataset
  data: {_target_: octmonai.io.batches.one_volume, inputs: "@dataset_dir"}
  transform: $@loader
# A volume streams, so these transform one B-scan at a time: "image", and the results.
preprocessing: {_target_: Compose, transforms: []}
postprocessing: {_target_: Compose, transforms: []}
inferer:
  _target_: octmonai.bundle.ModelInferer
  metadata: "@_meta_"
  bits: "@bits"
  uncertainty: "@uncertainty"
  texture: "@texture"
  seed: "@seed"
evaluator:
  _target_: octmonai.bundle.VolumeEvaluator
  device: "@device"
  dataset: "@dataset"
  preprocessing: "@preprocessing"
  network: $@launch.loaded(@network)
  inferer: "@inferer"
  postprocessing: "@postprocessing"
  writer:
    _target_: octmonai.restoration.files.bundle_writer
    folder: "@output_dir"
    name: "@output_name"
    uncertainty: "@uncertainty"

initialize: [$@launch.start()]
run: [$@launch.run(@evaluator.run)]
