# Remakes the shipped segmenter from simulation alone. It is meant for a GPU with many cores.
scenes: 10000
examples: {_target_: octmonai.segment.simulated.SimulatedExamples, scenes: "@scenes", views: $@stages.views}
network: $@network_def.to(@device)
epochs: 130
batch_size: 16
learning_rate: 2.5e-3
