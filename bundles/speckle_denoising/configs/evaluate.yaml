# Scores denoisers against averages, and writes metrics.csv and report.html.
imports: [$import octmonai]

dataset_dir: null  # a folder for each case, with average.* and its frames; or fringes with repeats
output_dir: results
scanner: null      # for fringes; default: scanner.yaml beside them
background: []     # recordings without the sample
model: "@bundle_root"  # one or a list
overwrite: false   # also replace what is not this job's own earlier result

launch: {_target_: octmonai.bundle.BundleRun, bundle: speckle_denoising}
bundle_root: $@launch.root
device: {_target_: octmonai.models.hardware.default_device}

cases: {_target_: octmonai.denoising.evaluate.averaged_cases, paths: "@dataset_dir", scanner: "@scanner", background: "@background"}
report:
  _target_: octmonai.denoising.evaluate.evaluate_denoising
  _mode_: callable
  cases: "@cases"
  models: "@model"
  device: "@device"
  output_dir: "@output_dir"
  settings: $@launch.settings

initialize: [$@launch.start()]
run: [$@launch.run(@report)]
