"""The restorer's input and target, as dictionary transforms of one B-scan (1, aline, sample)."""

from collections.abc import Hashable

import numpy as np
from monai.utils import convert_to_numpy

from octmonai.data.transforms import ScannerMapTransform, codes_of, recorded_by
from octmonai.scanner import Scanner
from octmonai.signal.display import BLACK_BELOW_NOISE_DB
from octmonai.signal.evidence import gather_evidence
from octmonai.signal.finishing import finish
from octmonai.signal.reflectors import keep_faint_reflectors


class RestorerInputd(ScannerMapTransform):
    """Codes to evidence. It leaves the rest of `Evidence` under `"noise_db"` and `"trust"`."""

    def convert(self, array: np.ndarray, scanner: Scanner, item: dict, key: Hashable) -> np.ndarray:
        codes = codes_of(array, scanner, item)[0]
        features, item["noise_db"], item["trust"] = gather_evidence(codes, scanner.decoded())
        return features


class SubtractNoiseFloord(ScannerMapTransform):
    """After `RestorerInputd`: dBFS to the restorer's target, dB above `"noise_db"`.

    It is clipped 3 dB below the floor, since the nulls of noise are not worth predicting.
    """

    def convert(self, array: np.ndarray, scanner: Scanner, item: dict, key: Hashable) -> np.ndarray:
        array = (
            array[..., ::-1, :] if scanner.flip_depth else array
        )  # evidence starts at zero delay
        return np.maximum(array - np.float32(item["noise_db"]), -BLACK_BELOW_NOISE_DB)


class RestorerOutputd(ScannerMapTransform):
    """The restorer's output to a dBFS image, with its expected error left under `"uncertainty"`.

    It needs what `RestorerInputd` left, with the evidence under `"image"`, and the plain dBFS image
    under `"plain"`.
    """

    def convert(self, array: np.ndarray, scanner: Scanner, item: dict, key: Hashable) -> np.ndarray:
        plain, trust = convert_to_numpy(item["plain"])[0], convert_to_numpy(item["trust"])
        scanner = recorded_by(scanner, item, "plain")
        output = keep_faint_reflectors(array.copy(), convert_to_numpy(item["image"]))
        image, deviation = finish(output, plain, float(item["noise_db"]), trust, scanner)
        item["uncertainty"] = deviation[None]
        return image[None]
