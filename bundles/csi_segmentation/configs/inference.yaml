# Finds the ILM, Bruch's membrane and the choroid-sclera interface in images.
imports: [$import octmonai]

dataset_dir: null  # images: a file, a folder, or a list of them
output_dir: segmentation
pixel_um: null     # [depth, A-line, B-scan], or the first of them; default: the files' own
series: null       # counted from 1, where a file has several
model: "@bundle_root"
boundaries: null   # a corrected boundaries.csv to measure from
fovea: null        # [A-line] or [B-scan, A-line]; default: found
window_um: 3000    # the width about the fovea for the area and the vascularity index
perpendicular: false  # measure thickness at right angles to Bruch's membrane
laterality: null   # L or R; default: the files' own
eye_length_mm: null  # the axial length, for .e2e scans' lateral sizes
overlays: some     # or all
overwrite: false   # also replace what is not this job's own earlier result

launch: {_target_: octmonai.bundle.BundleRun, bundle: csi_segmentation}
bundle_root: $@launch.root
device: {_target_: octmonai.models.hardware.default_device}

network_def: {_target_: octmonai.segment.networks.Segmenter, retina: [16, 32, 48, 64, 96], choroid: [32, 48, 64, 96, 96], refines_bm: true}
network: {_target_: octmonai.segment.model.SegmenterModel.load, source: "@model", device: "@device"}
choroid_def: {_target_: octmonai.segment.networks.ChoroidSegmenter, retina: [16, 32, 48, 64, 96], choroid: [32, 48, 64, 96, 96], refines_bm: true}

loader: {_target_: octmonai.data.LoadImagesd, keys: image, series: "@series", eye_length_mm: "@eye_length_mm"}
dataset:
  _target_: Dataset
  data: {_target_: octmonai.io.batches.image_volumes, inputs: "@dataset_dir", out: "@output_dir"}
  transform: $@loader
# A volume streams, so these transform one B-scan at a time: "image", and the results.
preprocessing: {_target_: Compose, transforms: []}
postprocessing: {_target_: Compose, transforms: []}
inferer:
  _target_: octmonai.bundle.ModelInferer
  metadata: "@_meta_"
  pixel_um: "@pixel_um"
  drawn: {_target_: octmonai.segment.files.drawn_for, boundaries: "@boundaries", inputs: "@dataset_dir", out: "@output_dir"}
evaluator:
  _target_: octmonai.bundle.VolumeEvaluator
  device: "@device"
  dataset: "@dataset"
  preprocessing: "@preprocessing"
  network: $@launch.loaded(@network)
  inferer: "@inferer"
  postprocessing: "@postprocessing"
  writer:
    _target_: octmonai.segment.files.SegmentationWriter
    folder: "@output_dir"
    boundaries: "@boundaries"
    fovea: "@fovea"
    window_um: "@window_um"
    perpendicular: "@perpendicular"
    laterality: "@laterality"
    overlays: "@overlays"

initialize: [$@launch.start()]
run: [$@launch.run(@evaluator.run)]
