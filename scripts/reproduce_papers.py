"""Remake every table and figure of both papers, on simulated data or on your own.

    python scripts/reproduce_papers.py --out papers --minutes 120

The networks share the time. The same command resumes, and OUT/report.html links to each result.
Neither paper's data is public, so the figures compare the methods; they are not the papers' own.
"""

import argparse
from pathlib import Path

from octmonai.cli.polarization import add_values, add_weights
from octmonai.errors import InputError, print_errors_as_one_line
from octmonai.evaluation.rendering import render
from octmonai.io.atomic import atomic
from octmonai.locations import SEGMENTATION, bundle_path, overlays
from octmonai.networks.classifier import pretrained_classifier
from octmonai.recordings import open_recording
from octmonai.recordings.polarization import open_polarization
from octmonai.simulate.volumes import simulate_eye
from octmonai.studies.bits import study_bits
from octmonai.studies.folder import log_methods, open_study
from octmonai.studies.generalisation import study_generalisation
from octmonai.studies.polarization import study_polarization
from octmonai.studies.restorers import score_models, train_method

# What each step remakes, and how many networks it trains.
STEPS = {
    "depths": ("First paper, Table 1 and Figures 3, 5 and 6: pix2pix at each bit depth", 7),
    "methods": ("First paper, Figures 7 to 9: every method at 4, 5 and 6 bits", 5),
    "generalisation": ("First paper, Figures 10 and 11: the optic nerve head", 4),
    "choroid": ("First paper, Figures 12 and 13: the choroid-sclera interface", 0),
    "converters": ("Beyond the first paper: converter designs, and the fewest bits", 0),
    "polarization": ("Second paper: SSIM, ablations, ROC curves, t-SNE and the second scanner", 13),
}
VALUES = (
    "dopu_range",
    "retardation_range",
    "intensity_scale",
    "intensity_range",
    "pixel_um",
    "wavelength_nm",
)
EVERY_DEPTH, COMPARED = list(range(3, 9)), [4, 5, 6]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument(
        "--minutes", type=float, default=120, help="of training in all; default: 120"
    )
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=list(STEPS))
    parser.add_argument("--fringes", type=Path, help="full-depth; of a macula, for the eye's steps")
    parser.add_argument("--nerve-head", type=Path, help="full-depth fringes, in another folder")
    parser.add_argument("--scanner", type=Path, help="default: scanner.yaml beside the fringes")
    parser.add_argument("--polarization", type=Path, help="a manifest of PS-OCT images")
    parser.add_argument(
        "--second", type=Path, help="a manifest with an ordinary scanner's images too"
    )
    add_weights(parser)
    add_values(parser)
    return parser.parse_args()


def main(options: argparse.Namespace) -> None:
    out, steps = options.out, [step for step in STEPS if step in options.steps]
    if not options.minutes > 0:
        raise InputError(f"--minutes is {options.minutes}. Give more than 0.")
    trained = {*steps, *["depths"] * ("choroid" in steps)}
    each = options.minutes / max(sum(STEPS[step][1] for step in trained), 1)
    settings = {"minutes_per_network": each}
    # Everything is opened now, so that a mistake does not show after an hour.
    stored = {key: getattr(options, key) for key in VALUES}
    if options.nerve_head and not options.fringes:
        raise InputError(f"{options.nerve_head} needs a macula beside it. Give --fringes.")
    for key in ("fringes", "nerve_head"):
        path = getattr(options, key)
        settings[key] = open_recording(path, options.scanner).fingerprint() if path else "simulated"
    for key in ("polarization", "second"):
        path = getattr(options, key)
        settings[key] = open_polarization(path, **stored).fingerprint() if path else "simulated"
    if "polarization" in steps:
        pretrained_classifier(2, options.weights)
    with open_study(out, "papers", settings):
        fringes = options.fringes or out / "data"
        if not options.fringes and not (fringes / "scanner.yaml").is_file():
            simulate_eye(fringes)
        given = {"dataset_dir": fringes, "scanner": options.scanner}
        recording = open_recording(fringes, options.scanner)

        def train(method: str, bits: list[int]) -> list[Path]:
            return train_method(method, out / "models", bits, max_minutes=each, **given)

        def one_for_each_depth() -> list[Path]:
            own = [model for bits in EVERY_DEPTH for model in train("pix2pix", [bits])]
            return [*own, bundle_path(), *train("restorer", EVERY_DEPTH)]

        for step in steps:
            folder = out / step
            if (folder / "report.html").is_file():
                continue
            print(STEPS[step][0], flush=True)
            if step == "depths":
                log_methods(score_models(one_for_each_depth(), folder, **given), step)
            elif step == "methods":
                models = [m for name in [*overlays(), "restorer"] for m in train(name, COMPARED)]
                log_methods(
                    score_models([bundle_path(), *models], folder, bits=COMPARED, **given), step
                )
            elif step == "generalisation":
                own = [options.fringes, options.nerve_head, options.scanner] * bool(
                    options.nerve_head
                )
                study_generalisation(folder, *own, minutes=each)
            elif step == "choroid":
                score_models(one_for_each_depth(), folder, SEGMENTATION, **given)
            elif step == "converters":
                study_bits(recording, folder)
            else:
                own = [options.polarization, options.second]
                study_polarization(folder, *own, minutes=each, weights=options.weights, **stored)
        done = {
            step: title
            for step, (title, _) in STEPS.items()
            if (out / step / "report.html").is_file()
        }
        with atomic(out / "report.html") as page:
            page.write_text(render("papers.html", steps=done, minutes=each), "utf-8")
    print(f"Open {out / 'report.html'}, or compare the methods in `octmonai ui`.")


if __name__ == "__main__":
    print_errors_as_one_line()
    main(parse_options())
