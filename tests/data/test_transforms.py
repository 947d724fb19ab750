import numpy as np
import pytest
import torch
from monai.data import MetaTensor
from monai.transforms import Compose, EnsureTyped, LoadImaged, Resized

from octmonai import InputError, data, open_recording, reconstruct
from octmonai.restoration.augmentation import RandBlockCropd, RandRequantized
from octmonai.restoration.transforms import RestorerInputd, SubtractNoiseFloord


def test_transforms_work_among_monais_own(eye, codes, scanner):
    steps = Compose(
        [
            EnsureTyped(["image", "label"], dtype=torch.int32),
            data.Quantized("image", eye / "scanner.yaml", bits=4),
            data.Reconstructd(["image", "label"], scanner),
            Resized("label", [256, 256], mode="bilinear"),
        ]
    )
    item = steps({"image": codes[:1].astype(int), "label": codes[:1].astype(int)})
    assert isinstance(item["image"], MetaTensor) and item["label"].shape == (1, 256, 256)
    assert np.array_equal(item["image"], reconstruct(codes[:1], scanner, bits=4))


def test_array_transforms_undo_a_files_layout_once(codes, scanner):
    top = scanner.replace(shift=4)
    steps = Compose([data.Quantize(top, 5), data.Reconstruct(top, 5)])
    assert np.array_equal(steps(codes[0] << 4), reconstruct(codes[0], scanner, bits=5))


@pytest.mark.parametrize("alines", [20, 95])
def test_augmented_evidence_stays_over_its_label(codes, scanner, alines):
    steps = Compose(
        [
            RandRequantized([11], scanner),
            data.Quantized("image", scanner),
            RestorerInputd("image", scanner),
            data.Reconstructd("label", scanner),
            SubtractNoiseFloord("label", scanner),
            RandBlockCropd((200, 64), scanner),
        ]
    )
    for seed in range(5):
        item = steps.set_random_state(seed)(
            {"image": codes[:1, :alines], "label": codes[:1, :alines]}
        )
        plain = torch.pixel_shuffle(torch.tensor(item["image"][:4]), 2)
        assert plain.shape == item["label"].shape == (1, 200, 64)
        assert np.corrcoef(plain.ravel(), item["label"].ravel())[0, 1] > 0.98


def test_split_by_position_is_72_8_20(tmp_path, codes, scanner):
    np.save(tmp_path / "a.npy", np.resize(codes, (75, 16, 1024)))
    recording = open_recording(tmp_path, scanner)
    assert data.split_recording(recording) == (
        "position",
        [*range(54)],
        [*range(54, 60)],
        [*range(60, 75)],
    )
    _, *parts = data.split_recording(recording, "image")
    assert sorted(np.concatenate(parts)) == [*range(75)] and [len(p) for p in parts] == [60, 7, 8]


def test_subjects_and_repeats_stay_on_one_side(tmp_path, codes, scanner):
    for subject in "abcd":
        (tmp_path / subject).mkdir()
        np.save(tmp_path / subject / "scan.npy", codes[:3])
    expected = [[0, 1, 2, 3, 4, 5], [6, 7, 8], [9, 10, 11]]
    assert data.split_recording(open_recording(tmp_path, scanner)) == ("subject", *expected)
    assert data.split_recording(open_recording(tmp_path, scanner.replace(repeats=3)), "position")[
        1:
    ] == (*expected,)
    with pytest.raises(InputError, match="too few"):
        data.split_recording(open_recording(tmp_path / "a", scanner.replace(repeats=3)))


@pytest.mark.parametrize("suffix", ["tif", "dcm", "nii", "npy", "png"])
def test_an_image_and_our_label_for_it_load_with_the_same_axes(
    cli, codes, scanner, tmp_path, suffix
):
    np.save(tmp_path / "in.npy", reconstruct(codes[: 1 if suffix == "png" else 2], scanner))
    cli("convert", tmp_path / "in.npy", "--out", image := tmp_path / f"a.{suffix}")
    cli("segment", image, "--pixel-um", 3.2, "--out", tmp_path / "out")
    keys = {"image": image, "label": tmp_path / "out/labels/a.nii.gz"}
    item = LoadImaged(list(keys))(keys)
    assert item["image"].shape == item["label"].shape
    assert item["image"][item["label"] == 1].mean() > item["image"].mean()  # the retina is bright
