# Denoises fringes or images with the model in this bundle, or with --model.
imports: [$import octmonai, $import pathlib]

dataset_dir: null  # fringes or images: a file, a folder, or a list of them
output_dir: results
output_name: denoised.nii  # the suffix picks the format
scanner: null      # for fringes; default: scanner.yaml beside them
background: []     # recordings without the sample
bits: null         # truncate fringes to this many bits first
series: null       # counted from 1, where there are several
model: "@bundle_root"
overwrite: false   # also replace what is not this job's own earlier result

launch: {_target_: octmonai.bundle.BundleRun, bundle: speckle_denoising}
bundle_root: $@launch.root
device: {_target_: octmonai.models.hardware.default_device}

network_def: {_target_: octmonai.denoising.networks.Denoiser, widths: [16, 32, 48, 64]}
network: {_target_: octmonai.denoising.model.DenoiserModel.load, source: "@model", device: "@device"}

loader: {_target_: octmonai.data.LoadScansd, keys: image, scanner: "@scanner", background: "@background", series: "@series"}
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
evaluator:
  _target_: octmonai.bundle.VolumeEvaluator
  device: "@device"
  dataset: "@dataset"
  preprocessing: "@preprocessing"
  network: $@launch.loaded(@network)
  inferer: "@inferer"
  postprocessing: "@postprocessing"
  writer: {_target_: octmonai.denoising.files.DenoisingWriter, out: "$pathlib.Path(@output_dir, @output_name)"}

initialize: [$@launch.start()]
run: [$@launch.run(@evaluator.run)]
