import numpy as np
import pytest

from octmonai import reconstruct


@pytest.fixture
def folder(tmp_path, codes, scanner):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/scanner.yaml").write_text(scanner.to_yaml())
    for name, alines in (("a", 96), ("b", 50), ("c", 20)):
        np.save(tmp_path / f"in/{name}.npy", codes[:2, :alines])
    return tmp_path / "in"


def test_a_bad_file_stops_nothing_and_a_rerun_does_only_what_is_left(
    cli, folder, codes, scanner, tmp_path
):
    command, good = (
        ["reconstruct", folder, "--format", "npy", "--out", tmp_path / "out"],
        (folder / "b.npy").read_bytes(),
    )
    (folder / "b.npy").write_bytes(good[:999])
    said = cli(*command, status=1)
    assert "b.npy cannot be read" in said.err and "2 done, 0 already done, 1 failed" in said.out
    assert np.array_equal(np.load(tmp_path / "out/c.npy"), reconstruct(codes[:2, :20], scanner))
    (folder / "b.npy").write_bytes(good)
    assert "1 done, 2 already done" in cli(*command).out
    (tmp_path / "out/a.npy").unlink()
    assert "1 done, 2 already done" in cli(*command).out
    assert "3 done" in cli(*command, "--bits", 5).out
    (folder / "scanner.yaml").write_text(scanner.replace(window="none").to_yaml())
    assert "3 done" in cli(*command, "--bits", 5).out


def test_a_batch_replaces_neither_an_input_nor_another_inputs_result(
    cli, refused, folder, codes, tmp_path
):
    assert "holds inputs" in refused("reconstruct", folder, "--format", "png", "--out", folder)
    cli("reconstruct", folder, "--format", "png", "--out", tmp_path / "out")
    before = (tmp_path / "out/a_0000.png").read_bytes()
    np.save(tmp_path / "a.npy", codes[5:7])
    given = [tmp_path / "a.npy", "--scanner", folder / "scanner.yaml", "--format", "png"]
    assert "another input" in cli("reconstruct", *given, "--out", tmp_path / "out", status=1).err
    assert (tmp_path / "out/a_0000.png").read_bytes() == before


def test_a_changed_table_makes_a_batch_run_again(cli, folder, tmp_path):
    (folder / "scanner.yaml").write_text("samples: 1024\nbit_depth: 12\nphase: p.txt")
    for phase in (0, 1):
        np.savetxt(folder / "p.txt", phase * np.linspace(-3, 3, 1024) ** 2)
        assert "3 done" in cli("reconstruct", folder, "--out", tmp_path / "out").out


def test_inputs_of_one_name_get_different_outputs(cli, folder, codes, tmp_path):
    np.savez(folder / "a.npz", codes[:1])
    cli("restore", folder, "--bits", 5, "--uncertainty", "sd", "--out", tmp_path / "out")
    names = {"a_npy.nii", "a_npz.nii", "b.nii", "c.nii"}
    assert {path.name for path in (tmp_path / "out").glob("*.nii")} == names | {
        f"sd_{name}" for name in names
    }
