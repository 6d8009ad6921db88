"""Tuning of layout copies. The Hopper row and the CPU's are measured."""

from collections.abc import Mapping
from dataclasses import dataclass

from dpsort.plans.tuning.sort import TileShape


@dataclass(frozen=True, eq=False)
class CopyTuning:
    patches: Mapping[int, TileShape]
    """By the most bytes of one access. One thread selects the serial form."""
    groups_per_unit: int = 32
    transposed_width: int = 64
    """Of a transposed patch whose lines are over twice as long."""


_GPU = CopyTuning({8: TileShape(256, 8, 4), 16: TileShape(256, 4, 4)})
# Registers are half as wide here, so a thread holds fewer items.
_XE_NARROW = CopyTuning({16: TileShape(256, 4)}, transposed_width=32)

TABLE = {
    **dict.fromkeys(("hopper", "blackwell", "cuda", "turing", "pvc", "arc-b", "sycl-gpu"), _GPU),
    **dict.fromkeys(("arc-a", "xe-integrated"), _XE_NARROW),
    "cpu": CopyTuning({16: TileShape(1, 4096)}),
}
