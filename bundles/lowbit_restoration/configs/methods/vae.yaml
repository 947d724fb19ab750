# A variational autoencoder from the low-bit picture to the full-depth one.
method: vae
network_def: {_target_: octmonai.restoration.autoencoder.PictureVAE, size: "@picture_size", widths: [16, 32, 64, 64, 64], latent: 256}
recipe: "%paper_recipe"
kl_weight: 0.05
losses:
  - {name: l1, loss: $octmonai.restoration.losses.decoded_error, weight: 1.0}
  - {name: kl, loss: $octmonai.restoration.losses.latent_divergence, weight: "@kl_weight"}
