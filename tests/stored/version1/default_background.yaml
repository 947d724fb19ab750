axial_um: 4.4
bit_depth: 12
bscan_um: 600.0
display_db: [-74.3, -35.0]
lateral_um: 125.0
noise_db: -71.3
phase: phase.txt
refractive_index: 1.38
resample: resample.txt
samples: 768
simulated: true
