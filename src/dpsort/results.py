"""The named tuples that functions return."""

from typing import Any, NamedTuple


class ValuesAndIndices(NamedTuple):
    values: Any
    indices: Any


class KeysAndValues(NamedTuple):
    keys: Any
    values: Any


class WeightsAndIndices(NamedTuple):
    weights: Any
    indices: Any


class ProbsAndMask(NamedTuple):
    probs: Any
    mask: Any


class ScoresAndMask(NamedTuple):
    scores: Any
    mask: Any


class ExpertGroups(NamedTuple):
    order: Any
    offsets: Any
    block_experts: Any
