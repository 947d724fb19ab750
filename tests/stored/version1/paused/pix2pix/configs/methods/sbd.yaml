# Sparsity-based denoising: patches are coded over a dictionary learnt from full-depth pictures.
method: sbd
network: {name: denoiser, arguments: {algorithm: sbd}}
picture_size: [256, 256]
choices: {noise: [0.012, 0.018, 0.027, 0.04, 0.06, 0.09, 0.13, 0.2]}
run: ["@tuning"]
