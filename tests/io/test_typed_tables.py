"""Manifests, folders and tables of boundaries, as people type and name them."""

import numpy as np
import pytest
from PIL import Image

from octmonai import InputError
from octmonai.classification.images import open_labelled
from octmonai.data.splits import split_recording
from octmonai.io.boundaries import read_boundaries, read_foveas
from octmonai.io.manifest import paired_by_name, read_manifest
from octmonai.io.recordings import open_images

COMPOSED, DECOMPOSED = "M\u00fcller", "Mu\u0308ller"


def pictures(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.arange(256, dtype=np.uint8).reshape(16, 16)).save(folder / name)
    return [folder / name for name in names]


def manifest(folder, text):
    pictures(folder, "a.png", "b.png", "c.png")
    (folder / "manifest.csv").write_text(text, "utf-8")
    return read_manifest(folder / "manifest.csv", "image")


@pytest.mark.parametrize(
    "rows",
    [
        'a.png,p1,"blurred\nb.png,p2,\nc.png,p3,\n',
        'a.png,p1,"blurred\nb.png,p2,"fine"\nc.png,p3,\n',
        'a.png,p1,"blurred\nb.png,p2,lens of 2"\nc.png,p3,\n',
        'a.png,"p1,\nb.png,p2",\nc.png,p3,\n',
        'a.png,p1,"blurred\n' + "b.png,p2,\n" * 20000,
    ],
    ids=["to the end", "to a quoted cell", "to an inch mark", "in a subject", "long"],
)
def test_an_unclosed_quote_is_named(tmp_path, rows):
    with pytest.raises(InputError, match=r"line 2: a quote .* is not closed"):
        manifest(tmp_path, "image,subject,notes\n" + rows)


def test_a_spreadsheets_note_may_have_several_lines(tmp_path):
    text = 'image,subject,notes\na.png,p1,"blurred,\nso taken ""again"""\n"b.png" ,p2,\n'
    assert [case.subject for case in manifest(tmp_path, text)] == ["p1", "p2"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (COMPOSED, DECOMPOSED),
        ("Strau\u00df", "STRAUSS"),
        ("P 1", "p\u00a01"),
        ("P1", "P1\u200b"),
        ("Ann B.", "Ann B\0"),
    ],
)
def test_one_subject_in_two_spellings_does_not_pass_the_leak_check(tmp_path, one, other):
    with pytest.raises(InputError, match="in two parts"):
        manifest(tmp_path, f"image,subject,part\na.png,{one},train\nb.png,{other},test\n")


def test_a_manifest_finds_files_that_another_system_named(tmp_path):
    (file,) = pictures(tmp_path, f"{DECOMPOSED}/Scan.PNG")
    (case,) = manifest(tmp_path, f"image,subject\n{COMPOSED}\\scan.png,p1\n")
    assert case.paths["image"].samefile(file)


def test_folders_in_two_spellings_are_one_subject_or_class(tmp_path):
    pictures(tmp_path, f"\u00d6dem/{COMPOSED}/1.png", f"o\u0308dem/{DECOMPOSED}/2.png")
    images = open_labelled(tmp_path)
    assert len(images.classes) == len({case.subject for case in images.cases}) == 1


def test_partners_are_paired_across_spellings(tmp_path):
    files = pictures(tmp_path, f"intensity/{COMPOSED}/A.png", f"dopu/{DECOMPOSED}/a.png")
    (case,) = paired_by_name(tmp_path, files, "intensity", ["dopu"])
    assert case.paths == {"intensity": files[0], "dopu": files[1]}


def test_a_split_by_folder_keeps_both_spellings_of_a_subject_together(tmp_path):
    names = ["a/0.png", "b/1.png", f"{COMPOSED}/2.png", f"{DECOMPOSED}/3.png"]
    assert split_recording(open_images(pictures(tmp_path, *names))).test == [2, 3]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a;0;1.000;10;20;30", "thousands"),
        ("a;0;0;900;980;1,024", "thousands"),
        ("a;-1;0;10;20;30", "no pixel number"),
        (";0;0;10;20;30", "file is empty"),
    ],
)
def test_boundaries_that_would_be_misread_are_refused(tmp_path, row, cause):
    (tmp_path / "b.csv").write_text(f"file;bscan;aline;ilm;bm;csi\n{row}\n")
    with pytest.raises(InputError, match=f"line 2: .*{cause}"):
        read_boundaries(tmp_path / "b.csv")


def foveas(folder, *cells):
    rows = "".join(f"a;0;{aline};10;20;30;{cell}\n" for aline, cell in enumerate(cells))
    (folder / "b.csv").write_text(f"file;bscan;aline;ilm;bm;csi;fovea\n{rows}")
    return read_foveas(folder / "b.csv")


@pytest.mark.parametrize(
    ("no", "yes"), [("", "1"), ("0.0", "1.0"), ("0,00", "1,00"), ("FALSE", "TRUE"), ("NaN", "1")]
)
def test_the_fovea_is_marked_as_spreadsheets_write_it(tmp_path, no, yes):
    assert foveas(tmp_path, no, yes, no) == {"a": (0, 1)}


def test_an_aline_number_in_the_fovea_column_does_not_mark_its_row(tmp_path):
    with pytest.raises(InputError, match="line 2: fovea is '2'"):
        foveas(tmp_path, "2", "", "")
