"""Tuning of the ESIMD sort kernels. Patience and the order of tiles come from the device's `SortTuning`."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class EsimdTuning:
    sweep_items: Mapping[int, int]
    """Keys per thread, a multiple of 32, by the most bytes that a key and its value take in registers."""
    on_chip_items: int
    histogram_bytes: int


# Unmeasured. The tiles fill most of the 128 KB of local memory, and compile without spills.
TABLE = {"pvc": EsimdTuning(sweep_items={4: 320, 8: 160, 12: 96, 16: 64}, on_chip_items=128, histogram_bytes=64 << 10)}
