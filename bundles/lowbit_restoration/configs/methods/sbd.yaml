# Sparsity-based denoising: patches are coded over a dictionary learnt from full-depth pictures.
method: sbd
network_def: {_target_: octmonai.restoration.classical.network.ClassicalNetwork, algorithm: sbd}
recipe: "%paper_recipe"
choices: {noise: [0.012, 0.018, 0.027, 0.04, 0.06, 0.09, 0.13, 0.2]}
run: ["@tuning"]
