"""The exported applications in the real App SDK. scripts/test_deploy.sh sets that up."""

import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest

pytestmark = pytest.mark.skipif(not find_spec("holoscan"), reason="the App SDK is not installed")
DEPLOY = ("--format", "deploy", "--out")
ALONE = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}


def run(app, *arguments, status=0, **variables):
    """Returns the lines of errors, once it is sure that all else is a note."""
    command = [sys.executable, app, *arguments]
    done = subprocess.run(
        command, cwd=app.parent, env=ALONE | variables, capture_output=True, text=True, check=False
    )
    assert done.returncode == status, done.stderr
    assert "SECR" not in done.stdout + done.stderr
    lines = [line for line in done.stderr.splitlines() if not line.startswith("note: ")]
    assert "DEBUG" in arguments or all(line.startswith("error: ") for line in lines), done.stderr
    return lines


def files_in(folder):
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


def test_restoration_of_raw_and_packed_fringes_beside_a_damaged_file(
    cli, cheap, validate, tmp_path
):
    given, out, export = tmp_path / "in", tmp_path / "out", tmp_path / "an export"
    cli("export", "lowbit_restoration", "--scanner", cheap / "scanner.yaml", *DEPLOY, export)
    shutil.copytree(cheap, given / "beside")
    shutil.copy(cheap / "visit.npy", given / "bare.npy")
    cli("pack", cheap, "--out", given / "packed.octz")
    (given / "cut.octz").write_bytes((given / "packed.octz").read_bytes()[:-40000])

    [error] = run(export / "app", "-i", given, "-o", out, "--laterality", "R", status=1)
    assert "cut.octz is damaged" in error
    assert files_in(out) == [f"{n}/restored.dcm" for n in ("bare", "beside/visit", "packed")]
    assert list(export.glob("app/octmonai/signal/__pycache__/*.nbi"))  # it ran its own copy
    cli("restore", cheap, "--out", tmp_path / "expected.dcm")
    expected = pydicom.dcmread(tmp_path / "expected.dcm").pixel_array
    for path in out.rglob("*.dcm"):
        assert np.array_equal(pydicom.dcmread(path).pixel_array, expected)
        assert validate(path) == ["OphthalmicTomographyImage"]


def test_segmentation_as_the_packager_lays_it_out(
    cli, retina, label_maps, measured, validate, tmp_path
):
    cli("export", "csi_segmentation", *DEPLOY, tmp_path / "export")
    built = build_context(tmp_path / "export", tmp_path)
    assert json.loads((built / "map/pkg.json").read_text())["models"].keys() == {"segmenter"}
    assert "COPY ./app /opt/holoscan/app" in (built / "Dockerfile").read_text()
    check = ["install", "--dry-run", "--no-index", "-r", built / "pip/requirements.txt"]
    subprocess.run([sys.executable, "-m", "pip", *check], capture_output=True, check=True)

    (tmp_path / "in/study/series").mkdir(parents=True)
    shutil.copy(retina, tmp_path / "in/study/series/IM1")
    places = {
        "INPUT": tmp_path / "in",
        "OUTPUT": tmp_path / "out",
        "MODEL": built / "models",
        "CONFIG": built / "app.config",
    }
    variables = {f"HOLOSCAN_{name}_PATH": str(path) for name, path in places.items()}
    assert run(built / "app", "--log-level", "DEBUG", **variables)

    report, segmentation = sorted((tmp_path / "out/study/series/IM1").iterdir())
    cli("segment", retina, "--out", tmp_path / "files")
    labels = nibabel.load(tmp_path / "files/labels/eye.nii.gz").get_fdata().T
    assert labels.any() and np.array_equal(label_maps(segmentation, retina), labels)
    [row] = csv.DictReader((tmp_path / "files/thickness.csv").read_text().splitlines())
    assert measured(report)[0]["Mean choroidal thickness"] == (float(row["mean"]), "um")
    assert validate(segmentation, report) == ["Segmentation", "ComprehensiveSR"]


