"""The named tuples that the router's functions return."""

from typing import Any, NamedTuple


class WeightsAndIndices(NamedTuple):
    weights: Any
    indices: Any


class ProbsAndMask(NamedTuple):
    probs: Any
    mask: Any


class ScoresAndMask(NamedTuple):
    scores: Any
    mask: Any
