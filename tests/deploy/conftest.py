import shutil
import subprocess

import numpy as np
import pydicom
import pytest

from octmonai import truncate
from octmonai.cli import main
from octmonai.io.profiles import save_scanner


def run(*arguments):
    assert main([str(argument) for argument in arguments]) == 0


def admitted(path):
    """As an archive would have the file: of a patient, in Latin-1."""
    image = pydicom.dcmread(path)
    image.SpecificCharacterSet = "ISO_IR 100"
    image.PatientName, image.PatientID, image.PatientSex = "SECRÉT^Zoë", "SECRET7", "F"
    image.PatientBirthDate, image.StudyDate, image.StudyTime = "19610203", "20240105", "101500"
    image.StudyID, image.AccessionNumber = "S1", "A17"
    image.save_as(path)
    return path


@pytest.fixture(scope="session")
def cheap(codes, scanner, tmp_path_factory):
    """A folder with three B-scans from a 6-bit converter, and their profile."""
    folder = tmp_path_factory.mktemp("cheap")
    np.save(folder / "visit.npy", truncate(codes[4:7], 12, 6))
    save_scanner(scanner.at_bits(6), folder / "scanner.yaml")
    return folder


@pytest.fixture(scope="session")
def retina(eye, tmp_path_factory):
    path = tmp_path_factory.mktemp("retina") / "eye.dcm"
    run("reconstruct", eye, "--laterality", "L", "--out", path)
    return admitted(path)


@pytest.fixture(scope="session")
def tissue(cohort, tmp_path_factory):
    path = tmp_path_factory.mktemp("tissue") / "site.dcm"
    run("convert", cohort / "cancer/subject000/intensity.npy", "--laterality", "R", "--out", path)
    return admitted(path)


@pytest.fixture(scope="session")
def dopu_classifier(cohort, synthesizer, resnet_weights, tmp_path_factory):
    """Trained as docs/deploy.md says: on what `synthesize` writes."""
    folder, lines = tmp_path_factory.mktemp("dopu"), ["subject,label,image"]
    run("synthesize", *cohort.glob("*/*/intensity.npy"), "--model", synthesizer, "--out", folder)
    for site in cohort.glob("*/subject*"):
        lines += [f"{site.name},{site.parent.name},{site.name}/intensity_npy/synthetic_dopu.npy"]
    (folder / "cases.csv").write_text("\n".join(lines))
    weights, out = ("--weights", resnet_weights), ("--out", folder / "model")
    run("train", "classification", folder / "cases.csv", *weights, *out)
    return folder / "model"


@pytest.fixture(scope="session")
def validate():
    """Checks files with dciodvfy, and returns the kind of object that it took each for."""

    def check(*paths):
        if not shutil.which("dciodvfy"):
            pytest.skip("dicom3tools is not installed")
        kinds = []
        for path in paths:
            said = subprocess.run(["dciodvfy", path], capture_output=True, check=False).stderr
            lines = said.decode(errors="replace").splitlines()
            kinds += [line for line in lines if line.isalpha()]
            # It rejects the concatenation attributes that the standard requires of tomography.
            excused = "Concatenation" if kinds[-1] == "OphthalmicTomographyImage" else "\0"
            assert [line for line in lines if "Error" in line and excused not in line] == [], path
        return kinds

    return check


@pytest.fixture(scope="session")
def measured():
    """A report's groups, each as its numbers (value, unit) and its codes, by name."""

    def read(path):
        items = {item.ConceptNameCodeSequence[0].CodeMeaning: item for item in
                 pydicom.dcmread(path).ContentSequence}  # fmt: skip
        groups = []
        for group in items["Imaging Measurements"].ContentSequence:
            groups.append({})
            for item in group.ContentSequence:
                name = item.ConceptNameCodeSequence[0].CodeMeaning
                for number in item.get("MeasuredValueSequence", []):
                    unit = number.MeasurementUnitsCodeSequence[0].CodeValue
                    groups[-1][name] = float(number.NumericValue), unit
                for concept in item.get("ConceptCodeSequence", []):
                    groups[-1][name] = concept.CodeMeaning
        return groups

    return read


@pytest.fixture(scope="session")
def label_maps():
    """A segmentation as highdicom reads it, (bscan, depth, aline) in the order of its sources."""

    def read(path, *sources):
        import highdicom

        segmentation, maps = highdicom.seg.segread(path), []
        for source in map(pydicom.dcmread, sources):
            frames = list(range(1, source.NumberOfFrames + 1))
            maps += list(
                segmentation.get_pixels_by_source_frame(
                    source.SOPInstanceUID, frames, combine_segments=True
                )
            )
        return np.array(maps)

    return read
