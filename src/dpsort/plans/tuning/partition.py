"""Tuning of the partition sort. Its sweeps and its last step take their tiles from the sort's own table."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from dpsort.plans.tuning.sort import TileShape


class Costs(NamedTuple):
    """Mirrors FitDigits::Costs: in passes of onesweep over the same keys."""

    round: float = 1.0
    finish: float = 1.1
    histogram: float = 0.35
    crowded_pass: float = 3.0
    """A pass over the keys that crowd a bucket. More than 1, since the sample shows only some of the crowding."""


_USUAL_COSTS = Costs()


@dataclass(frozen=True, eq=False)
class PartitionTuning:
    merged_length: int
    """Neighbouring buckets are finished together up to this length."""
    sample: TileShape = TileShape(512, 32)
    last_sample: TileShape = TileShape(256, 16)
    """For the last round, whose errors no later round compounds."""
    lone_key_tiles: Mapping[int, TileShape] = field(default_factory=dict)
    """For the rounds, in place of the sort's own."""
    counting_threads: int = 512
    """1 selects the serial kernel."""
    counting_groups_per_unit: int = 4
    costs: Costs = _USUAL_COSTS
    rounds: tuple[int, ...] = (1, 2, 3)
    """The first number that leaves buckets short enough is taken."""
    least_saved_bytes: tuple[int, int] = (1 << 20, 64 << 20)
    """What onesweep sweeps in the time that the further launches take: with one round, and with more."""
    counted_samples: int = 1 << 21
    least_stride_bytes: int = 256
    """The first round counts only a sample if that leaves this much between its keys."""
    spare_samples: int = 200
    """Room for a bucket beyond 1/32 over its estimate. Together they cover 5 standard deviations at any size."""


_HOPPER = PartitionTuning(merged_length=4480, lone_key_tiles={8: TileShape(320, 28, 2)})
# On an unknown GPU a round's sweep may well spill, so it is taken to be slow.
_SYCL_GPU = PartitionTuning(merged_length=3072, sample=TileShape(256, 32), counting_threads=256, costs=Costs(round=1.5))
# Samples are spread over many threads, so that each one's share stays in its registers.
_XE_WIDE = PartitionTuning(merged_length=3072, sample=TileShape(1024, 8), last_sample=TileShape(512, 8))
_XE_NARROW = PartitionTuning(merged_length=3072, sample=TileShape(512, 8), last_sample=TileShape(512, 8))

TABLE = {
    "hopper": _HOPPER,
    "blackwell": _HOPPER,  # Unmeasured.
    "cuda": PartitionTuning(merged_length=3072),  # Unmeasured.
    "sycl-gpu": _SYCL_GPU,  # Unmeasured.
    "pvc": _XE_WIDE,  # Unmeasured.
    "arc-b": _XE_WIDE,  # Unmeasured.
    "arc-a": replace(_XE_NARROW, sample=TileShape(1024, 4), last_sample=TileShape(1024, 4)),  # Unmeasured.
    "xe-integrated": _XE_NARROW,  # Unmeasured.
    "cpu": PartitionTuning(
        merged_length=4096,
        counting_threads=1,
        sample=TileShape(256, 64),
        last_sample=TileShape(256, 64),
        least_saved_bytes=(1 << 20, 1 << 20),
    ),
}
