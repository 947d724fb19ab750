# Scores synthetic contrast against measured contrast, and writes metrics.csv and report.html.
imports: [$import octmonai]

dataset_dir: null  # a CSV manifest, or a folder of paired images
output_dir: results
model: "@bundle_root"  # one or a list
part: test         # or validation, or all for data that no model was trained on
split: auto
# The stored values that stand for a DOPU of 0 and 1, and for 0 and 90 degrees. Default: the model's.
dopu_range: null
retardation_range: null
intensity_scale: null  # db or linear, where the files do not say; or else
intensity_range: null  # the stored values of black and white
pixel_um: null         # [depth, A-line]; default: the files' own
wavelength_nm: null
overwrite: false   # also replace what is not this job's own earlier result

launch: {_target_: octmonai.bundle.BundleRun, bundle: polarization_synthesis}
bundle_root: $@launch.root
device: {_target_: octmonai.models.hardware.default_device}
network: {_target_: octmonai.polarization.model.Synthesizers.load, sources: "@model", device: "@device"}
data:
  _target_: octmonai.polarization.cohorts.open_polarization
  paths: "@dataset_dir"
  dopu_range: "@dopu_range"
  retardation_range: "@retardation_range"
  intensity_scale: "@intensity_scale"
  intensity_range: "@intensity_range"
  pixel_um: "@pixel_um"
  wavelength_nm: "@wavelength_nm"
  trained: $@network.models[0].card

report:
  _target_: octmonai.polarization.evaluate.evaluate_synthesis
  _mode_: callable
  data: "@data"
  models: $@network.models
  part: "@part"
  split: "@split"
  device: "@device"
  output_dir: "@output_dir"
  settings: $@launch.settings

initialize: [$@launch.start()]
run: [$@launch.run(@report)]
