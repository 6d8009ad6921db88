"""The policies of the kernels that scatter keys. Each mirrors the struct of its name under sycl/sort/."""

from typing import NamedTuple

from dpsort.plans.facts import LANES
from dpsort.plans.policies import as_initializer

SUBGROUP_STEP = 4 * LANES
"""The keys that a sub-group takes at a time from a short tile."""


class TilePolicy(NamedTuple):
    threads: int
    items: int
    digit_bits: int
    ranks_by_atomics: bool

    def __str__(self) -> str:
        return as_initializer(self)


class SweepPolicy(NamedTuple):
    tile: TilePolicy
    lookback_window: int
    turns: str

    def __str__(self) -> str:
        return as_initializer(self)


class ScatterPolicy(NamedTuple):
    tile: TilePolicy
    sector_items: int
    summed_shares: int

    def __str__(self) -> str:
        return as_initializer(self)
