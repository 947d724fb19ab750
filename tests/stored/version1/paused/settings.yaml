restorer:
  dataset_dir: fringes.npy
  scanner: scanner.yaml
  bits: 4
  epochs: 2
  epoch_length: 4
  batch_size: 2
  learning_rate: 0.02
  network: &id001
    name: restorer
    arguments:
      widths:
      - 8
      - 8
pix2pix:
  dataset_dir: fringes.npy
  scanner: scanner.yaml
  bits: 4
  picture_size:
  - 64
  - 64
  epochs: 3
  learning_rate: 0.01
  network:
    name: unet_generator
    arguments:
      width: 2
      levels: 3
      dropout: 0.5
  discriminator_width: 2
default_background:
  dataset_dir: fringes.npy
  scanner: default_background.yaml
  bits: 4
  epochs: 2
  epoch_length: 4
  batch_size: 2
  learning_rate: 0.02
  network: *id001
