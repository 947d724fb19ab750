import csv
import itertools

import nibabel
import numpy as np
import pytest
from eyepy.io.he.vol_reader import HeVolReader
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

from octmonai import InputError, find_boundaries, open_images, reconstruct
from octmonai.bundle import run_bundle
from octmonai.io.boundaries import read_boundaries
from octmonai.locations import SEGMENTATION, bundle_path
from octmonai.segment.search import cheapest_path, step_costs
from octmonai.signal.display import resize, to_picture
from octmonai.simulate.eye import Dome, Eye, Vessel, section
from octmonai.simulate.instrument import record
from octmonai.simulate.volumes import retinal_scanner
from octmonai.studies.choroid import score_choroid

CONFIGS = bundle_path(SEGMENTATION) / "configs"
INSTRUMENT, SPACING = retinal_scanner(), (None, 3.5, 15.0)
X = (np.arange(400) - 199.5) * 15


def picture_of(eye, x=X, y=0):
    """A picture through fringes, and its true boundaries."""
    scene = section(eye, x, y, 512, 3.5)
    image = reconstruct(
        record(scene, INSTRUMENT, -35, np.random.default_rng(1)), INSTRUMENT.scanner
    )
    return to_picture(image, INSTRUMENT.scanner), np.array(list(scene.boundaries.values()))


@pytest.fixture(scope="module")
def healthy():
    return picture_of(Eye(5, choroid=240, vessels=(Vessel(1500, 0, 45),)))


def check(found, truth, limits_um=(5, 6, 20)):
    assert (np.isfinite(found) >= np.isfinite(truth)).mean(axis=1).min() > 0.9
    assert (3.5 * np.nanmean(np.abs(found - truth), axis=1) < limits_um).all()


