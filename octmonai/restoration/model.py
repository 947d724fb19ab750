"""The models that restore fringes, and the one call that every interface reaches: `Restoration`."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, ClassVar, NamedTuple

import numpy as np

from octmonai.errors import InputError, naming_file, note, without_notes
from octmonai.io.recordings.recording import Recording
from octmonai.locations import RESTORATION
from octmonai.models.model import Model, Prediction, Signature, Source
from octmonai.scanner.keys import parse_mapping
from octmonai.scanner.profile import Scanner
from octmonai.signal.background import background
from octmonai.signal.bscan import reconstruct_bscan
from octmonai.signal.code_power import code_power, power_to_db
from octmonai.signal.display import PAPER_SIZE, from_picture, resize, to_picture
from octmonai.signal.evidence import CHANNELS, NEPERS_PER_DB, gather_evidence
from octmonai.signal.finishing import allowing_for_reflectors, finish, own_estimate
from octmonai.signal.floor import infer_floor
from octmonai.signal.noise import with_measured_floor
from octmonai.signal.quantisation import FULL_BITS, HARMLESS_DB, quantisation_db, truncate
from octmonai.signal.reconstruction import examples_of, validate_codes
from octmonai.signal.reflectors import keep_faint_reflectors
from octmonai.signal.repeats import average_deviation, average_power
from octmonai.signal.texture import add_texture
from octmonai.threads import in_parallel


class Restored(NamedTuple):
    image: np.ndarray  # dBFS
    deviation: np.ndarray | None = None  # in dB
    picture: np.ndarray | None = None  # a picture model's own output, before it was enlarged


@dataclass(frozen=True)
class Restoration:
    """A model that is ready for one scanner's decoded codes, as `FringeModel.prepare` gives it."""

    model: "FringeModel"
    scanner: Scanner
    floor_doubt_db: float = 0.0  # of a floor that was inferred
    texture_seed: int | None = None

    def __call__(self, codes: np.ndarray, uncertainty: bool = True) -> Restored:
        found = self.model.restore_bscan(codes, self.scanner, self.texture_seed)
        if not uncertainty or found.deviation is None:
            return found
        smooth = (
            found
            if self.texture_seed is None
            else self.model.restore_bscan(codes, self.scanner, None)
        )
        plain = reconstruct_bscan(codes, self.scanner)
        deviation = allowing_for_reflectors(smooth.image, found.deviation, plain)
        above = smooth.image - np.float32((self.scanner.noise_db or 0) + self.floor_doubt_db)
        near_floor = 1 / (1 + np.exp(np.minimum(above * np.float32(NEPERS_PER_DB), 30)))
        return found._replace(deviation=np.hypot(deviation, self.floor_doubt_db * near_floor))

    @property
    def changes_the_image(self) -> bool:
        return worth_restoring(self.scanner) or self.scanner.lossy

    def volume(self, codes: np.ndarray, uncertainty: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The images of B-scans, and their deviations if asked for (else none of them)."""
        images = np.empty((len(codes), self.scanner.depths, codes.shape[1]), np.float32)
        deviations = np.empty_like(images if uncertainty else images[:0])

        def one(index: int) -> None:
            images[index], deviation, _ = self(codes[index], uncertainty)
            if uncertainty:
                deviations[index] = deviation

        self.model.for_each_bscan(one, len(codes))
        return images, deviations


class FringeModel(Model):
    title, bundle, shipped = "a model of fringes", RESTORATION, True
    command = "restore INPUT --model THIS_FOLDER --out restored.nii"
    has_uncertainty: ClassVar[bool] = False

    @abstractmethod
    def restore_bscan(
        self, codes: np.ndarray, scanner: Scanner, texture_seed: int | None
    ) -> Restored:
        """One B-scan of decoded codes."""

    @abstractmethod
    def _fitted_to(
        self, scanner: Scanner, recorded: Scanner, examples: Iterable[np.ndarray]
    ) -> Restoration:
        """The model for this scanner's codes, and the scanner with the levels that it needs."""

    def for_each_bscan(self, job: Callable[[int], None], count: int) -> None:
        in_parallel(job, count)

    def prepare(
        self,
        recorded: Scanner,
        bits: int | None = None,
        examples: Iterable[np.ndarray] = (),
        uncertainty: bool = False,
        texture_seed: int | None = None,
    ) -> Restoration:
        """For a recording's codes once they are truncated to `bits`. `examples` are some of its
        B-scans before that, from which one noise floor is estimated if none is known."""
        if (trained := self.card.scanner) and trained.samples != recorded.samples:
            raise InputError(
                f"{self.folder} was trained for a scanner of {trained.samples} samples, not "
                f"{recorded.samples}. Train it on this scanner, or leave out --model."
            )
        if (uncertainty or texture_seed is not None) and not self.has_uncertainty:
            raise InputError(
                f"{self.folder} is a {self.card.method} model, which has no uncertainty or "
                f"texture. "
                "Leave those out, or use the default method."
            )
        scanner = recorded if bits is None else recorded.at_bits(bits)
        return replace(self._fitted_to(scanner, recorded, examples), texture_seed=texture_seed)

    def infer(
        self,
        scans: Recording,
        bits: int | None = None,
        uncertainty: bool = False,
        texture: bool = False,
        seed: int = 0,
        **_: Any,
    ) -> Prediction:
        """Each B-scan has `"pred"`, and `"uncertainty"` if that is asked for."""
        with naming_file(scans):
            scans.measure_floor()
            restoration = self.prepare(
                scans.scanner, bits, scans.examples(), uncertainty, seed if texture else None
            )

        if self.has_uncertainty and worth_restoring(restoration.scanner):
            middle = scans[scans.intact[len(scans.intact) // 2]]
            note(
                how_far_to_trust(
                    truncate(middle, scans.scanner.bits, restoration.scanner.bits),
                    restoration.scanner,
                )
            )

        def bscans() -> Iterator[dict[str, np.ndarray]]:
            for chunk in scans.chunks(bits):
                images, deviations = restoration.volume(chunk, uncertainty)
                for at, image in enumerate(images):
                    yield {"pred": image} | ({"uncertainty": deviations[at]} if uncertainty else {})

        return Prediction(scans, bscans(), restoration)

    @property
    def signature(self) -> Signature:
        samples = self.card.scanner.samples if self.card.scanner else -1
        parameters = ("scanner", "string", ""), ("bit_depth", "long", 0)
        return Signature("uint16", (-1, -1, samples), parameters=parameters)

    def serve(
        self, data: np.ndarray, scanner: str = "", bit_depth: int = 0, **_: Any
    ) -> np.ndarray:
        """The profile is text, not a path, so that a served model reads no file for its caller."""
        profile = self.card.scanner
        if scanner:
            keys = parse_mapping(scanner, "scanner")
            profile = Scanner(**{k: v for k, v in keys.items() if k != "resample_origin"})
        elif not (profile and bit_depth):
            needed = "bit_depth or scanner" if profile else "scanner"
            raise InputError(f"the codes are not described. Give {needed} in params.")
        return restore(data, profile.at_bits(bit_depth) if bit_depth else profile, model=self)


class RestorerModel(FringeModel):
    """Ours: it works at the recording's own size, and knows its own error."""

    title, has_uncertainty = "a restorer of fringes", True

    def restore_bscan(
        self, codes: np.ndarray, scanner: Scanner, texture_seed: int | None
    ) -> Restored:
        features, noise_db, trust = gather_evidence(codes, scanner)
        output = self.predict(features) if trust.any() else None
        # A stored model keeps giving its own numbers, and those of 0.1 had no shading.
        if output is not None and not self.card.octmonai_version.startswith("0.1."):
            output = keep_faint_reflectors(output, features)
        if output is not None and trust.min() == 1 and texture_seed is None:
            return Restored(*own_estimate(output, len(codes), noise_db, scanner))
        plain = reconstruct_bscan(codes, scanner)
        image, deviation = finish(output, plain, noise_db, trust, scanner)
        if texture_seed is not None:
            image = add_texture(image, deviation * trust, plain, texture_seed)
        return Restored(image, deviation)

    def _fitted_to(
        self, scanner: Scanner, recorded: Scanner, examples: Iterable[np.ndarray]
    ) -> Restoration:
        model, trained = self, self.card.scanner
        if trained and scanner.bits not in self.card.bits:
            if worth_restoring(scanner):
                note(
                    f"{self.folder} was not trained for {scanner.bits} bits; using the shipped "
                    f"model."
                )
            model = RestorerModel.load(None, self._device)
        elif trained and scanner.noise_db is None:
            note(
                f"noise_db is not set; using {trained.noise_db}, which the model was trained with."
            )
            scanner = scanner.replace(noise_db=trained.noise_db)
        if scanner.bits not in model.card.bits and scanner.bits < FULL_BITS:
            raise InputError(
                f"{scanner.bits}-bit codes cannot be restored. Record at least 2 bits."
            )
        doubt_db = 0.0
        if scanner.noise_db is None:
            level_db, doubt_db = infer_floor([*examples], recorded)
            scanner = scanner.replace(noise_db=level_db)
            note(
                f"noise_db is not set; using {level_db} ± {doubt_db:.0f}, estimated from the "
                f"{recorded.bits}-bit codes. Measure it with --background for a truer image."
            )
        if not (worth_restoring(scanner) or scanner.lossy):
            note(
                f"There is nothing to remove, so this is the plain image: {_why_harmless(scanner)}."
            )
        return Restoration(model, scanner, doubt_db)

    def network_channels(self) -> tuple[list[str], list[str]]:
        return list(CHANNELS), ["dB above the noise floor", "standard deviation in dB"]


class PictureModel(FringeModel):
    """The first paper's methods, which map a resized picture of the plain image to a better one."""

    def restore_bscan(
        self, codes: np.ndarray, scanner: Scanner, texture_seed: int | None
    ) -> Restored:
        plain = reconstruct_bscan(codes, scanner)
        resized = resize(to_picture(plain, scanner), self.card.picture_size or PAPER_SIZE)
        picture = self.predict(resized[None])[0].clip(0, 1)
        return Restored(from_picture(picture, plain, scanner), picture=picture)

    def for_each_bscan(self, job: Callable[[int], None], count: int) -> None:
        for index in range(count):  # torch shares out each of these large layers itself
            job(index)

    def _fitted_to(
        self, scanner: Scanner, recorded: Scanner, examples: Iterable[np.ndarray]
    ) -> Restoration:
        trained = self.card.scanner or scanner
        if scanner.bits not in self.card.bits:
            raise InputError(
                f"{self.folder} restores codes of {self.card.bits} bits, and these have "
                f"{scanner.bits}. Give such a depth with --bits, or use another model."
            )
        if scanner.flip_depth != trained.flip_depth:
            raise InputError(f"{self.folder} was trained with another flip_depth. Set the same.")
        return Restoration(
            self, scanner.replace(display_db=trained.display_db, depth_range=trained.depth_range)
        )

    def graphs(self) -> Any:
        if self.card.network == "denoiser":
            raise InputError(
                f"{self.folder} is a classical method, not a network. Export it for MLflow."
            )
        return super().graphs()


def restore(
    codes: np.ndarray,
    scanner: Scanner | str | PathLike[str],
    bits: int | None = None,
    model: Source = None,
    texture: bool = False,
    seed: int = 0,
) -> np.ndarray:
    """Like `reconstruct`, with the same shape and scale, but nearer the full-depth image.

    `model` is a trained bundle folder, or the shipped model if None. `texture` adds synthetic
    speckle that `seed` fixes.
    """
    return _restore_array(codes, scanner, bits, model, False, seed if texture else None)[0]


def restore_with_uncertainty(
    codes: np.ndarray,
    scanner: Scanner | str | PathLike[str],
    bits: int | None = None,
    model: Source = None,
) -> tuple[np.ndarray, np.ndarray]:
    """`restore`'s images, and each pixel's expected error as a standard deviation in dB."""
    return _restore_array(codes, scanner, bits, model, True, None)


def _restore_array(
    codes: np.ndarray,
    scanner: Any,
    bits: int | None,
    model: Source,
    uncertainty: bool,
    texture_seed: int | None,
) -> tuple[np.ndarray, np.ndarray]:
    volume, scanner = validate_codes(codes, scanner, None)
    scanner = with_measured_floor(scanner, examples_of(volume))
    restoration = FringeModel.load(model).prepare(
        scanner, bits, examples_of(volume), uncertainty, texture_seed
    )
    coarse = np.asarray(truncate(volume, scanner.bits, restoration.scanner.bits))
    images, deviations = restoration.volume(coarse, uncertainty)
    images = average_power(images, scanner.repeats)
    deviations = average_deviation(deviations, scanner.repeats) if uncertainty else images
    return (images, deviations) if np.ndim(codes) == 3 else (images[0], deviations[0])


def worth_restoring(scanner: Scanner) -> bool:
    """Whether the quantiser's noise matters beside the scanner's own, as far as is known."""
    quiet = (
        scanner.noise_db is not None and quantisation_db(scanner) <= scanner.noise_db - HARMLESS_DB
    )
    return scanner.bits < FULL_BITS and not quiet


def how_far_to_trust(codes: np.ndarray, scanner: Scanner) -> str:
    """From the fringe's own size in steps of the converter, which a bit depth does not tell."""
    power = code_power(codes, background(codes, scanner), scanner)
    steps = math.sqrt(max(power.total - power.quantiser, 0) / (12 * power.uniform))
    level = power_to_db(power.quantiser + 1e-12, scanner)
    verdicts = {
        0.05: "Trust only its brightest surfaces",
        0.3: "Trust its layers, but not their small features",
        math.inf: "Small features of bright tissue can be trusted",
    }
    return (
        f"The fringe's deviation is {steps:.2g} steps of the converter, whose noise lies at "
        f"{level:.0f} dBFS. {next(words for most, words in verdicts.items() if steps < most)}; "
        "what is fainter than that noise is drawn from its surroundings."
    )


def _why_harmless(scanner: Scanner) -> str:
    if scanner.bits >= FULL_BITS or scanner.noise_db is None:
        return f"{scanner.bits} bits are already full depth"
    return (
        f"restoration removes quantisation noise, and that of {scanner.bits} bits lies "
        f"{scanner.noise_db - quantisation_db(scanner):.0f} dB below the scanner's own noise"
    )


def restoring_with(model: FringeModel) -> Callable[[np.ndarray, Scanner], np.ndarray]:
    """The model as a function from one B-scan's codes and their scanner to its image."""

    def method(codes: np.ndarray, scanner: Scanner) -> np.ndarray:
        with without_notes():
            return model.prepare(scanner, None, [codes])(codes).image

    return method
