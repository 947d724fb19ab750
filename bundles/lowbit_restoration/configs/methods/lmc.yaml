# Low-rank matrix completion of groups of similar patches.
method: lmc
network_def: {_target_: octmonai.restoration.classical.network.ClassicalNetwork, algorithm: lmc, noise: 0.04, outlier: 2.5}
recipe: "%paper_recipe"
choices: {noise: [0.018, 0.027, 0.04, 0.06, 0.09, 0.13, 0.2], outlier: [1.5, 2.5, 4]}
run: ["@tuning"]
