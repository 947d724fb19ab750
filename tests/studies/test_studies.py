import csv
import runpy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from octmonai import InputError, load_model, open_recording, reconstruct, restore, truncate
from octmonai.data import split_recording
from octmonai.polarization.cohorts import open_polarization
from octmonai.signal.bscan import reconstruct_bscan
from octmonai.signal.converters import DESIGNS, fit_converter
from octmonai.simulate.volumes import simulate_eye
from octmonai.studies.bits import fewest_bits
from octmonai.studies.generalisation import study_generalisation
from octmonai.studies.generators import Generators
from octmonai.studies.polarization import study_polarization
from octmonai.studies.probes import Probes
from octmonai.studies.sizes import TRIAL
from octmonai.tracking import connect


@given(st.integers(1, 11))
def test_the_plain_design_is_truncation(codes, scanner, bits):
    converter = fit_converter([], scanner, bits, DESIGNS["truncation"])
    assert np.array_equal(converter(codes[0]), truncate(codes[0], 12, bits))


@pytest.mark.parametrize("design", DESIGNS)
def test_every_design_keeps_the_scale_and_uses_its_bits_only(codes, scanner, design):
    converter = fit_converter(codes[:2], scanner, 8, DESIGNS[design])
    found = reconstruct(converter(codes[5]), converter.scanner) - converter.gain_db
    truth = reconstruct(codes[5], scanner)
    assert np.abs(found - truth)[truth > -42].mean() < 0.5
    converter = fit_converter(codes[:2], scanner, 2, DESIGNS[design])
    coarse = converter(codes[5])
    assert np.isfinite(restore(coarse, converter.scanner)).all()
    assert "dither" in design or max(len(np.unique(column)) for column in coarse.T) <= 4


def test_the_probes_measure_known_losses(codes, scanner):
    probes = Probes(codes[:3], scanner)
    threshold, darkening, *_ = probes.measure(lambda c: reconstruct_bscan(c, scanner))
    assert abs(threshold - scanner.noise_db) < 5 and darkening == pytest.approx(6, abs=0.3)
    # Noise of fifteen times the floor's power makes it 12 dB higher.
    rng, deviation = np.random.default_rng(0), 15**0.5 * 1.8e-3 * 4096
    noisy = probes.measure(
        lambda c: reconstruct_bscan(np.float32(c + rng.normal(0, deviation, c.shape)), scanner)
    )
    assert noisy[0] - threshold == pytest.approx(12, abs=2)


def test_the_fewest_bits_are_those_from_which_all_are_good_enough():
    scores = {3: 31, 4: 29, 5: 30, 6: 35}
    rows = [
        {"design": "d", "image": "plain", "bits": b, "psnr": x, "sensitivity_lost_db": 9 - b}
        for b, x in scores.items()
    ]
    assert fewest_bits(rows, {"psnr": 30}) == [{"design": "d", "plain": 5}]
    assert fewest_bits(rows, {"psnr": 30, "sensitivity_lost_db": 3}) == [
        {"design": "d", "plain": 6}
    ]
    assert fewest_bits(rows, {"psnr": 40}) == [{"design": "d"}]


def test_the_bit_study_ends_with_an_answer_and_restoration_helps_every_design(
    cli, refused, eye, tmp_path
):
    printed = cli("study", "bits", eye, "--bits", 4, "--psnr", 27, "--out", tmp_path).out
    assert printed.splitlines()[-2] == "With a plain converter: none of the depths tried."
    assert printed.splitlines()[-1].startswith("With any design: 4 bits (subtraction+")
    with (tmp_path / "designs.csv").open() as file:
        rows = {(row["design"], row["image"]): row for row in csv.DictReader(file)}
    for design in DESIGNS:
        assert float(rows[design, "restored"]["psnr"]) > float(rows[design, "plain"]["psnr"]) + 0.5
    assert float(rows["truncation", "plain"]["mbit_per_s"]) == 4 * 1024 * 70 / 1000
    assert "need analogue hardware" in (tmp_path / "report.html").read_text("utf-8")
    assert "below the recording's" in refused("study", "bits", eye, "--bits", 12, "--out", tmp_path)


