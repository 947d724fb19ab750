# For those who have only images: learn from low-bit images in dataset_dir and their full-depth
# partners of the same names in reference. Put this overlay last, after any method's.
reference: null

recording: {_target_: octmonai.recordings.Pairs, low: "@dataset_dir", reference: "@reference"}
restorer: {name: image_restorer, arguments: {}}
restorer_losses: $octmonai.training.PICTURE_LOSSES
card:
  _target_: octmonai.training.describe_image_model
  method: "@method"
  network: "@network"
  picture_size: "@picture_size"
  pairs: "@recording"
  split: "@parts"

resize:
  _target_: octmonai.data.ResizePictured
  _disabled_: $@picture_size is None
  keys: [image, label]
  spatial_size: "@picture_size"
crop:
  _target_: Compose
  _disabled_: $@picture_size is not None
  transforms:
    - {_target_: SpatialPadd, keys: [image, label], spatial_size: [192, 128], mode: symmetric}
    - {_target_: RandSpatialCropd, keys: [image, label], roi_size: [192, 128]}
    - {_target_: RandFlipd, keys: [image, label], spatial_axis: 1, prob: 0.5}
steps: {train: "$[@resize or @crop]", before: "$[@resize] if @resize else []", after: []}
examples: "$lambda indices: octmonai.data.PairedPictures(@recording, indices, @card.images)"
validate::dataset::data: $@examples(@recording.spread(@parts.validation, @val_bscans))
