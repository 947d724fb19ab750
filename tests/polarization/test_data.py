import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import colormaps
from PIL import Image

from octmonai import InputError
from octmonai.data import split_cases
from octmonai.data.subjects import rotations
from octmonai.io.manifest import write_manifest
from octmonai.io.metadata import IntensityScale
from octmonai.metrics import masked_ssim, ssim
from octmonai.polarization.cohorts import open_polarization
from octmonai.polarization.transforms import SquareCrops
from octmonai.signal.contrasts import intensity_picture, tissue_mask, two_squares

RANGES = {"dopu_range": [0, 65535], "retardation_range": [0, 65535]}


@pytest.fixture
def exported(cohort, tmp_path):
    """Three subjects as 16-bit pictures, in `intensity/SUBJECT/0.png` and so on."""
    data = open_polarization(cohort)
    for index in range(6):
        site = data.site(index)
        for name, values in {"intensity": site.picture, **site.contrasts}.items():
            path = tmp_path / f"data/{name}/person {index // 2}/{index % 2}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray((65535 * values).round().astype(np.uint16)).save(path)
    return tmp_path / "data"


def test_pictures_with_a_stated_range_give_what_arrays_give(cohort, exported):
    pictures, arrays = open_polarization(exported, **RANGES), open_polarization(cohort)
    assert [case.subject for case in pictures.cases[::2]] == ["person 0", "person 1", "person 2"]
    one, other = SquareCrops(pictures, [3])[0], SquareCrops(arrays, [3])[0]
    assert np.allclose(one["image"], other["image"], atol=1e-4)
    assert np.abs(one["label"] - other["label"]).mean() < 1e-3
    assert one["label"].shape == (3, 202, 202)


def test_folders_of_results_need_no_manifest(cohort, tmp_path):
    copy = shutil.copytree(cohort, tmp_path / "data", ignore=shutil.ignore_patterns("*.csv"))
    found = {case[:2] for case in open_polarization(copy).cases}
    assert found == {case[:2] for case in open_polarization(cohort).cases}


def test_values_of_unknown_meaning_are_refused(exported, cohort, tmp_path):
    with pytest.raises(InputError, match=r"whole numbers.*--dopu-range"):
        open_polarization(exported)
    with pytest.raises(InputError, match="holds values from"):
        open_polarization(exported, **RANGES | {"dopu_range": [0, 255]})
    copy = shutil.copytree(cohort / "cancer/subject000", tmp_path / "one")
    np.save(copy / "retardation.npy", np.radians(np.load(copy / "retardation.npy")))
    with pytest.raises(InputError, match=r"no higher than 1.5.*--retardation-range"):
        open_polarization(copy)
    assert (
        open_polarization(copy, retardation_range=[0, np.pi / 2])
        .site(0)
        .contrasts["retardation"]
        .max()
        > 0.9
    )
    (copy / "intensity.json").unlink()
    np.save(copy / "intensity.npy", 10 ** (np.load(copy / "intensity.npy").astype(float) / 10 + 8))
    with pytest.raises(InputError, match="--intensity-scale"):
        open_polarization(copy, retardation_range=[0, np.pi / 2])


def test_a_colour_mapped_picture_is_refused_even_if_mostly_black(exported):
    picture = np.zeros((128, 96, 3), np.uint8)
    picture[40:45] = colormaps["jet"](np.linspace(0, 1, 96), bytes=True)[:, :3]
    Image.fromarray(picture).save(exported / "dopu/person 1/0.png")
    with pytest.raises(InputError, match=r"person 1/0.png is colour-mapped"):
        open_polarization(exported, **RANGES)


def test_a_missing_partner_is_named(exported):
    (exported / "dopu/person 2/1.png").unlink()
    with pytest.raises(InputError, match=r"person 2/1.png has no dopu partner"):
        open_polarization(exported, **RANGES)


