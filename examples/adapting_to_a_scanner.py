"""Adapt the shipped restorer to your scanner, and see what that gains on held-out B-scans."""

import monai.bundle

import octmonai

config = octmonai.bundle_path() / "configs/train.yaml"
# Five minutes is a good budget for real recordings.
monai.bundle.run(
    config_file=str(config), dataset_dir="demo/data", output_dir="adapted", max_minutes=0.05
)
rows = octmonai.evaluate_restoration(
    "demo/data", "gain", model=[octmonai.bundle_path(), "adapted"], bits=4
)
print({row["method"]: round(row["psnr"], 1) for row in rows})
