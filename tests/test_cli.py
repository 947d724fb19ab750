import os
import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
from PIL import Image

from octmonai import reconstruct
from octmonai.tracking import connect, tracking_uri


@pytest.fixture
def raw(tmp_path, codes, scanner):
    """A folder of headerless B-scans whose names sort wrongly as text."""
    folder = tmp_path / "scan #1 @home"
    folder.mkdir()
    (folder / "scanner.yaml").write_text(scanner.replace(dtype="uint16", alines=96).to_yaml())
    (folder / "._b1.RAW").write_text("left by macOS")
    for number, bscan in enumerate(codes, 1):
        bscan.tofile(folder / f"b{number}.RAW")
    return folder


def test_a_folder_is_read_in_natural_order(cli, raw, codes, scanner, tmp_path):
    cli("reconstruct", raw, "--bits", 6, "--out", tmp_path / "a.npy")
    assert np.array_equal(np.load(tmp_path / "a.npy"), reconstruct(codes, scanner, 6))


def test_only_samples_is_needed_and_what_is_estimated_is_said(cli, eye, tmp_path):
    (tmp_path / "s.yaml").write_text("samples: 1024")
    said = cli(
        "restore", eye, "--scanner", tmp_path / "s.yaml", "--bits", 5, "--out", tmp_path / "a.png"
    ).err
    assert all(f"{key} is not set" in said for key in ("bit_depth", "noise_db", "display_db"))
    picture = np.asarray(Image.open(tmp_path / "a_0005.png"))
    assert picture.shape == (512, 96) and picture.max() > 200 and np.median(picture) < 100


def test_texture_is_marked_as_synthetic(cli, eye, tmp_path):
    cli("restore", eye, "--bits", 5, "--texture", "--out", tmp_path / "a.nii")
    assert "SYNTHETIC texture" in str(nibabel.load(tmp_path / "a.nii").header["descrip"])


@pytest.mark.parametrize(
    "command", [["reconstruct"], ["restore"], ["train", "restoration"], ["evaluate", "restoration"]]
)
def test_bad_input_is_named_before_any_work(refused, raw, eye, codes, tmp_path, command):
    out = ["--out", tmp_path / "out" / "a.npy"]
    (tmp_path / "s.yaml").write_text("samples: 2048\nbit_depth: 12")
    assert "Correct samples" in refused(*command, eye, "--scanner", tmp_path / "s.yaml", *out)
    (codes[9] * 4).tofile(raw / "b10.RAW")
    assert "b10.RAW: it holds values" in refused(*command, raw, *out)
    (raw / "b10.RAW").write_bytes(codes[9].tobytes()[:-100])
    assert "b10.RAW has 196,508 bytes" in refused(*command, raw, *out)
    (raw / "cut.npy").write_bytes((eye / "fringes.npy").read_bytes()[:-100])
    assert "cut off" in refused(*command, raw / "cut.npy", *out)
    assert "does not exist" in refused(*command, tmp_path / "nothing", *out)
    assert not (tmp_path / "out").exists()


def test_an_input_is_never_written_over(refused, tmp_path, codes, eye):
    np.save(tmp_path / "a.npy", codes)
    (tmp_path / "link.npy").symlink_to(tmp_path / "a.npy")
    given = [tmp_path / "link.npy", "--scanner", eye / "scanner.yaml"]
    assert "also an input" in refused("reconstruct", *given, "--out", tmp_path / "a.npy")
    assert "also an input" in refused(
        "restore", *given, "--uncertainty", tmp_path / "a.npy", "--out", tmp_path / "b.npy"
    )
    assert np.array_equal(np.load(tmp_path / "a.npy"), codes) and not (tmp_path / "b.npy").exists()


def test_a_pickle_is_not_opened(refused, tmp_path, eye):
    np.save(tmp_path / "a.npy", np.array([{}] * 1024))
    assert "a.npy cannot be read" in refused(
        "reconstruct",
        tmp_path / "a.npy",
        "--scanner",
        eye / "scanner.yaml",
        "--out",
        tmp_path / "b.npy",
    )


