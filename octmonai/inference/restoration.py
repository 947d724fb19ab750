"""Restoring arrays of fringes with a model."""

from collections.abc import Iterable
from functools import cache
from os import PathLike
from typing import NamedTuple

import numpy as np

from octmonai.errors import InputError, note
from octmonai.inference.model import Model, load_model
from octmonai.locations import bundle_path
from octmonai.scanner import Scanner
from octmonai.signal.bscan import reconstruct_bscan
from octmonai.signal.display import from_picture, resize, to_picture
from octmonai.signal.evidence import gather_evidence
from octmonai.signal.finishing import finish, own_estimate
from octmonai.signal.noise import estimate_floor, with_measured_floor
from octmonai.signal.quantisation import FULL_BITS, HARMLESS_DB, quantisation_db, truncate
from octmonai.signal.reconstruction import admit, examples_of
from octmonai.signal.repeats import average_deviation, average_power
from octmonai.signal.texture import add_texture
from octmonai.threads import in_parallel

ModelSource = Model | str | PathLike[str] | None


class Restored(NamedTuple):
    image: np.ndarray  # dBFS
    deviation: np.ndarray | None = None  # in dB
    picture: np.ndarray | None = None  # a picture model's own output, before it was enlarged


def restore(
    codes: np.ndarray,
    scanner: Scanner,
    bits: int | None = None,
    model: ModelSource = None,
    texture: bool = False,
    seed: int = 0,
) -> np.ndarray:
    """Like `reconstruct`, with the same shape and scale, but nearer the full-depth image.

    `model` is a trained bundle folder, or the shipped model if None. `texture` adds synthetic
    speckle that `seed` fixes.
    """
    volume, model, scanner = _prepare_array(codes, scanner, bits, model, needs_error=texture)
    images, _ = restore_volume(volume, scanner, model, seed if texture else None)
    images = average_power(images, scanner.repeats)
    return images if np.ndim(codes) == 3 else images[0]


def restore_with_uncertainty(
    codes: np.ndarray, scanner: Scanner, bits: int | None = None, model: ModelSource = None
) -> tuple[np.ndarray, np.ndarray]:
    """`restore`'s images, and each pixel's expected error as a standard deviation in dB."""
    volume, model, scanner = _prepare_array(codes, scanner, bits, model, needs_error=True)
    images, deviations = restore_volume(volume, scanner, model, uncertainty=True)
    images = average_power(images, scanner.repeats)
    deviations = average_deviation(deviations, scanner.repeats)
    return (images, deviations) if np.ndim(codes) == 3 else (images[0], deviations[0])


def _prepare_array(
    codes: np.ndarray, scanner: Scanner, bits: int | None, model: ModelSource, needs_error: bool
) -> tuple[np.ndarray, Model, Scanner]:
    volume, scanner = admit(codes, scanner, None)
    scanner = with_measured_floor(scanner, examples_of(volume))
    model, coarse = prepare(model, scanner, bits, examples_of(volume), needs_error)
    return np.asarray(truncate(volume, scanner.bits, coarse.bits)), model, coarse


def prepare(
    source: ModelSource,
    recorded: Scanner,
    bits: int | None,
    examples: Iterable[np.ndarray],
    needs_error: bool = False,
) -> tuple[Model, Scanner]:
    """The model and the scanner that restore a recording at `bits`, with one floor for all of it.

    The floor is the scanner's; or else the one that the model was adapted to; or else estimated
    from `examples`, which are some of the B-scans before truncation.
    """
    model, scanner = match(
        source, recorded if bits is None else recorded.at_bits(bits), needs_error
    )
    if model.card.picture_size:
        return model, scanner
    if scanner.noise_db is None:
        scanner = scanner.replace(noise_db=estimate_floor([*examples], recorded))
        note(
            f"noise_db is not set; using {scanner.noise_db}, estimated from the "
            f"{recorded.bits}-bit codes. Measure it with --background for a truer image."
        )
    if not (worth_restoring(scanner) or scanner.lossy):
        note(f"There is nothing to remove, so this is the plain image: {_why_harmless(scanner)}.")
    return model, scanner


def _why_harmless(scanner: Scanner) -> str:
    if scanner.bits >= FULL_BITS or scanner.noise_db is None:
        return f"{scanner.bits} bits are already full depth"
    return (
        f"restoration removes quantisation noise, and that of {scanner.bits} bits lies "
        f"{scanner.noise_db - quantisation_db(scanner):.0f} dB below the scanner's own noise"
    )


