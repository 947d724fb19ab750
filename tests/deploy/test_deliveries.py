import shutil
from pathlib import Path

import numpy as np
import pydicom
import pytest

from octmonai import InputError, pack
from octmonai.deploy.deliveries import (
    Delivery,
    delivered_fringes,
    delivered_images,
    open_delivered,
    results_of,
)


def test_series_are_found_at_any_depth_among_other_dicom(retina, tmp_path):
    image = pydicom.dcmread(retina, stop_before_pixels=True)

    def save(name, **changes):
        for key, value in changes.items():
            setattr(image, key, value)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        image.save_as(tmp_path / name)

    save("study/a/IM1", NumberOfFrames=1)
    save("study/a/IM2")
    save("other/study/a/IM1", SeriesInstanceUID="1.2")
    save(".hidden/a.dcm", SeriesInstanceUID="1.3")
    save("study/photo.dcm", Modality="OP", SOPClassUID="1.2.840.10008.5.1.4.1.1.77.1.5.1")
    (tmp_path / "study/cut.dcm").write_bytes(retina.read_bytes()[:200])
    (tmp_path / "study/notes.txt").write_text("no image")
    found = {each.name.as_posix(): len(each.paths) for each in delivered_images(tmp_path)}
    assert found == {"other/study/a/IM1": 1, "study/a/IM1": 2, "study/cut": 1}
    with pytest.raises(InputError, match="holds no OCT images"):
        delivered_images(tmp_path / "study/photo.dcm")


def test_a_profiles_tables_are_no_recordings_and_names_never_clash(tmp_path):
    (tmp_path / "scanner.yaml").write_text("samples: 64\nphase: phase.npy\n")
    for name in ("phase.npy", "a.npy", "a.bin", "b.bin"):
        (tmp_path / name).write_bytes(bytes(64))
    assert [str(each.name) for each in delivered_fringes(tmp_path)] == ["a.bin", "a.npy", "b"]
    with pytest.raises(InputError, match="does not exist"):
        delivered_fringes(tmp_path / "input")


def test_the_exported_profile_serves_only_fringes_that_bring_none(cheap, scanner, tmp_path):
    exported = tmp_path / "exported.yaml"
    exported.write_text(scanner.at_bits(7).to_yaml())
    pack(np.load(cheap / "visit.npy")[:1], scanner.at_bits(6), tmp_path / "visit.octz")
    paths = [
        cheap / "visit.npy",
        tmp_path / "visit.octz",
        shutil.copy(cheap / "visit.npy", tmp_path),
    ]
    assert [open_delivered(Path(p), None, exported).scanner.bits for p in paths] == [6, 6, 7]


def test_results_appear_together_or_not_at_all_and_replace_nothing(tmp_path):
    def write(fail):
        with results_of(Delivery([], Path("study/a")), tmp_path) as folder:
            folder.mkdir(parents=True)
            (folder / "first.dcm").write_text("whole")
            if fail:
                raise OSError("full")

    with pytest.raises(OSError, match="full"):
        write(fail=True)
    assert not list(tmp_path.iterdir())
    write(fail=False)
    with pytest.raises(InputError, match="already holds results"):
        write(fail=False)
    assert (tmp_path / "study/a/first.dcm").read_text() == "whole"
