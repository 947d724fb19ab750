# pix2pix's generator with the L1 loss alone.
method: unet
network: {name: unet_generator, arguments: {width: 64, levels: 8, dropout: 0.5}}
picture_size: [256, 256]
losses: [{name: l1, loss: {_target_: torch.nn.L1Loss}, weight: 1.0}]
