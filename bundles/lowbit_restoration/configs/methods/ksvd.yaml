# K-SVD: a dictionary is learnt for each wavelet subband of each picture.
method: ksvd
network_def: {_target_: octmonai.restoration.classical.network.ClassicalNetwork, algorithm: ksvd, noise: 0.04, levels: 1}
recipe: "%paper_recipe"
choices: {noise: [0.012, 0.018, 0.027, 0.04, 0.06, 0.09, 0.13, 0.2], levels: [1, 2]}
run: ["@tuning"]
