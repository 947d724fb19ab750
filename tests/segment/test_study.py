import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from octmonai import InputError, reconstruct
from octmonai.bundle import run_bundle
from octmonai.io.images.file import ImageFile
from octmonai.io.metadata import ImageMetadata
from octmonai.io.recordings import Images
from octmonai.io.recordings.images import open_images
from octmonai.locations import SEGMENTATION, config_files
from octmonai.segment.files import drawn_for
from octmonai.segment.measures import measure
from octmonai.segment.model import Layers, SegmenterModel

SPACING = (50, 4, 20)


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def phantom(thickness_um, laterality="R", bscans=131, slope=0.0):
    """`thickness_um(x, y)` is in mm toward the patient's left and head. A third of it is lumen."""
    x, y = np.meshgrid((np.arange(331) - 165) * 0.02, (np.arange(bscans) - bscans // 2) * 0.05)
    bm = 80 + slope * 250 * x
    rows = np.stack([bm - 60, bm, bm + thickness_um(x, y) / 4], axis=1)
    picture = np.float32(np.where(np.arange(331) % 9 < 3, 0.2, 0.7) + np.zeros((256, 1)))
    metadata = ImageMetadata(spacing_um=SPACING, laterality=laterality)
    file = ImageFile(Path("phantom"), "NumPy", (bscans, 256, 331), lambda _: picture, metadata)
    return Layers(Images([file]), rows, SPACING, None, (bscans // 2, 165))


@pytest.mark.parametrize(("eye", "toward_the_nose"), [("R", 1), ("L", -1)])
def test_a_tilted_slab_has_its_closed_forms(eye, toward_the_nose):
    found = measure(phantom(lambda x, y: 300 + 20 * x + 10 * y, eye))
    expected = {}
    for ring, (a, b) in {"inner": (0.5, 1.5), "outer": (1.5, 3)}.items():
        centroid = 2 / 3 * (b**3 - a**3) / (b**2 - a**2) * np.sin(np.pi / 4) / (np.pi / 4)
        slopes = {
            "nasal": 20 * toward_the_nose,
            "temporal": -20 * toward_the_nose,
            "superior": 10,
            "inferior": -10,
        }
        expected |= {f"{ring}_{side}": 300 + slope * centroid for side, slope in slopes.items()}
    assert found.etdrs == pytest.approx(expected | {"central": 300}, abs=0.5)
    assert (found.window_mean, found.area) == pytest.approx((300, 0.9), rel=1e-3)
    assert found.cvi == pytest.approx(1 / 3, abs=0.01)


def test_a_subfield_that_is_not_covered_is_empty():
    found = measure(phantom(lambda x, y: 300 + 0 * x, bscans=71)).etdrs
    assert np.isnan(found["outer_superior"]) and found["inner_superior"] == pytest.approx(300)


def test_perpendicular_thickness_allows_for_the_slope():
    layers = phantom(lambda x, y: 200 + 0 * x, bscans=1, slope=0.3)
    assert measure(layers, perpendicular=True).choroid.subfoveal == pytest.approx(
        200 / np.hypot(1, 0.3), abs=0.5
    )


def test_a_jumping_csi_is_flagged_and_not_measured():
    layers = phantom(lambda x, y: 200 + 220 * (x > 1), bscans=1)
    found = measure(layers._replace(doubt=np.ones((1, 331))))
    assert found.flags == ["csi_jumps"] and np.isnan(found.choroid.mean)


def test_own_labels_train_and_score_a_segmenter(cli, labelled, tmp_path):
    given = [labelled / "images", "--truth", labelled / "labels", "--pixel-um", 4, 12]
    cli("train", "segmentation", *given, "--minutes", 0.02, "--out", tmp_path / "run")
    cli("evaluate", "segmentation", *given, "--model", tmp_path / "run", "--out", tmp_path / "out")
    assert float(table(tmp_path / "out/metrics.csv")[0]["dice"]) > 0.6
    cli("segment", labelled / "images/s0", "--model", tmp_path / "run", "--out", tmp_path / "s")
    assert len(table(tmp_path / "s/boundaries.csv")) == 256


def test_an_edited_table_is_measured_again_at_the_given_fovea(cli, labelled, tmp_path):
    lines = [
        "file,bscan,aline,ilm,bm,csi",
        *(f"a.png,0,{n},50,100,{150 + n / 4}" for n in range(256)),
    ]
    (tmp_path / "edited.csv").write_text("\n".join(lines))
    given = [
        "--boundaries",
        tmp_path / "edited.csv",
        "--fovea",
        128,
        "--pixel-um",
        4,
        12,
        "--window-um",
        1000,
    ]
    cli("segment", labelled / "images/s0/a.png", *given, "--out", tmp_path / "out")
    (row,) = table(tmp_path / "out/thickness.csv")
    assert (row["subfoveal"], row["area"], row["fovea_aline"]) == ("328.0", "0.3280", "128")


def test_correcting_one_bscan_keeps_the_others_doubt(codes, scanner, tmp_path):
    np.save(tmp_path / "a.npy", reconstruct(codes[:2], scanner))
    lines = ["file,bscan,aline,ilm,bm,csi", *(f"a.npy,0,{n},50,100,150" for n in range(96))]
    (tmp_path / "edited.csv").write_text("\n".join(lines))
    drawn = drawn_for(tmp_path / "edited.csv", tmp_path / "a.npy", tmp_path / "out")
    layers = SegmenterModel.load(None).infer(open_images(tmp_path / "a.npy"), drawn=drawn).details
    assert (layers.rows[0, 2] == 150).all() and np.isnan(layers.doubt[0]).all()
    assert np.nanmean(layers.doubt[1]) > 0


def test_drawn_bscans_are_measured_where_the_segmenter_finds_no_retina(cli, tmp_path):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).random((2, 200, 96)))
    lines = ["file,bscan,aline,ilm,bm,csi", *(f"a.npy,0,{n},50,100,150" for n in range(96))]
    (tmp_path / "drawn.csv").write_text("\n".join(lines))
    given = ["--boundaries", tmp_path / "drawn.csv", "--out", tmp_path / "out"]
    cli("segment", tmp_path / "a.npy", *given)
    assert table(tmp_path / "out/thickness.csv")[0]["mean"] == "50.0"


def test_a_run_on_labels_that_were_since_corrected_is_not_resumed(labelled, tmp_path):
    labels = shutil.copytree(labelled / "labels", tmp_path / "labels")

    def train():
        run_bundle(
            config_files(SEGMENTATION, "train"),
            dataset_dir=labelled / "images",
            truth=labels,
            output_dir=tmp_path / "run",
            epochs=1,
            epoch_length=1,
            **{"network_def::retina": [8, 8], "network_def::choroid": [8, 8]},
        )

    train()
    train()
    drawn = np.asarray(Image.open(labels / "s0/a.png"))
    Image.fromarray(np.roll(drawn, 1, axis=0)).save(labels / "s0/a.png")
    with pytest.raises(InputError, match="differs in data"):
        train()
