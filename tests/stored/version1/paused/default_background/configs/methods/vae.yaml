# A variational autoencoder from the low-bit picture to the full-depth one.
method: vae
network: {name: vae, arguments: {size: "@picture_size", widths: [16, 32, 64, 64, 64], latent: 256}}
picture_size: [256, 256]
kl_weight: 0.05
losses:
  - {name: l1, loss: $octmonai.training.losses.decoded_error, weight: 1.0}
  - {name: kl, loss: $octmonai.training.losses.latent_divergence, weight: "@kl_weight"}
