"""octmonai's readers and transforms in a MONAI pipeline of your own."""

from monai.data import DataLoader, Dataset
from monai.transforms import Compose, LoadImaged, RandFlipd

from octmonai import data

PROFILE = "demo/data/scanner.yaml"
pipeline = Compose(
    [
        LoadImaged(["image", "label"], reader=data.FringeReader(PROFILE)),
        data.Quantized("image", PROFILE, bits=4),
        data.Reconstructd(["image", "label"], PROFILE),
        data.Displayd(["image", "label"], PROFILE),
        data.ResizePictured(["image", "label"], (256, 256)),
        RandFlipd(["image", "label"], spatial_axis=1),
    ]
)
files = [{"image": "demo/data/fringes.npy", "label": "demo/data/fringes.npy"}]
batch = next(iter(DataLoader(Dataset(files, pipeline))))
print("4-bit pictures and their references:", tuple(batch["image"].shape))