def test_recorded_backgrounds_keep_a_real_mirror(cli, real, tmp_path):
    folder = real / "fringes/mirrors"
    assert "erases" in cli("reconstruct", folder / "Inf_0000.raw", "--out", tmp_path / "a.npy").err
    arms = [folder / "Ref_0000.raw", folder / "MovArm_0000.raw"]
    cli("reconstruct", folder / "Inf_0000.raw", "--background", *arms, "--out", tmp_path / "b.npy")
    assert (
        np.load(tmp_path / "b.npy")[0, 122].mean() > np.load(tmp_path / "a.npy")[0, 122].mean() + 10
    )


def test_reconstructing_loads_neither_torch_nor_mlflow(eye, tmp_path):
    script = (
        "import sys; from octmonai.cli import main; assert main(sys.argv[1:]) == 0\n"
        "assert not {'torch', 'monai', 'mlflow'} & set(sys.modules)"
    )
    subprocess.run(
        [sys.executable, "-c", script, "reconstruct", eye, "--out", tmp_path / "a.nii"], check=True
    )


def test_odd_folder_names_reach_the_bundle_unchanged(cli, raw, tmp_path):
    cli("train", "restoration", raw, "--minutes", 0.005, "--bits", 5, "--out", tmp_path / "$run #2")
    assert (tmp_path / "$run #2/models/model.json").exists()


def test_the_demo_does_the_whole_job(cli, tmp_path):
    assert "restorer" in cli("demo", "--out", tmp_path).out
    assert {"report.html", "metrics.csv", "restored.nii", "denoised.nii", "demo.jpg"} <= {
        path.name for path in tmp_path.iterdir()
    }


def test_the_mlflow_project_records_one_finished_run(eye, tmp_path):
    project = Path(__file__).parents[1] / "mlflow"
    options = ["-e", "evaluate", "--env-manager", "local", "--experiment-name", "project"]
    given = [
        "-P",
        f"data={eye}",
        "-P",
        f"scanner={eye}/scanner.yaml",
        "-P",
        f"out={tmp_path}",
        "-P",
        "bits=4",
    ]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"MLFLOW_TRACKING_URI": tracking_uri(), "PATH": path}
    subprocess.run(
        ["mlflow", "run", project, *options, *given], env=environment, cwd=tmp_path, check=True
    )
    client = connect()
    (run,) = client.search_runs([client.get_experiment_by_name("project").experiment_id])
    assert run.info.status == "FINISHED" and run.data.metrics["restorer/psnr"] > 15


def test_a_profiles_table_is_an_input_and_no_recording(cli, refused, codes, tmp_path):
    np.save(tmp_path / "scan.npy", codes[:2])
    np.save(tmp_path / "ref.npy", codes[0].mean(axis=0))
    (tmp_path / "scanner.yaml").write_text("samples: 1024\nbit_depth: 12\nreference: ref.npy")
    assert "also an input" in refused("reconstruct", tmp_path, "--out", tmp_path / "ref.npy")
    cli("reconstruct", tmp_path, "--out", tmp_path / "out/a.npy")
    assert len(np.load(tmp_path / "out/a.npy")) == 2


def test_numbered_backgrounds_are_averaged_and_too_large_a_sum_is_refused(
    cli, refused, eye, codes, scanner, tmp_path
):
    for name, bscan in (("dark1", 0), ("dark2", 1), ("other", 2)):
        np.save(tmp_path / f"{name}.npy", codes[bscan])
    darks, out = sorted(tmp_path.glob("dark*")), ["--out", tmp_path / "a.npy"]
    cli("reconstruct", eye, "--background", *darks, *out)
    expected = reconstruct(codes, scanner.replace(reference=codes[:2].mean(axis=(0, 1))))
    assert np.median(np.abs(np.load(tmp_path / "a.npy") - expected)) < 1e-3
    assert "add up to far more" in refused(
        "reconstruct", eye, "--background", *darks, tmp_path / "other.npy", *out
    )


def test_frames_of_a_longer_volume_are_not_mixed_in(cli, refused, raw, tmp_path):
    cli("reconstruct", raw, "--out", tmp_path / "a.png")
    assert "a_0002.png" in refused(
        "reconstruct", raw / "b1.RAW", raw / "b2.RAW", "--out", tmp_path / "a.png"
    )
