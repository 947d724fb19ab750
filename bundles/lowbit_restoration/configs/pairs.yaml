# For those who have only images: learn from low-bit images in dataset_dir and their full-depth
# partners of the same names in reference. Put this overlay last, after any method's.
reference: null
recording: {_target_: octmonai.io.recordings.Pairs, low: "@dataset_dir", reference: "@reference"}
card:
  _target_: octmonai.restoration.training.describe_image_model
  method: "@method"
  network: $@launch.network
  picture_size: "@picture_size"
  pairs: "@recording"
  split: "@parts"
examples:
  _target_: octmonai.restoration.datasets.PairedPictures
  pairs: "@recording"
  indices: $@parts.train
  levels: $@card.images
validation_examples:
  _target_: octmonai.restoration.datasets.PairedPictures
  pairs: "@recording"
  indices: $@recording.spread(@parts.validation, @val_bscans)
  levels: $@card.images

restorer: {_target_: octmonai.restoration.networks.ImageRestorer}
restorer_recipe::network: $@network_def.to(@device)
restorer_recipe::losses: [{name: log_squared_error, loss: $octmonai.restoration.losses.log_picture_error, weight: 1.0}]
restorer_recipe::train:
  - {_target_: SpatialPadd, keys: [image, label], spatial_size: [192, 128], mode: symmetric}
  - {_target_: RandSpatialCropd, keys: [image, label], roi_size: [192, 128]}
  - {_target_: RandFlipd, keys: [image, label], spatial_axis: 1, prob: 0.5}
restorer_recipe::preprocessing: []
restorer_recipe::postprocessing: []
paper_recipe::preprocessing: [{_target_: octmonai.data.ResizePictured, keys: [image, label], spatial_size: "@picture_size"}]
