import csv
import json

import numpy as np
import pydicom
import pytest
from PIL import Image

from octmonai import InputError, load_model
from octmonai.deploy.synthesis_dicom import save_synthetic
from octmonai.io.recordings.images import open_intensity


def synthesize(source, out, *models, classified=None):
    save_synthetic(open_intensity([source]), out, list(map(load_model, models)), classified)
    return {path.stem: pydicom.dcmread(path) for path in sorted(out.glob("*.dcm"))}


@pytest.mark.parametrize(
    ("classified", "written"),
    [("dopu", "synthetic_dopu.npy"), ("retardation_overlay", "overlays/synthetic_retardation_*")],
)
def test_pixels_and_classes_are_the_command_lines(
    cli, cohort, synthesizer, classifier, measured, validate, tmp_path, classified, written
):
    source, files = cohort / "cancer/subject000/intensity.npy", tmp_path / "intensity"
    found = synthesize(source, tmp_path / "dicom", synthesizer, classifier, classified=classified)
    cli("synthesize", source, "--model", synthesizer, "--out", tmp_path)
    for name, white in (("dopu", 1), ("retardation", 90), ("dopu_uncertainty", 1)):
        expected = np.load(files / f"synthetic_{name}.npy") / white
        assert expected.any()
        assert np.abs(found[f"synthetic_{name}"].pixel_array / 65535 - expected).max() < 1e-5
    overlay = np.asarray(Image.open(files / "overlays/synthetic_dopu_0001.png"))
    assert np.array_equal(found["synthetic_dopu_overlay"].pixel_array[1], overlay)

    table = tmp_path / "classes.csv"
    cli("classify", *sorted(files.glob(written)), "--model", classifier, "--out", table)
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert [
        (group["Finding"], group["Probability of down"][0])
        for group in measured(tmp_path / "dicom/report.dcm")
    ] == [(row["class"], float(row["p_down"])) for row in rows]
    assert len({image.StudyInstanceUID for image in found.values()}) == 1
    validate(*(tmp_path / "dicom").glob("*.dcm"))


def test_results_are_marked_keep_their_patient_and_refer_to_their_source(
    tissue, synthesizer, classifier, validate, tmp_path
):
    found = synthesize(tissue, tmp_path, synthesizer, classifier, classified="dopu")
    source = pydicom.dcmread(tissue)
    for result in found.values():
        assert "SYNTHETIC" in result.SeriesDescription and result.PatientName == "SECRÉT^Zoë"
        assert result.StudyInstanceUID == source.StudyInstanceUID
        referred = {e.value for e in result.iterall() if e.keyword == "ReferencedSOPInstanceUID"}
        assert source.SOPInstanceUID in referred
    assert "simulated tissue" in found["report"].ContentSequence[-1].TextValue
    with pytest.raises(InputError, match="holds synthetic contrast"):
        open_intensity([tmp_path / "synthetic_dopu.dcm"])
    assert set(validate(*tmp_path.glob("*.dcm"))) == {
        "OphthalmicTomographyImage",
        "MultiframeTrueColorSCImage",
        "ComprehensiveSR",
    }


def test_a_model_of_decibels_takes_our_own_dicom_but_no_other(
    cohort, tissue, synthesizer, tmp_path
):
    exact = synthesize(cohort / "cancer/subject000/intensity.npy", tmp_path / "a", synthesizer)
    found = synthesize(tissue, tmp_path / "b", synthesizer)
    assert "report" not in found
    dopu = [each["synthetic_dopu"].pixel_array / 65535 for each in (exact, found)]
    assert np.abs(dopu[0] - dopu[1]).mean() < 0.01

    image = pydicom.dcmread(tissue)
    image.PixelData = (np.maximum(image.pixel_array, 20000) - 20000).tobytes()
    image.save_as(tmp_path / "dark.dcm")
    with pytest.raises(InputError, match="shows its noise as black"):
        synthesize(tmp_path / "dark.dcm", tmp_path / "c", synthesizer)
    del image.ImageComments
    image.save_as(tmp_path / "vendor.dcm")
    with pytest.raises(InputError, match=r"holds pictures, but .* was trained on decibels"):
        synthesize(tmp_path / "vendor.dcm", tmp_path / "c", synthesizer)


def test_a_model_of_pictures_takes_dicom_as_it_is(cli, tissue, synthesizer, validate, tmp_path):
    cli("export", synthesizer, "--format", "mlflow", "--out", tmp_path / "model")
    card = tmp_path / "model/models/model.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | {"intensity": {"scale": "display"}}))
    image = pydicom.dcmread(tissue)
    image.PixelData, image.NumberOfFrames = image.pixel_array[0].tobytes(), 1
    del image.PerFrameFunctionalGroupsSequence[1]
    image.save_as(tmp_path / "one.dcm")
    found = synthesize(tmp_path / "one.dcm", tmp_path / "dicom", tmp_path / "model")
    cli("synthesize", tmp_path / "one.dcm", "--model", tmp_path / "model", "--out", tmp_path)
    expected = np.load(tmp_path / "one/synthetic_dopu.npy")[0]
    assert np.abs(found["synthetic_dopu"].pixel_array / 65535 - expected).max() < 1e-5
    validate(*(tmp_path / "dicom").glob("*.dcm"))
