import pytest
from hypothesis import given
from hypothesis import strategies as st

from octmonai import InputError, Scanner
from octmonai.scanner.keys import parse_mapping
from octmonai.scanner.tables import read_table


def load(folder, line):
    (folder / "scanner.yaml").write_text(f"samples: 2048\n{line}\n", "utf-8")
    return Scanner.load(folder / "scanner.yaml")


@pytest.mark.parametrize(
    ("key", "typed", "meant"),
    [
        ("header_bytes", "0512", 512),
        ("header_bytes", "0800", 800),
        ("header_bytes", "0x200", 512),
        ("alines", "1_000", 1000),
        ("alines", "1e3", 1000),
        ("alines", "500.0", 500),
        ("refractive_index", "1.000", 1),
        ("channel_phase", "010", 10),
        ("noise_db", "\N{MINUS SIGN}77.5", -77.5),
        ("dispersion", "[85.4,1.0]", (85.4, 1)),
        ("dispersion", "[85.4,1,0,2]", (85.4, 1, 0, 2)),
        ("dispersion", "[85, 4]", (85, 4)),
        ("dispersion", "[85,-4]", (85, -4)),
        ("dispersion", "[85,0]", (85, 0)),
        ("dispersion", "[1e-3, -.5]", (0.001, -0.5)),
        ("dispersion", "\n- 85\n- 4", (85, 4)),
        ("crop", "[0,1024]", (0, 1024)),
        ("crop", "[0100, 1024]", (100, 1024)),
        ("full_scale", "[0,4095]", (0, 4095)),
        ("variable", "on", "on"),
        ("variable", "2024_01", "2024_01"),
        ("signed", "yes", True),
        ("signed", "off", False),
        ("bit_depth", "", None),
    ],
)
def test_a_value_means_what_a_person_reads(tmp_path, key, typed, meant):
    assert getattr(load(tmp_path, f"{key}: {typed}"), key) == meant


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("dispersion: [85,4, 1,0]", "85,4 in dispersion could be one number or two"),
        ("dispersion: [85,4]", "one number or two"),
        ("dispersion: [85.4, 1,5]", "one number or two"),
        ("dispersion: [85,4,\n  1,5]", "one number or two"),
        ("depth_range: [1,024]", "one number or two"),
        ("alines: 1.000", "thousands or decimals"),
        ("alines: '1.000'", "thousands or decimals"),
        ("keep_alines: [0, 2.000]", "thousands or decimals"),
        ("alines: 1,000", "no plain number"),
        ("axial_um: 3,87", "no plain number"),
        ("axial_um: 3_87", "no plain number"),
        ("keep_alines: [0, 1:30]", "no plain number"),
        ("repeats: yes", "no plain number"),
        ("resample_origin: on", "no plain number"),
    ],
)
def test_an_ambiguous_value_is_refused_with_its_line(tmp_path, line, cause):
    with pytest.raises(InputError, match=f"scanner.yaml, line 2: .*{cause}"):
        load(tmp_path, line)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=40))
def test_any_numbers_that_are_saved_read_back(terms):
    text = Scanner(samples=64, dispersion=terms).to_yaml()
    assert parse_mapping(text, "a profile")["dispersion"] == terms


def lines(pattern):
    return "\n".join(map(pattern.format, range(800, 832), range(32)))


@pytest.mark.parametrize(
    "text",
    [
        lines("{1},"),
        lines("{1}\t"),
        lines(';"{1}"'),
        "pixel;phase\n" + lines("{1};"),
        "pixel,phase\n" + lines("{1}"),
        "Pixel\n" + lines("{1}"),
        "pixel phase\n" + lines("{1} "),
        "nm,reference\n" + lines("{0}.5,"),
        ",".join(map(str, range(32))) + "\n" + "," * 31,
    ],
)
def test_a_table_without_its_values_is_refused(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match="empty column or row"):
        read_table(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("text", "first"),
    [(lines("{1}"), 0), ("position (px)\n" + lines("{1}"), 0), ("nm,\n" + lines("{0}.5,"), 800.5)],
)
def test_one_column_alone_is_the_values(tmp_path, text, first):
    (tmp_path / "t.csv").write_text(text)
    assert read_table(tmp_path / "t.csv").tolist() == [first + n for n in range(32)]
