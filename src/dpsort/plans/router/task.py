"""A router's settings, once checked."""

from typing import Literal, NamedTuple, get_args

from dpsort.plans.layout import Operand

Score = Literal["softmax", "sigmoid", "sqrtsoftplus"]
SCORES: tuple[Score, ...] = get_args(Score)
"""In the order of Score in sycl/router/scores.hpp."""
MAX_EXPERTS = 16_384
_SOFTMAX = SCORES.index("softmax")


class Weighting(NamedTuple):
    """Mirrors Weighting in sycl/router/scores.hpp."""

    score: int
    over_chosen: bool
    over_all: bool
    scale: float

    @classmethod
    def of_chosen(cls, score: str, normalize: bool, scale: float) -> "Weighting":
        return cls(SCORES.index(score), normalize, score == "softmax" and not normalize, scale)

    @classmethod
    def of_all(cls, score: str) -> "Weighting":
        return cls(SCORES.index(score), over_chosen=False, over_all=True, scale=1.0)

    @property
    def is_softmax(self) -> bool:
        return self.score == _SOFTMAX


class Groups(NamedTuple):
    number: int
    kept: int
    summed: int
    """How many of its best experts make a group's score."""
    sums_logits: bool


class LossFactor(NamedTuple):
    known: float
    tokens: Operand | None = None
    """A 0-d array. If there is one, the kernels divide `known` by its square."""


class Routing(NamedTuple):
    k: int
    weighting: Weighting
    groups: Groups | None = None
    weighs_all: bool = False
    """The experts that aren't chosen get their weights too, in place of zeros."""