def test_a_manifest_survives_a_spreadsheet(cohort):
    clean = (cohort / "manifest.csv").read_text()
    heading, *rows = clean.replace(",", ";").replace("/", "\\").splitlines()
    rows[1] = rows[1].replace(";normal;", "; Normal ;").replace(";cancer;", ";Cancer;")
    saved = cohort / "saved.csv"
    saved.write_text("\r\n".join(["Our study", "", heading.title(), *rows, ";;;"]), "utf-8-sig")
    found, expected = open_polarization(saved), open_polarization(cohort)
    assert [c._replace(label=c.label.lower()) for c in found.cases] == list(expected.cases)
    assert len(found.classes) == 2
    saved.write_text(clean + clean.splitlines()[1].replace("subject000,", "other,"))
    with pytest.raises(InputError, match="twice"):
        open_polarization(saved)


def test_splits_keep_subjects_whole_and_classes_in_every_part(cohort):
    data = open_polarization(cohort)
    folds = rotations(data, range(len(data)), 3)
    assert sorted(index for fold in folds for index in fold.test) == list(range(20))
    for split in (split_cases(data), split_cases(data, test=0.3), *folds):
        subjects = [{data.case_of[n].subject for n in part} for part in split[1:]]
        assert sum(map(len, subjects)) == len(set.union(*subjects)) == 10
        assert all(
            {data.case_of[n].label for n in part} == {"cancer", "normal"} for part in split[1:]
        )
    assert list(map(len, split_cases(data, "image")[1:])) == [16, 2, 2]


@given(st.integers(8, 300), st.integers(8, 600), st.integers(0, 1000))
def test_two_squares_start_at_the_tissue_and_fit_any_image(depths, alines, seed):
    top, left = np.random.default_rng(seed).integers([depths // 2, alines // 2])
    mask = np.zeros((depths, alines), bool)
    mask[top:, left:] = True
    squares = two_squares(mask[None], mask, 64)
    assert squares.shape == (2, 1, 64, 64)
    assert squares[:, 0].any(axis=(1, 2)).all()
    if depths - top >= 64 and alines - left >= 64:
        assert squares[:, 0, 6:].all()


def test_masked_ssim_gets_no_credit_for_the_background():
    a, b = np.random.default_rng(0).random((2, 80, 80))
    mask = np.indices(a.shape)[0] < 20
    assert abs(masked_ssim(a, b, mask)) < 0.1 < 0.7 < ssim(a * mask, b * mask)
    assert masked_ssim(a, a, mask) == pytest.approx(1)


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ("{0}/site{1}", "those may be the subjects"),
        ("{2}/{0}{1}", "folder test, which is no subject"),
    ],
)
def test_folders_that_would_leak_are_refused(cohort, tmp_path, layout, message):
    for names in [("anna", 1, "test"), ("anna", 2, "train"), ("bob", 1, "train")]:
        shutil.copytree(cohort / "cancer/subject000", tmp_path / layout.format(*names))
    with pytest.raises(InputError, match=message):
        open_polarization(tmp_path)


def test_a_manifests_own_split_must_be_sound(refused, cohort, tmp_path):
    cases = [case._replace(part="test") for case in open_polarization(cohort).cases]
    write_manifest(manifest := tmp_path / "parts.csv", cases[-1:])
    assert "needs a train and a validation" in refused(
        "train", "synthesis", manifest, "--out", tmp_path / "run"
    )
    write_manifest(manifest, [cases[0], cases[1]._replace(subject="subject000", part="train")])
    assert "subject000 in two parts" in refused(
        "train", "synthesis", manifest, "--out", tmp_path / "run"
    )


def test_the_mask_and_squares_ignore_gain_padding_and_a_line_at_zero_delay(cohort):
    image = np.load(cohort / "cancer/subject000/intensity.npy")[0].astype(np.float32)
    linear = IntensityScale(scale="linear")
    mask = tissue_mask(intensity_picture(image, IntensityScale(scale="dbfs")))
    padded = np.pad(10 ** (image / 10 - 6), ((300, 0), (0, 0)))
    padded[:8] = padded.max()
    found = tissue_mask(intensity_picture(padded, linear))
    assert np.mean(found[300:] != mask) < 0.01 and found[:4].any()
    assert two_squares(found[None], found, 64).mean() > 0.5
