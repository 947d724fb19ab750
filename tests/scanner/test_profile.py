import numpy as np
import pytest

from octmonai import InputError, Scanner

VALUES = np.round(np.linspace(0.25, 31, 32), 3)
TEXT = [f"{value:.3f}" for value in VALUES]


def load(folder, text, table=None):
    (folder / "scanner.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    if table is not None:
        (folder / "t.txt").write_text(table, "utf-8", newline="")
    return Scanner.load(folder / "scanner.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("samples: 64\nbit_dept: 12", "unknown key 'bit_dept'. Did you mean bit_depth"),
        ("bit_depth: 12", "samples is missing"),
        ("samples: 64\nsamples: 32", "sets samples twice"),
        ("samples: 64\nversion: 2", "Upgrade octmonai"),
        ("samples: 64\ndisplay_db: [-30, -70]", "lower must come first"),
        ("samples: 64\ndepth_range: [0, 64]", r"within \[0, 32\]"),
        ("samples: 1000000000", "samples"),
        ("samples: 64\nphase: [0, 1]", "phase has 2 values"),
        ("samples: !!python/object/apply:os.getpid []", "cannot be read"),
        ("", "no keys"),
        ("samples: 64\nbit_depth:12\nalines: 8", "at or before line 3. A scanner"),
    ],
)
def test_a_wrong_profile_is_named_with_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=f"scanner.yaml.*{message}"):
        load(tmp_path, text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_profiles_from_windows_editors_open(tmp_path, encoding):
    assert load(tmp_path, "samples: 64  # µm\r\n".encode(encoding)).samples == 64


def test_words_may_be_spelled_as_a_camera_manual_has_them(tmp_path):
    scanner = load(tmp_path, "samples: 64\ndtype: Mono12Packed\nwindow: None")
    assert (scanner.dtype, scanner.window) == ("mono12packed", "none")


def test_a_saved_profile_reads_back_the_same(tmp_path, scanner):
    assert load(tmp_path, scanner.to_yaml()) == scanner


@pytest.mark.parametrize(
    "table",
    [
        "\n".join(TEXT),
        "\ufeffposition (px)\r\n" + "\r\n".join(TEXT) + "\r\n\r\n",
        ", ".join(TEXT) + ",",
        "\t".join(TEXT),
        str(VALUES.tolist()),
        "phase (rad)," + ",".join(TEXT),
        "," + ",".join(map(str, range(32))) + "\nphase," + ",".join(TEXT),
        "\n".join(TEXT).replace(".", ","),
        ";".join(TEXT).replace(".", ","),
        "% made in MATLAB\n" + "\n".join(f"  {value:.7e}" for value in VALUES),
        "pixel,value\n" + "\n".join(f'{n + 1},"{value}"' for n, value in enumerate(TEXT)),
        "\n".join(f"{n};{value}" for n, value in enumerate(TEXT)).replace(".", ","),
    ],
)
def test_tables_as_people_save_them(tmp_path, table):
    assert load(tmp_path, "samples: 32\nphase: t.txt", table).phase == tuple(VALUES)


def test_a_damaged_line_in_a_table_is_named(tmp_path):
    with pytest.raises(InputError, match=r"t\.txt, line 3"):
        load(tmp_path, "samples: 32\nphase: t.txt", "1\n2\n3x\n4")
    with pytest.raises(InputError, match="lines 2 and 4 differ"):
        load(tmp_path, "samples: 32\nphase: t.txt", "pixel,phase\n0,0.5\n1,0.7\n2,\n3,0.9")


@pytest.mark.parametrize(
    ("values", "message"), [("1,{:03d}", "thousands or decimals"), ("0.8{:02d}", "nanometres")]
)
def test_wavelengths_that_would_be_misread_are_refused(tmp_path, values, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, "samples: 32\nwavelengths: t.txt", "\n".join(map(values.format, range(32))))


def test_counting_from_one_is_seen_or_asked_about(tmp_path):
    def table(last):
        return "\n".join(map(str, np.linspace(1, last, 32)))

    assert load(tmp_path, "samples: 32\nresample: t.txt", table(32)).resample == tuple(range(32))
    with pytest.raises(InputError, match="resample_origin"):
        load(tmp_path, "samples: 32\nresample: t.txt", table(31))
    assert (
        load(tmp_path, "samples: 32\nresample: t.txt\nresample_origin: 1", table(31)).resample[0]
        == 0
    )
