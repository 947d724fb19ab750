import csv

import numpy as np
import pytest

from octmonai import Scanner
from octmonai.studies.bits import fewest_bits

U = np.linspace(-1, 1, 1024)
DEPTHS = np.linspace(60, 440, 11)


def table(path):
    rows = csv.DictReader(path.read_text().splitlines())
    return [{key: float(value) for key, value in row.items() if value} for row in rows]


def record(folder, depths, spectrum, fringe, noise, alines=40, wavenumber=U, phase=0):
    """A file for each depth, with `fringe(depth)` as its amplitude in codes."""
    rng = np.random.default_rng(0)
    (folder / "in").mkdir()
    for number, depth in enumerate(depths):
        angle = np.pi * depth * wavenumber * 1023 / 1024 + phase + rng.normal(0, 0.05, (alines, 1))
        values = spectrum + fringe(depth) * np.cos(angle) + rng.normal(0, noise, angle.shape)
        np.save(folder / f"in/m{number}.npy", values.round().astype(np.uint16))
    (folder / "a.yaml").write_text("samples: 1024\nbit_depth: 12\nwindow: none")
    return [folder / "in", "--scanner", folder / "a.yaml"]


def test_the_data_sheet_matches_the_closed_forms(cli, tmp_path):
    source, depths_mm = np.exp(-((U / 0.4) ** 2)), DEPTHS * 0.005
    given = record(
        tmp_path,
        DEPTHS,
        100 + 2500 * source,
        lambda d: 600 * source * 10 ** (-4 * d * 0.005 / 20),
        4,
    )
    positions = ["--positions-mm", *(12 - depths_mm).round(4), "--attenuation-db", 40]
    cli("study", "scanner", *given, *positions, "--out", tmp_path / "out")
    rows, (totals,) = (table(tmp_path / f"out/{name}.csv") for name in ("rolloff", "summary"))
    # The transform of exp(-(u / w)²) has the half-amplitude width 4 √ln 2 / (π w).
    width_um = 5 * 4 * np.sqrt(np.log(2)) / (np.pi * 0.4)
    snr_db = (
        20 * np.log10(300 * source.sum()) - 10 * np.log10(16.083 * 1024 * np.log(2)) - 4 * depths_mm
    )
    assert [row["depth_mm"] for row in rows] == pytest.approx(depths_mm, abs=0.005)
    assert [row["resolution_um"] for row in rows] == pytest.approx([width_um] * 11, rel=0.01)
    assert [row["snr_db"] for row in rows] == pytest.approx(snr_db, abs=0.5)
    assert totals["rolloff_db_per_mm"] == pytest.approx(4, abs=0.05)
    assert totals["depth_6db_mm"] == pytest.approx(0.3 + 1.5, abs=0.02)
    assert totals["sensitivity_db"] == pytest.approx(snr_db[0] + 40, abs=0.5)
    assert totals["useful_bits"] == pytest.approx(12 - np.log2(4 * np.sqrt(12)), abs=0.2)
    assert totals["phase_mrad"] == pytest.approx(50 * np.sqrt(2), rel=0.4)


def calibrated(cli, tmp_path, given, *more):
    (tmp_path / "a.yaml").write_text("samples: 1024\nbit_depth: 12")
    printed = cli("calibrate", *given, *more, "--out", tmp_path / "out.yaml").out
    return float(printed.split(" to ")[1].split()[0]), Scanner.load(tmp_path / "out.yaml")


BENT = {"wavenumber": U + 0.06 * (U**2 - 1), "phase": 12 * U**2, "alines": 1}


def test_a_faint_deep_mirror_is_not_taken_for_the_sources_hump(cli, tmp_path):
    source = np.exp(-((U / 0.7) ** 2))
    rippled = 100 + 2500 * source * (1 + 0.06 * np.cos(np.pi * 22 * U + 14 * U**2))
    given = record(
        tmp_path, DEPTHS, rippled, lambda depth: 500 * source * 10 ** (-depth / 260), 1, **BENT
    )
    widest, profile = calibrated(cli, tmp_path, given, "--positions-mm", *(DEPTHS / 200).round(4))
    assert widest < 2.7 and profile.axial_um == pytest.approx(5, rel=0.01)
    assert profile.noise_db == pytest.approx(
        10 * np.log10(1.083 * 24 * np.log(2) / 1024 / 4096**2), abs=1.5
    )


def test_a_coarse_converters_noise_is_not_taken_for_the_scanners(cli, tmp_path):
    source = np.exp(-((U / 0.7) ** 2))
    given = record(tmp_path, DEPTHS, 4 + 36 * source, lambda _: 16 * source, 0.02, **BENT)
    (tmp_path / "a.yaml").write_text("samples: 1024\nbit_depth: 6")
    cli("calibrate", *given, "--from", "mirror", "--out", tmp_path / "out.yaml")
    assert Scanner.load(tmp_path / "out.yaml").noise_db is None


def test_a_weak_sweep_with_dead_ends_is_calibrated(cli, tmp_path):
    live = ((U > -0.62) & (U < 0.7)) * (1 - 0.4 * U**2)
    given = record(tmp_path, [110, 300], 2048 + 12 * live, lambda _: 28 * live, 2.5, **BENT)
    assert calibrated(cli, tmp_path, given)[0] < 2.6


def test_positions_that_do_not_fit_are_refused(refused, tmp_path):
    given = record(tmp_path, DEPTHS[:3], 2000, lambda _: 300, 2, alines=1)
    command = ["study", "scanner", *given, "--out", tmp_path / "out", "--positions-mm"]
    assert "3 depths" in refused(*command, 1, 2)
    assert "millimetres" in refused(*command, 1000, 1200, 1400)


def test_a_depth_within_the_error_of_the_limit_is_not_chosen():
    scores = {4: 27.0, 5: 30.1, 6: 33.0}
    rows = [
        {"design": "a", "image": "plain", "bits": b, "psnr": p, "psnr_error": 0.3}
        for b, p in scores.items()
    ]
    assert fewest_bits(rows, {"psnr": 30})[0]["plain"] == 6
    assert fewest_bits(rows, {"psnr": 30}, margin=-1)[0]["plain"] == 5


@pytest.mark.parametrize(("alines", "noise"), [(1, 4), (1, 1), (40, 4)])
def test_a_blanks_own_noise_is_not_in_the_floor(cli, tmp_path, alines, noise):
    source, rng = np.exp(-((U / 0.4) ** 2)), np.random.default_rng(1)
    spectrum = 100 + 2500 * source + rng.normal(0, 4, 1024)  # with the camera's pattern
    given = record(tmp_path, DEPTHS, spectrum, lambda _: 600 * source, 4, alines=1)
    blank = spectrum + rng.normal(0, noise, (alines, 1024))
    np.save(tmp_path / "blank.npy", blank.round().astype(np.uint16))
    cli("study", "scanner", *given, "--background", tmp_path / "blank.npy", "--out", tmp_path / "o")
    assert table(tmp_path / "o/summary.csv")[0]["noise_db"] == pytest.approx(
        10 * np.log10(16.083 * 16 * np.log(2) / 1024 / 4096**2), abs=0.7
    )
