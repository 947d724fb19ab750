method: dncnn
network_def: {_target_: __main__.DnCNN, width: 16}
recipe: "%paper_recipe"  # resized pictures, Adam and the L1 loss
learning_rate: 1.0e-3
