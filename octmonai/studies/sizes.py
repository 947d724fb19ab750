"""How large a study is: its simulated data, its networks and their training time."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from octmonai.errors import InputError


class Size(NamedTuple):
    name: str
    minutes: float | None  # of each network; None is its whole schedule
    eyes: Mapping[str, int]  # B-scans of each region
    cohorts: Mapping[str, Mapping[str, int]]  # `simulate_cohort`'s sizes for each tissue
    overrides: Mapping[str, Mapping[str, Any]] = {}  # of each method's config
    paper_steps: int | None = None  # for the second paper's networks, in place of `minutes`

    def with_minutes(self, minutes: float | None) -> "Size":
        if minutes is not None and not 0 < minutes < math.inf:
            raise InputError(f"nothing can train for {minutes:g} minutes. Give more than 0.")
        return self._replace(minutes=minutes, paper_steps=None) if minutes else self

    @property
    def settings(self) -> dict[str, Any]:
        return {"size": self.name, "minutes": self.minutes}

    def options(self, method: str) -> dict[str, Any]:
        """For the bundle that trains `method`."""
        return {"max_minutes": self.minutes, **self.overrides.get(method, {})}


def _cohorts(**sizes: tuple[int, int]) -> dict[str, dict[str, int]]:
    return {kind: {"subjects": size[0], "bscans": size[1]} for kind, size in sizes.items()}


_PAPERS_EYES = {"macula": 200, "nerve_head": 120}
_NARROW = {"network_def::width": 8}
_NARROW_GAN = _NARROW | {"discriminator_width": 8}
_UNTUNED = {"choices": {"noise": [0.06]}}

TRIAL = Size(
    "trial",
    minutes=0.05,
    eyes={"macula": 20, "nerve_head": 12},
    cohorts=_cohorts(breast=(24, 1), chicken=(24, 1), twins=(24, 1)),
    overrides={"pix2pix": _NARROW_GAN, "cyclegan": _NARROW_GAN, "unet": _NARROW}
    | dict.fromkeys(("sbd", "ksvd", "lmc"), _UNTUNED),
)
SMALL = Size(
    "small",
    1.25,
    _PAPERS_EYES,
    _cohorts(breast=(132, 5), chicken=(24, 4), twins=(40, 3)),
    paper_steps=5000,
)
# The second paper has 22,072 images of eleven people.
PAPER = Size(
    "paper", None, _PAPERS_EYES, _cohorts(breast=(11, 2007), chicken=(24, 100), twins=(40, 25))
)
SIZES = {size.name: size for size in (TRIAL, SMALL, PAPER)}