def table(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@given(st.integers(0, 999))
def test_the_search_finds_the_cheapest_of_all_paths(seed):
    costs, steps = np.random.default_rng(seed).random((5, 4), np.float32), step_costs(2, 0.2)

    def total(path):
        moves = np.abs(np.diff(path))
        return np.inf if moves.max() > 2 else costs[range(5), path].sum() + steps[moves].sum()

    cheapest = min(map(total, map(list, itertools.product(range(4), repeat=5))))
    assert total(cheapest_path(costs, steps)) == pytest.approx(cheapest)


@pytest.mark.parametrize(
    "eye",
    [
        Eye(1, choroid=110),
        Eye(2, choroid=400),
        Eye(3, tilt=0.15, bm_depth=850),
        Eye(4, drusen=(Dome(-900, 0, 250, 120),), fluid=(Dome(700, 0, 700, 150),)),
    ],
)
def test_thin_thick_tilted_and_diseased_eyes(eye):
    picture, truth = picture_of(eye)
    check(find_boundaries(picture, SPACING), truth)


def test_the_optic_disc_and_blank_margins_stay_empty():
    picture, truth = picture_of(Eye(6, bm_depth=950), X + 3000)
    picture[:, :50] = 0
    found, disc = find_boundaries(picture, SPACING), np.abs(X - 1500) < 600
    assert np.isnan(found[:, :45]).all() and np.isnan(found[1:, disc]).all()
    check(found[:, 60:200], truth[:, 60:200])


def test_a_choroid_that_is_not_there_to_see_is_not_guessed(healthy):
    picture, truth = healthy
    hidden = np.arange(512)[:, None] > truth[1] + 12
    found = find_boundaries(
        np.where(hidden, np.resize(picture[20:70], picture.shape), picture), SPACING
    )
    assert np.isfinite(found[1]).mean() > 0.95 and np.isfinite(found[2]).mean() < 0.1


def test_gamma_scale_and_size_do_not_matter(healthy):
    picture, truth = healthy
    for changed in (picture**2.2, 10 ** (4 * picture), 40 * picture - 75):
        check(find_boundaries(changed), truth)
    for zoom, rows in ((0.6, 512), (1.7, 512), (1, 330)):
        found = find_boundaries(resize(picture[:rows], (round(rows * zoom), 400)))
        check((found + 0.5) / zoom - 0.5, truth)


def test_a_complex_signal_is_refused():
    with pytest.raises(InputError, match="complex64 values"):
        find_boundaries(np.ones((64, 64), np.complex64))


def test_a_vendors_export_is_read_past_its_fundus_panel_and_margins(cli, healthy, tmp_path):
    picture, truth = healthy
    fundus = 140 + 400 * gaussian_filter(np.random.default_rng(0).normal(size=(512, 512)), 6)
    export = np.pad(
        np.hstack([fundus.clip(0, 255), 255 * picture]), ((20, 90), (15, 25)), constant_values=255
    )
    export = Image.fromarray(export.astype(np.uint8)).convert("RGB")
    ImageDraw.Draw(export).text((30, 560), "OD, IR 30° + OCT 30° (8.8 mm) ART (100) Q: 31", "black")
    ImageDraw.Draw(export).line((15, 276, 527, 276), "lime", 2)
    export.save(tmp_path / "=export.png")
    cli("segment", tmp_path / "=export.png", "--out", tmp_path / "out")
    rows = table(tmp_path / "out/boundaries.csv")
    found = np.array([[float(row[name] or "nan") for row in rows] for name in ("ilm", "bm", "csi")])
    assert rows[0]["file"] == "./=export.png" and np.isnan(found[:, :520]).all()
    check(found[:, 527:927] - 20, truth)
    assert table(tmp_path / "out/thickness.csv")[0]["unit"] == "pixels"
    overlay = np.asarray(Image.open(tmp_path / "out/overlays/=export.png").convert("RGB"))
    assert overlay[round(found[2, 700]), 700].tolist() == [255, 61, 61] and overlay[0].min() == 255


def test_only_a_raster_shares_evidence_between_bscans(healthy):
    other, _ = picture_of(Eye(5, choroid=300))
    alone, volume = find_boundaries(healthy[0], SPACING), np.array([other, healthy[0], other])
    assert np.array_equal(find_boundaries(volume, SPACING)[1], alone, equal_nan=True)
    assert not np.array_equal(find_boundaries(volume, (20, 3.5, 15))[1], alone, equal_nan=True)


def test_a_volume_gives_thickness_labels_and_overlays_through_both_interfaces(cli, eye, tmp_path):
    cli("reconstruct", eye, "--out", tmp_path / "eye.nii")
    cli("segment", tmp_path / "eye.nii", "--out", tmp_path / "out")
    run_bundle(
        [CONFIGS / "inference.yaml"],
        dataset_dir=tmp_path / "eye.nii",
        output_dir=tmp_path / "again",
    )
    assert table(tmp_path / "out/boundaries.csv") == table(tmp_path / "again/boundaries.csv")

    truth = list(read_boundaries(eye / "boundaries.csv")["fringes.npy"].values())
    thickness = np.diff(np.reshape(truth, (10, 96, 3)))[..., 1] * 4.4 / 1.38
    (summary,) = table(tmp_path / "out/thickness.csv")
    assert summary["unit"] == "um" and abs(float(summary["mean"]) - thickness.mean()) < 15
    assert summary["fovea_bscan"] in ("4", "5") and abs(int(summary["fovea_aline"]) - 47.5) < 4
    assert float(summary["subfoveal"]) == pytest.approx(thickness[5, 48], abs=25)
    labels = nibabel.load(tmp_path / "out/labels/eye.nii.gz")
    assert np.allclose(labels.affine, nibabel.load(tmp_path / "eye.nii").affine)
    labelled = (labels.get_fdata() == 2).sum(axis=1).T * 4.4 / 1.38
    found = np.nan_to_num(np.load(tmp_path / "out/thickness/eye.npy"))
    assert found == pytest.approx(labelled, abs=3.3)
    assert len(list((tmp_path / "out/overlays").iterdir())) == 10


def test_no_retina_is_named_the_rest_are_done_and_corrections_are_kept(
    cli, refused, healthy, tmp_path
):
    (tmp_path / "in").mkdir()
    noise = np.random.default_rng(0).random((300, 300))
    for name, picture in {"eye": healthy[0], "noise": noise, "blank": 0 * noise}.items():
        Image.fromarray((255 * picture).astype(np.uint8)).save(tmp_path / f"in/{name}.png")
    said = cli("segment", tmp_path / "in", "--pixel-um", 3.5, "--out", tmp_path / "out", status=1)
    assert "noise.png shows no retina" in said.err and "blank.png shows no retina" in said.err
    assert [(row["file"], row["unit"]) for row in table(tmp_path / "out/thickness.csv")] == [
        ("eye.png", "um")
    ]
    with (tmp_path / "out/boundaries.csv").open("a") as edited:
        edited.write("eye.png,0,0,1,2,3\n")
    assert "has been changed" in refused("segment", tmp_path / "in", "--out", tmp_path / "out")
    assert "micrometres" in refused(
        "segment", tmp_path / "in/eye.png", "--pixel-um", 0.0035, "--out", tmp_path / "x"
    )


def test_scores_of_a_known_case():
    reference = np.array([[[0, 0, 0, 0], [10, 10, 10, 10], [50, 50, 50, np.nan]]])
    found = np.array([[[0, 0, 0, 0], [10, 12, 10, 10], [55, 50, np.nan, 99]]])
    expected = {"csi_error": 40, "csi_error_where_found": 10, "thickness_error": 14, "empty": 1 / 3}
    assert score_choroid(found, reference, 4) == pytest.approx(
        expected | {"dice": 2 * 78 / (83 + 120)}
    )


@pytest.mark.parametrize("with_truth", [False, True])
def test_the_evaluation_scores_unrestored_and_restored_images(cli, eye, tmp_path, with_truth):
    truth = ["--truth", eye / "boundaries.csv"] * with_truth
    cli("evaluate", "segmentation", eye, *truth, "--bits", 3, 8, "--out", tmp_path)
    errors = {
        (r["method"], r["bits"]): float(r["csi_error"]) for r in table(tmp_path / "metrics.csv")
    }
    assert errors["restorer", "8"] < min(20, errors["unrestored", "3"])
    assert (("full_depth", "12") in errors) == with_truth
    assert "Simulated fringes" in (tmp_path / "report.html").read_text("utf-8")


def test_boundaries_from_a_spreadsheet_are_read_and_a_slip_is_named(tmp_path):
    path = tmp_path / "b.csv"
    path.write_text(
        "\ufeffMy corrections\r\nFile;BScan;ALine;ILM;BM;CSI;\r\n\r\na.vol;0;3;10,5;80;;\r\n",
        "utf-8",
    )
    assert read_boundaries(path)["a.vol"][0, 3] == pytest.approx([10.5, 80, np.nan], nan_ok=True)
    path.write_text("file,bscan,aline,ilm,bm,csi\na,0,0,1,2,3\na,0,1,1,2,3x")
    with pytest.raises(InputError, match="line 3"):
        read_boundaries(path)


@pytest.mark.parametrize("name", ["a1", "a2", "b1", "b2"])
def test_real_scans_agree_with_the_instruments_own_lines(real, name):
    path = real / f"retina/spectralis/{name}.vol"
    images = open_images(path)
    distances = np.abs(
        find_boundaries(images[0], images.metadata.spacing_um)[:2] - HeVolReader(path).layers[:2, 0]
    )
    assert (np.nanmean(distances, axis=1) < (1.5, 2)).all()