def test_each_region_is_cut_in_the_papers_proportions(tmp_path):
    for name, bscans in (("macula", 200), ("nerve", 120)):
        (tmp_path / name).mkdir()
        np.save(tmp_path / name / "fringes.npy", np.ones((bscans, 8, 16), np.uint8))
    (tmp_path / "macula/scanner.yaml").write_text("samples: 16")
    split = split_recording(open_recording([tmp_path / "macula", tmp_path / "nerve"]), "each")
    assert list(map(len, split[1:])) == [250, 35, 35] and {199, 319} <= set(split.test)


def test_the_generalisation_study_trains_twice_and_groups_its_runs(eye, tmp_path):
    simulate_eye(tmp_path / "nerve", "nerve-head", bscans=6, alines=96)
    given = [
        tmp_path / "out",
        TRIAL.with_minutes(1e-4),
        eye,
        tmp_path / "nerve",
        None,
        ["pix2pix"],
        [5],
    ]
    rows = study_generalisation(*given)
    found = {(row["trained_on"], row["tested_on"]) for row in rows if row["method"] == "pix2pix"}
    assert len(found) == 4
    counts = [
        load_model(tmp_path / f"out/trained_on_{n}/pix2pix_5").card.data["bscans"]
        for n in ("macula", "both")
    ]
    assert counts == [10, 16]
    client = connect()
    runs = client.search_runs([client.get_experiment_by_name("studies").experiment_id])
    parent = next(run for run in runs if run.info.run_name == "study generalisation")
    assert sum(run.data.tags.get("mlflow.parentRunId") == parent.info.run_id for run in runs) == 6
    assert study_generalisation(*given) == rows
    with pytest.raises(InputError, match="differs in bits"):
        study_generalisation(*given[:-1], [6])
    with pytest.raises(InputError, match="differs in data"):  # simulated, in place of its own
        study_generalisation(*given[:2], methods=["pix2pix"], bits=[5])


def test_the_polarization_study_classifies_only_subjects_that_no_generator_saw(
    tiny_gan, cohort, resnet_weights, tmp_path
):
    small = {"subjects": 24, "bscans": 1, "alines": 32, "samples": 256}
    brief = {"epochs": 1, "epoch_length": 1, "val_bscans": 1}
    size = TRIAL._replace(
        minutes=None,
        cohorts=dict.fromkeys(TRIAL.cohorts, small),
        overrides={"synthesizer": brief, "pix2pix": brief | tiny_gan},
    )
    results = study_polarization(tmp_path, size, weights=resnet_weights)
    assert len(results["main"]["areas"]) == 7 and len(results["ablations"]) == 12
    assert {row["foretold"] for row in results["dial"]} == {0, 0.5, 0.95}
    assert len(results["second"]["similarity"]) == 12
    data = open_polarization(tmp_path / "models/main/fold0.csv")
    seen = load_model(tmp_path / "models/main/synthesizer_fold0").card.data["trained_on"].split()
    assert {case.part for n, case in enumerate(data.case_of) if data.mark(n) in seen} == {"train"}
    assert sum(case.part == "test" for case in data.cases) == 12
    assert (tmp_path / "report.html").read_text("utf-8").count("Simulated images") == 4

    few = Generators(open_polarization(cohort), tmp_path, size, {})
    assert few.held_out == list(range(20)) and len(few.folds) == 3


def test_the_papers_steps_can_be_run_one_by_one(eye, tmp_path, monkeypatch, request):
    script = runpy.run_path(str(request.config.rootpath / "scripts/reproduce_papers.py"))
    papers = script["Papers"]

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["script", "--out", *map(str, (tmp_path, *arguments))])
        papers(script["parse_options"]()).run()

    def done_at_once(_, folder):
        folder.mkdir()
        (folder / "report.html").touch()

    given = ["--minutes", 62, "--fringes", eye, "--steps"]
    for step in ("converters", "methods"):
        monkeypatch.setattr(papers, step, done_at_once)
        run(*given, step)
    index = (tmp_path / "report.html").read_text("utf-8")
    assert index.count("/report.html") == 2 and "up to 2 minutes" in index
    with pytest.raises(InputError, match="needs simulated fringes"):
        run(*given, "true_choroid")
    with pytest.raises(InputError, match="Give --fringes"):
        run("--scanner", eye / "scanner.yaml")
