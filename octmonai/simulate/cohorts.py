"""A simulated polarization study on disk: a folder for each subject, and a manifest."""

from pathlib import Path

import numpy as np

from octmonai.errors import InputError
from octmonai.io.atomic import check_empty, staging
from octmonai.io.manifest import MANIFEST, Case, write_manifest
from octmonai.io.metadata import ImageMetadata, IntensityScale
from octmonai.io.profiles import save_scanner
from octmonai.io.writers import Volume
from octmonai.io.writers.arrays import npy
from octmonai.io.writers.contrasts import contrast_arrays
from octmonai.scanner import Scanner
from octmonai.signal.bscan import reconstruct_bscan
from octmonai.signal.contrasts import CONTRASTS
from octmonai.signal.polarimetry import measure_place
from octmonai.simulate.polarized import (
    ordinary_scanner,
    polarization_scanner,
    record_channels,
    record_one_state,
)
from octmonai.simulate.tissues import FORETOLD, KINDS
from octmonai.threads import in_parallel

MAX_SAMPLES = 2**34


def simulate_cohort(
    out: Path,
    kind: str = "breast",
    subjects: int = 12,
    bscans: int = 8,
    alines: int = 512,
    samples: int = 512,
    seed: int = 0,
    fringes: bool = True,
    ordinary: bool = True,
    foretold: float = FORETOLD,
) -> None:
    """Each subject's measured images and true tissue map, optionally with its two-channel
    `fringes.npy` and an `ordinary` scanner's images of the same sites. `foretold` is how much of
    breast tissue's polarization its structure shows, from 0 to 1."""
    if not 0 <= foretold <= 1:
        raise InputError(f"foretold is {foretold:g}. Give a share from 0 to 1.")
    size = subjects * bscans * alines * samples
    if min(subjects, bscans) < 1 or alines < 16 or not 256 <= samples <= 4096 or size > MAX_SAMPLES:
        raise InputError(
            "a cohort needs a subject, a B-scan, 16 A-lines and 256 to 4096 samples, and has at "
            f"most {MAX_SAMPLES:,} samples in all. Choose another size."
        )
    check_empty(out)
    first, second = polarization_scanner(samples), ordinary_scanner(samples)
    scanner, (draw, labels) = first.scanner, KINDS[kind]
    shape, cases = (bscans, scanner.depths, alines), dict[int, Case]()

    def metadata(own: Scanner) -> ImageMetadata:
        return ImageMetadata.of_scanner(
            own, "measured", IntensityScale(scale="dbfs", range=own.display_db)
        )

    def one(number: int) -> None:
        rng = np.random.default_rng([list(KINDS).index(kind), seed, number])
        # The second paper has seven people with cancer to four without.
        label = labels[number * 7 % 11 >= 7 if kind == "breast" else number % 2]
        site = draw(rng, label, foretold) if kind == "breast" else draw(rng, label)
        name = f"subject{number:03d}"
        folder = stage / label / name
        paths = {key: folder / f"{key}.npy" for key in ("intensity", *CONTRASTS)}
        seen = {"ordinary": folder / "ordinary.npy"} if ordinary else {}
        with (
            contrast_arrays(paths, shape, metadata(scanner), "<f2") as write,
            contrast_arrays(seen, shape, metadata(second.scanner), "<f2") as write_ordinary,
            npy(
                folder / "tissue.npy", Volume(shape, ImageMetadata(), np.dtype("u1"))
            ) as write_tissue,
        ):
            for index in range(bscans):
                own, other = rng.spawn(2)
                specimen = site(own, shape[1:])
                codes = record_channels(specimen, first, own)
                write(measure_place(codes[:, None], (scanner, scanner))._asdict())
                write_tissue(specimen.tissue)
                if fringes:
                    _store_channels(folder / "fringes.npy", codes, index, bscans)
                if ordinary:
                    codes = record_one_state(specimen, second, other)
                    write_ordinary({"ordinary": reconstruct_bscan(codes, second.scanner)})
        cases[number] = Case(name, label, paths | seen | {"tissue": folder / "tissue.npy"})

    with staging(out) as stage:
        in_parallel(one, subjects)
        save_scanner(scanner.replace(channels=2), stage / "scanner.yaml")
        write_manifest(stage / MANIFEST, [cases[number] for number in range(subjects)])


def _store_channels(path: Path, codes: np.ndarray, index: int, bscans: int) -> None:
    """The file is mapped anew for each B-scan, since a map holds on to all that is written."""
    shape = (2, bscans, *codes.shape[1:])
    np.lib.format.open_memmap(path, "r+" if index else "w+", np.uint16, shape)[:, index] = codes
