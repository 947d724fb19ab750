# Finds the ILM, Bruch's membrane and the choroid-sclera interface in images.
imports: [$import octmonai]

dataset_dir: null  # images: a file, a folder, or a list of them
output_dir: segmentation
pixel_um: null     # [depth, A-line, B-scan], or the first of them; default: the files' own
series: null       # counted from 1, where a file has several

bundle_root: $octmonai.bundle.root()
device: {_target_: octmonai.networks.hardware.default_device}
segmenter: $octmonai.load_model(@bundle_root, @device)
network_def: {_target_: octmonai.inference.model.plain_network, folders: "@bundle_root"}
choroid_def: {_target_: octmonai.networks.segmenter.ChoroidSegmenter}
dataset: "@dataset_dir"
# The graph search runs between the two networks, so one function takes the place of an engine.
inferer: {_target_: octmonai.inference.segmentation_files.save_segmentation, _mode_: callable, model: "@segmenter"}
evaluator: "$lambda: @inferer(@dataset, @output_dir, pixel_um=@pixel_um, series=@series)"

initialize: [$octmonai.bundle.start('csi_segmentation')]
run: [$@evaluator()]
