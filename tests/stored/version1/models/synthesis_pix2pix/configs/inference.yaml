# Writes SYNTHETIC contrast for intensity images, with the model in this bundle or with --model.
imports: [$import octmonai, $import octmonai.inference.synthesis]

dataset_dir: null  # images: a file, a folder, or a list of them
output_dir: synthetic
model: "@bundle_root"  # one, or one for each contrast
series: null       # counted from 1, where a file has several
intensity_scale: null  # db or linear, where the files do not say; or else
intensity_range: null  # the stored values of black and white
pixel_um: null         # [depth, A-line]; default: the files' own
wavelength_nm: null

bundle_root: $octmonai.bundle.root()
device: {_target_: octmonai.networks.hardware.default_device}
loaded: $octmonai.inference.synthesis.as_synthesizers(@model, @device)
network_def: {_target_: octmonai.inference.model.plain_network, folders: "@model", untrained: synthesizer}
dataset: "@dataset_dir"
inferer:
  _target_: octmonai.inference.synthesis_files.save_synthesis
  _mode_: callable
  model: "@loaded"
  series: "@series"
  intensity_scale: "@intensity_scale"
  intensity_range: "@intensity_range"
  pixel_um: "@pixel_um"
  wavelength_nm: "@wavelength_nm"
evaluator: "$lambda: @inferer(@dataset, @output_dir)"

initialize: [$octmonai.bundle.start('polarization_synthesis')]
run: [$@evaluator()]
