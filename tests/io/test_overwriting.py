"""A command replaces only its own kind of result, unless it is given --overwrite."""

import os
import subprocess
import sys

import numpy as np
import pytest

from octmonai.errors import InputError
from octmonai.io.atomic import atomic
from octmonai.io.overwriting import IMAGE, made_from


@pytest.fixture
def lab(tmp_path, codes, scanner, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s").mkdir()
    (tmp_path / "s/scanner.yaml").write_text(scanner.to_yaml())
    for name, first in (("a", 0), ("b", 2)):
        np.save(f"s/{name}.npy", codes[first : first + 2])
    return tmp_path


@pytest.mark.parametrize("out", ["r.npy", "r.png", "r.nii", "r.dcm", "r.tif"])
def test_a_result_can_be_made_again(lab, cli, out):
    for name in "ab":
        cli("reconstruct", f"s/{name}.npy", "--out", out)
    assert not (lab / ".octmonai-partial").exists()


def test_a_shell_pattern_after_out_destroys_no_recording(lab, cli, refused, codes):
    assert "--overwrite" in refused("reconstruct", "--out", "s/a.npy", "s/b.npy")
    assert np.array_equal(np.load("s/a.npy"), codes[:2])
    cli("reconstruct", "--overwrite", "--out", "s/a.npy", "s/b.npy")
    assert np.load("s/a.npy").dtype == np.float32
    assert "also an input" in refused("reconstruct", "--overwrite", "--out", "s/b.npy", "s/b.npy")


def test_a_file_saved_over_a_result_is_the_users(lab, cli, refused, codes):
    cli("reconstruct", "s/a.npy", "--out", "r.npy")
    np.save("r.npy", codes)
    assert "changed" in refused("reconstruct", "s/a.npy", "--out", "r.npy")


def test_pack_keeps_another_recording_and_a_lossless_archive(lab, cli, refused):
    cli("pack", "s/a.npy", "--rate", 3, "--out", "a.octz")
    cli("pack", "s/a.npy", "--out", "a.octz")
    cli("pack", "s/a.npy", "--out", "a.octz")
    assert "another input" in refused("pack", "s/b.npy", "--out", "a.octz")
    assert "holds more" in refused("pack", "s/a.npy", "--rate", 3, "--out", "a.octz")


def test_unpack_replaces_no_values_with_fewer_or_lossy_ones(lab, cli, refused, codes):
    cli("pack", "s/a.npy", "--out", "whole.octz")
    cli("pack", "s/a.npy", "--rate", 3, "--out", "lossy.octz")
    cli("unpack", "whole.octz", "--bscans", 0, 1, "--out", "u.npy")
    cli("unpack", "whole.octz", "--out", "u.npy")
    refused("unpack", "whole.octz", "--bscans", 0, 1, "--out", "u.npy")
    refused("unpack", "lossy.octz", "--out", "u.npy")
    assert np.array_equal(np.load("u.npy"), codes[:2])


def test_joined_archives_are_refused_where_they_join(lab, cli, refused):
    for name in "ab":
        cli("pack", f"s/{name}.npy", "--out", f"{name}.octz")
    first, second = ((lab / f"{name}.octz").read_bytes() for name in "ab")
    (lab / "both.octz").write_bytes(first + second)
    assert f"joined at byte {len(first):,}" in refused("unpack", "both.octz", "--out", "u.npy")


def test_side_files_and_pipes_are_kept(lab, refused):
    (lab / "x.png").write_bytes(b"a photograph")
    assert "x.png" in refused("calibrate", "s/a.npy", "--out", "x.yaml")
    assert not (lab / "x.yaml").exists()
    os.mkfifo("pipe.yaml")
    assert "pipe" in refused("calibrate", "s/a.npy", "--out", "pipe.yaml", "--overwrite")
    assert (lab / "pipe.yaml").is_fifo()


def test_of_two_batches_at_once_the_second_to_finish_is_refused(tmp_path):
    with pytest.raises(InputError, match="another input"), made_from("one"):  # noqa: SIM117
        with atomic(tmp_path / "a.nii", IMAGE) as slow:
            slow.write_text("one")
            with made_from("two"), atomic(tmp_path / "a.nii", IMAGE) as quick:
                quick.write_text("two")
    assert (tmp_path / "a.nii").read_text() == "two"


def test_a_killed_runs_partial_file_is_removed_by_the_next(tmp_path):
    killed = (
        "import os, pathlib; from octmonai.io.atomic import atomic\n"
        "with atomic(pathlib.Path('a')) as path: path.write_text('half'); os._exit(9)"
    )
    subprocess.run([sys.executable, "-c", killed], cwd=tmp_path, check=False)
    assert list(tmp_path.rglob("a"))
    with atomic(tmp_path / "b") as path:
        path.touch()
    assert list(tmp_path.iterdir()) == [tmp_path / "b"]


def test_a_batch_mirrors_folders_of_any_depth(lab, cli, codes):
    (lab / "s/p/q").mkdir(parents=True)
    np.save("s/p/q/c.npy", codes[:2])
    for _ in range(2):  # the results of the first are no inputs of the second
        cli("pack", "s", "--scanner", "s/scanner.yaml", "--out", "s/res_v1.2/")
    found = sorted(path.as_posix() for path in (lab / "s").rglob("*.octz") if "/." not in str(path))
    assert found == [f"{lab}/s/res_v1.2/{name}.octz" for name in ("a", "b", "p/q/c")]
    assert "1 in s/p/q" in cli("reconstruct", "s", "--out", "all.nii").err


def test_a_batch_whose_bit_depths_would_differ_asks_for_one(lab, refused, codes, scanner):
    (lab / "s/scanner.yaml").write_text(scanner.without("bit_depth").to_yaml())
    np.save("s/b.npy", codes[:2] // 2)
    assert "Set bit_depth" in refused("reconstruct", "s", "--out", "r")


def test_a_batch_of_single_bscans_turns_the_backward_ones(lab, cli, codes, scanner):
    (lab / "z").mkdir()
    (lab / "z/scanner.yaml").write_text(scanner.replace(bidirectional=True).to_yaml())
    for number in range(3):
        np.save(f"z/b{number + 9}.npy", codes[0, :: (-1) ** number])
    cli("reconstruct", "z", "--out", "r", "--format", "npy")
    assert np.array_equal(np.load("r/b9.npy"), np.load("r/b10.npy"))
    assert np.array_equal(np.load("r/b9.npy"), np.load("r/b11.npy"))
