# Restores finished images. A bundle that was trained on pairs has this as its inference.yaml.
imports: [$import octmonai, $import pathlib]

dataset_dir: null  # images: a file, a folder, or a list of them
output_dir: results
output_name: restored.nii  # the suffix picks the format
series: null       # counted from 1, where there are several
model: "@bundle_root"

bundle_root: $octmonai.bundle.root()
device: {_target_: octmonai.networks.hardware.default_device}
loaded: $octmonai.load_model(@model, @device)
network_def: {_target_: octmonai.inference.model.plain_network, folders: "@model"}
dataset: $octmonai.open_images(@dataset_dir or [], @series)
save:
  _target_: octmonai.inference.images.save_restored_images
  _mode_: callable
  images: "@dataset"
  out: $pathlib.Path(@output_dir, @output_name)
  model: "@loaded"

initialize: [$octmonai.bundle.start('lowbit_restoration')]
run: [$octmonai.workers.leave_to_first() and @save()]
