"""`evaluate segmentation --truth` scores an eye against its own table alone."""

import csv
import shutil

import pytest

from octmonai.simulate.volumes import simulate_eye


@pytest.fixture(scope="module")
def eyes(tmp_path_factory):
    """Two eyes of the same size, whose files have the same names."""
    folder = tmp_path_factory.mktemp("eyes")
    for seed, name in enumerate(("first", "second")):
        simulate_eye(folder / name, bscans=2, alines=96, seed=seed)
    return folder


def command(data, folder, rows):
    with (folder / "truth.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(file, list(rows[0]))
        table.writeheader()
        table.writerows(rows)
    options = ["--truth", folder / "truth.csv", "--bits", 8, "--part", "all"]
    return ["evaluate", "segmentation", data, *options, "--out", folder / "out"]


def rows_of(eye, **changed):
    text = (eye / "boundaries.csv").read_text()
    return [row | changed for row in csv.DictReader(text.splitlines())]


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({}, "another eye"),
        ({"file": "second.nii"}, "another eye"),
        ({"file": "second.nii", "ilm": "", "bm": ""}, "no ILM or BM shows"),
    ],
)
def test_another_eyes_table_is_refused(refused, eyes, tmp_path, changed, cause):
    assert cause in refused(*command(eyes / "first", tmp_path, rows_of(eyes / "second", **changed)))
    assert not (tmp_path / "out").exists()


def test_a_longer_recordings_table_is_refused(refused, eyes, tmp_path):
    rows = rows_of(eyes / "first")
    rows.append(rows[0] | {"bscan": 2})
    assert "beyond the recording's 2" in refused(*command(eyes / "first", tmp_path, rows))


def test_the_table_of_an_eyes_reconstruction_is_used_with_a_note(cli, eyes, tmp_path):
    said = cli(*command(eyes / "first", tmp_path, rows_of(eyes / "first", file="image.nii")))
    assert "names another file" in said.err


def test_names_that_differ_after_a_dot_are_different_eyes(cli, refused, eyes, tmp_path):
    data = shutil.copytree(eyes / "first", tmp_path / "data")
    (data / "fringes.npy").rename(data / "\u00e9.od.npy")
    shutil.copy(eyes / "second/fringes.npy", data / "\u00e9.os.npy")

    def table(first, second):
        return rows_of(eyes / "first", file=first) + rows_of(eyes / "second", file=second)

    right, left = "E\u0301.OD.nii.gz", "E\u0301.OS.nii.gz"
    assert "another eye" in refused(*command(data, tmp_path, table(left, right)))
    cli(*command(data, tmp_path, table(right, left)))
    scores = csv.DictReader((tmp_path / "out/metrics.csv").read_text().splitlines())
    assert float(next(scores)["csi_error_where_found"]) < 25
