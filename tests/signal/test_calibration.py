import numpy as np
import pytest

from octmonai import Scanner, open_recording, reconstruct
from octmonai.signal.calibrate.point_spread import peaks

U = np.linspace(-1, 1, 1024)
WAVENUMBER = U + 0.09 * (U**2 - 1) + 0.02 * (U**3 - U)
PHASE = 25 * WAVENUMBER**2 - 6 * WAVENUMBER**3
SOURCE = np.exp(-((U / 0.6) ** 2))
EVEN = np.linspace(-1, 1, 1024)
TRUE = Scanner(
    samples=1024,
    bit_depth=12,
    resample=np.interp(EVEN, WAVENUMBER, range(1024)),
    dispersion=[25, -6],
)


def mirrors(depths, noise=3.0):
    rng = np.random.default_rng(0)
    angle = np.pi * np.outer(depths, WAVENUMBER) + PHASE + rng.uniform(0, 7, (len(depths), 1))
    return SOURCE * 600 * np.cos(angle) + rng.normal(0, noise, angle.shape)


def save(path, fringes):
    np.save(path, np.round(100 + 3000 * SOURCE + fringes).astype(np.uint16))


@pytest.fixture
def layout(tmp_path):
    (tmp_path / "layout.yaml").write_text("samples: 1024\nbit_depth: 12")
    (tmp_path / "in").mkdir()
    return ["--scanner", tmp_path / "layout.yaml", "--out", tmp_path / "out.yaml"]


@pytest.mark.parametrize(
    ("depths", "one_file"),
    [([90, 260], False), (np.linspace(40, 470, 30), False), (np.linspace(40, 470, 30), True)],
)
def test_mirrors_of_one_aline_each_give_the_true_widths(cli, layout, tmp_path, depths, one_file):
    for number, lines in enumerate([mirrors(depths)] if one_file else mirrors(depths)):
        save(tmp_path / f"in/m{number}.npy", lines)
    assert ("third depth" in cli("calibrate", tmp_path / "in", *layout).err) == (len(depths) == 2)
    unseen = mirrors([60, 200, 440], noise=0)
    found, true = (
        peaks(unseen, scanner).width for scanner in (Scanner.load(tmp_path / "out.yaml"), TRUE)
    )
    assert found == pytest.approx(true, rel=0.02) and (tmp_path / "out.png").exists()


def test_backgrounds_pair_by_number_and_remove_a_stronger_fixed_pattern(
    cli, refused, layout, tmp_path
):
    for number, line in enumerate(mirrors([90, 180, 300]) / 4):
        pattern = 300 * SOURCE * np.cos((500 + 200 * number) * U)
        save(tmp_path / f"in/mirror{number}.npy", line + pattern)
        save(tmp_path / f"ref_00{number}.npy", pattern)
    references = sorted(tmp_path.glob("ref*"), reverse=True)
    cli("calibrate", tmp_path / "in", "--background", *references, *layout)
    assert (
        peaks(mirrors([400]), Scanner.load(tmp_path / "out.yaml")).width[0]
        < 1.02 * peaks(mirrors([400]), TRUE).width[0]
    )
    assert "mirror0.npy has no one background" in refused(
        "calibrate", tmp_path / "in", "--background", *references[:2], *layout
    )


def test_the_width_of_an_ideal_hann_peak_is_two_bins():
    line = np.cos(2 * np.pi * 100.3 * np.arange(1024) / 1024)[None] * 2048
    assert np.ravel(peaks(line, Scanner(samples=1024, bit_depth=12))[:3]) == pytest.approx(
        [100.3, 2, 0], abs=0.05
    )


def test_any_sample_gives_the_dispersion_and_its_sign(cli, eye, scanner, tmp_path):
    for name, phase in (("none", None), ("wrong", np.negative(scanner.phase))):
        (tmp_path / f"{name}.yaml").write_text(scanner.replace(phase=phase).to_yaml())
        cli(
            "calibrate", eye, "--scanner", tmp_path / f"{name}.yaml", "--out", tmp_path / "out.yaml"
        )
        found = Scanner.load(tmp_path / "out.yaml")
        assert found.dispersion[0] == pytest.approx(0 if name == "wrong" else 18, abs=1)
    assert found.phase == scanner.phase


def test_one_depth_is_refused_as_mirrors_and_the_profile_is_not_replaced(refused, layout, tmp_path):
    save(tmp_path / "in/a.npy", mirrors([200] * 10))
    assert "two or more depths" in refused(
        "calibrate", tmp_path / "in", "--from", "mirror", *layout
    )
    assert "also an input" in refused(
        "calibrate", tmp_path / "in", *layout[:3], tmp_path / "layout.yaml"
    )


def test_real_mirrors_give_the_makers_widths(cli, real, tmp_path):
    folder = real / "fringes/mirrors"
    cli("calibrate", folder, "--out", tmp_path / "out.yaml")
    ours = Scanner.load(tmp_path / "out.yaml")
    makers = ours.replace(resample=np.loadtxt(next(folder.glob("*.txt"))) - 1, phase=None)
    for number in range(5):
        both, *arms = (
            open_recording(folder / f"{name}_000{number}.raw", warn=False)[0]
            for name in ("Inf", "Ref", "MovArm")
        )
        fringes = both[:2] - np.sum(arms, axis=0).mean(axis=0)
        assert peaks(fringes, ours).width == pytest.approx(peaks(fringes, makers).width, rel=0.05)


def test_real_tape_gives_its_dispersion_and_its_junk_aline_no_stripes(cli, real, tmp_path):
    (tmp_path / "s.yaml").write_text("samples: 2048\nbit_depth: 12\ndtype: uint16\nalines: 1000")
    cli(
        "calibrate",
        real / "fringes/tape/original",
        "--scanner",
        tmp_path / "s.yaml",
        "--out",
        tmp_path / "out.yaml",
    )
    recording = open_recording(real / "fringes/tape/original", tmp_path / "out.yaml")
    assert recording.scanner.dispersion[0] == pytest.approx(85.4, rel=0.03)
    whole, valid = (reconstruct(recording[0][:end], recording.scanner) for end in (1000, 999))
    assert np.allclose(whole[:, :999], valid, atol=0.01)