@cache
def shipped_model() -> Model:
    return load_model(bundle_path())


def as_model(model: ModelSource) -> Model:
    return model if isinstance(model, Model) else load_model(model) if model else shipped_model()


def match(
    source: ModelSource, scanner: Scanner, needs_error: bool = False
) -> tuple[Model, Scanner]:
    """The model for this scanner's codes, and the scanner with the levels that the model knows."""
    model = as_model(source)
    card, trained = model.card, model.card.scanner
    check_restores_fringes(model)
    if trained and trained.samples != scanner.samples:
        raise InputError(
            f"{model.folder} was trained for a scanner of {trained.samples} samples, not "
            f"{scanner.samples}. Train it on this scanner, or leave out --model."
        )
    if card.picture_size and trained:
        if scanner.bits not in card.bits:
            raise InputError(
                f"{model.folder} restores codes of {card.bits} bits, and these have "
                f"{scanner.bits}. Give such a depth with --bits, or use another model."
            )
        if scanner.flip_depth != trained.flip_depth:
            raise InputError(f"{model.folder} was trained with another flip_depth. Set the same.")
        if needs_error:
            raise InputError(
                f"{model.folder} is a {card.method} model, which has no uncertainty or texture. "
                "Leave those out, or use the default method."
            )
        return model, scanner.replace(
            display_db=trained.display_db, depth_range=trained.depth_range
        )
    if trained and scanner.bits not in card.bits:
        if worth_restoring(scanner):
            note(
                f"{model.folder} was not trained for {scanner.bits} bits; using the shipped model."
            )
        model = shipped_model()
    elif trained and scanner.noise_db is None:
        note(f"noise_db is not set; using {trained.noise_db}, which the model was trained with.")
        scanner = scanner.replace(noise_db=trained.noise_db)
    if scanner.bits not in model.card.bits and scanner.bits < FULL_BITS:
        raise InputError(f"{scanner.bits}-bit codes cannot be restored. Record at least 2 bits.")
    return model, scanner


def check_restores_fringes(model: Model) -> None:
    if not model.card.bits:
        raise InputError(f"{model.folder} is a model of images, not of fringes. Use another model.")


def worth_restoring(scanner: Scanner) -> bool:
    """Whether the quantiser's noise matters beside the scanner's own, as far as is known."""
    quiet = (
        scanner.noise_db is not None and quantisation_db(scanner) <= scanner.noise_db - HARMLESS_DB
    )
    return scanner.bits < FULL_BITS and not quiet


def restore_volume(
    volume: np.ndarray,
    scanner: Scanner,
    model: Model,
    texture_seed: int | None = None,
    uncertainty: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """The images of decoded codes, and their deviations if asked for (else none of them)."""
    images = np.empty((len(volume), scanner.depths, volume.shape[1]), np.float32)
    deviations = np.empty_like(images if uncertainty else images[:0])

    def one(index: int) -> None:
        images[index], deviation, _ = restore_bscan(volume[index], scanner, model, texture_seed)
        if uncertainty:
            deviations[index] = deviation

    if model.card.picture_size:  # torch shares out each of these large layers itself
        for index in range(len(volume)):
            one(index)
    else:
        in_parallel(one, len(volume))
    return images, deviations


def restore_bscan(
    codes: np.ndarray, scanner: Scanner, model: Model, texture_seed: int | None = None
) -> Restored:
    """One B-scan of decoded codes, with a model and scanner that `match` gave."""
    if size := model.card.picture_size:
        plain = reconstruct_bscan(codes, scanner)
        picture = model.predict(resize(to_picture(plain, scanner), size)[None])[0]
        return Restored(from_picture(picture, plain, scanner), picture=picture)
    features, noise_db, trust = gather_evidence(codes, scanner)
    output = model.predict(features) if trust.any() else None
    if output is not None and trust.min() == 1 and texture_seed is None:
        return Restored(*own_estimate(output, len(codes), noise_db, scanner))
    plain = reconstruct_bscan(codes, scanner)
    image, deviation = finish(output, plain, noise_db, trust, scanner)
    if texture_seed is not None:
        image = add_texture(image, deviation * trust, plain, texture_seed)
    return Restored(image, deviation)
