# Writes SYNTHETIC contrast for intensity images, with the model in this bundle or with --model.
imports: [$import octmonai]

dataset_dir: null  # images: a file, a folder, a list of them, or a cohort
output_dir: synthetic
model: "@bundle_root"  # one, or one for each contrast
series: null       # counted from 1, where a file has several
intensity_scale: null  # db or linear, where the files do not say; or else
intensity_range: null  # the stored values of black and white
pixel_um: null         # [depth, A-line]; default: the files' own
wavelength_nm: null
overlays: some     # or all
overwrite: false   # also replace what is not this job's own earlier result

launch: {_target_: octmonai.bundle.BundleRun, bundle: polarization_synthesis}
bundle_root: $@launch.root
device: {_target_: octmonai.models.hardware.default_device}

network_def: {_target_: octmonai.polarization.networks.Synthesizer}
network: {_target_: octmonai.polarization.model.Synthesizers.load, sources: "@model", device: "@device"}

loader: {_target_: octmonai.data.LoadImagesd, keys: image, series: "@series"}
dataset:
  _target_: Dataset
  data: {_target_: octmonai.polarization.files.intensity_volumes, inputs: "@dataset_dir", out: "@output_dir"}
  transform: $@loader
# A volume streams, so these transform one B-scan at a time: "image", and the results.
preprocessing: {_target_: Compose, transforms: []}
postprocessing: {_target_: Compose, transforms: []}
inferer:
  _target_: octmonai.bundle.ModelInferer
  metadata: "@_meta_"
  intensity_scale: "@intensity_scale"
  intensity_range: "@intensity_range"
  pixel_um: "@pixel_um"
  wavelength_nm: "@wavelength_nm"
evaluator:
  _target_: octmonai.bundle.VolumeEvaluator
  device: "@device"
  dataset: "@dataset"
  preprocessing: "@preprocessing"
  network: $@launch.loaded(@network)
  inferer: "@inferer"
  postprocessing: "@postprocessing"
  writer: {_target_: octmonai.polarization.files.SynthesisWriter, folder: "@output_dir", overlays: "@overlays"}

initialize: [$@launch.start()]
run: [$@launch.run(@evaluator.run)]
