# Restores a recording with the model in this bundle, or with --model.
imports: [$import octmonai, $import pathlib]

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

bundle_root: $octmonai.bundle.root()
device: {_target_: octmonai.networks.hardware.default_device}
recording:
  {_target_: octmonai.open_recording, paths: "@dataset_dir", scanner: "@scanner", background: "@background"}
loaded: $octmonai.load_model(@model, @device)
network_def: {_target_: octmonai.inference.model.plain_network, folders: "@model"}
restoration:
  _target_: octmonai.inference.volumes.Restoration
  recording: "@recording"
  model: "@loaded"
  bits: "@bits"
  out: $pathlib.Path(@output_dir, @output_name)
  uncertainty: $pathlib.Path(@output_dir, 'uncertainty_' + @output_name) if @uncertainty else None
  texture_seed: $@seed if @texture else None
profile: $@restoration.scanner
picture_size: $@loaded.card.picture_size

# The restorer works at the image's own size, and the paper's methods on resized pictures.
native_steps:
  before:
    - {_target_: octmonai.data.Evidenced, keys: image, scanner: "@profile"}
  after:
    - {_target_: octmonai.data.Restoredd, keys: pred, scanner: "@profile", texture_seed: $@restoration.texture_seed}
picture_steps:
  before:
    - {_target_: octmonai.data.Reconstructd, keys: image, scanner: "@profile"}
    - {_target_: octmonai.data.Displayd, keys: image, scanner: "@profile"}
    - {_target_: octmonai.data.ResizePictured, keys: image, spatial_size: "$@picture_size or [256, 256]"}
  after:
    - {_target_: octmonai.data.FromPictured, keys: pred, scanner: "@profile"}
steps: $@picture_steps if @picture_size else @native_steps

preprocessing:
  _target_: Compose
  transforms:
    - {_target_: octmonai.data.Quantized, keys: [image, plain], scanner: $@recording.scanner}
    - {_target_: octmonai.data.Reconstructd, keys: plain, scanner: "@profile"}
    - {_target_: Compose, transforms: "$@steps['before']"}
postprocessing: {_target_: Compose, transforms: "$@steps['after']"}
dataset:
  _target_: Dataset
  data: $octmonai.data.BScans(@recording, bits=@bits, keys=['image', 'plain'])
  transform: "@preprocessing"
inferer: {_target_: SimpleInferer}
evaluator:
  _target_: SupervisedEvaluator
  device: "@device"
  val_data_loader: {_target_: DataLoader, dataset: "@dataset", batch_size: "$1 if @picture_size else 4"}
  network: $@restoration.model.network
  inferer: "@inferer"
  postprocessing: "@postprocessing"

initialize: [$octmonai.bundle.start('lowbit_restoration')]
run: [$octmonai.workers.leave_to_first() and @restoration.save_from(@evaluator)]