def build_context(export, folder):
    """What `monai-deploy package` hands to Docker. A stand-in keeps that, and builds nothing."""
    images = dict.fromkeys(("dgpu", "igpu", "cpu"), "base")
    own = {"wheel-version": "4.2.0", "debian-version": "4.2.0"}
    manifest = {"4.2.0": {"holoscan": own | {"base-images": images, "build-images": images}}}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    (folder / "bin").mkdir()
    (folder / "bin/docker").write_text(
        '#!/bin/sh\necho "$@" >"$TMPDIR/asked"\n'
        'cp -r "$TMPDIR"/holoscan_tmp* "$TMPDIR/built"\nexit 1\n'
    )
    (folder / "bin/docker").chmod(0o755)
    command = [Path(sys.executable).with_name("monai-deploy"), "package", "app"]
    command += ["--config", "app/app.yaml", "--models", "models", "--platform", "x86_64"]
    command += ["--tag", "octmonai:test", "--source", folder / "manifest.json"]
    command += ["--build-cache", folder / "cache"]
    variables = {"PATH": f"{folder / 'bin'}:{os.environ['PATH']}", "TMPDIR": str(folder)}
    done = subprocess.run(
        command, cwd=export, env=ALONE | variables, capture_output=True, text=True, check=False
    )
    assert (folder / "asked").is_file(), done.stderr
    assert "buildx" in (folder / "asked").read_text()
    return folder / "built"


def test_polarization_beside_a_file_that_is_cut_off(
    cli, tissue, synthesizer, dopu_classifier, measured, validate, tmp_path
):
    given, out, files = tmp_path / "in", tmp_path / "out", tmp_path / "site"
    cli("export", synthesizer, dopu_classifier, "--classify", "dopu", *DEPLOY, tmp_path / "export")
    given.mkdir()
    shutil.copy(tissue, given)
    image = pydicom.dcmread(tissue)
    image.SeriesInstanceUID = "1.2.3"
    image.save_as(given / "cut.dcm")
    os.truncate(given / "cut.dcm", tissue.stat().st_size - 1000)

    [error] = run(tmp_path / "export/app", "-i", given, "-o", out, status=1)
    assert "cut.dcm cannot be read" in error and [path.name for path in out.iterdir()] == ["site"]
    cli("synthesize", tissue, "--model", synthesizer, "--out", tmp_path)
    for name, most in (("dopu", 1), ("retardation", 90)):
        found = pydicom.dcmread(out / f"site/synthetic_{name}.dcm").pixel_array
        expected = np.load(files / f"synthetic_{name}.npy") / most
        assert found.any() and np.array_equal(found, (65535 * expected).round())
    table = tmp_path / "classes.csv"
    cli("classify", files / "synthetic_dopu.npy", "--model", dopu_classifier, "--out", table)
    assert [
        (group["Finding"], group["Probability of cancer"][0])
        for group in measured(out / "site/report.dcm")
    ] == [
        (r["class"], float(r["p_cancer"])) for r in csv.DictReader(table.read_text().splitlines())
    ]
    assert len(validate(*(out / "site").iterdir())) == 7


def test_a_run_that_is_stopped_fails_and_leaves_only_whole_results(cli, retina, tmp_path):
    cli("export", "csi_segmentation", *DEPLOY, tmp_path / "export")
    image, out = pydicom.dcmread(retina), tmp_path / "out"
    (tmp_path / "in").mkdir()
    for number in range(30):
        image.SeriesInstanceUID = f"1.2.{number}"
        image.save_as(tmp_path / f"in/{number}.dcm")
    command = [sys.executable, tmp_path / "export/app", "-i", tmp_path / "in", "-o", out]
    with subprocess.Popen(command, env=ALONE, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (out / "0").exists():
            time.sleep(0.02)
        process.send_signal(signal.SIGTERM)
        said = process.communicate()[1]
    assert process.returncode and "interrupted" in said and "Traceback" not in said
    done = sorted(path.name for path in out.iterdir())
    assert 0 < len(done) < 30
    assert files_in(out) == [f"{n}/{name}.dcm" for n in done for name in ("report", "segmentation")]
