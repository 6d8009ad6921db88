"""Tuning of the partition sort. Where it names no tiles of its own, it takes those of the sort's table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from dpsort.plans.tuning.sort import TileShape


class Costs(NamedTuple):
    """Mirrors PartitionCosts: in passes of onesweep over the same keys."""

    scatter: float = 1.0
    bucket_sort: float = 1.1
    histogram: float = 0.35


_USUAL_COSTS = Costs()


@dataclass(frozen=True, eq=False)
class PartitionTuning:
    merged_length: int
    """Neighbouring buckets are sorted together up to this length."""
    sample: TileShape
    """Its size is the most keys that splitters are selected from. With 1 thread, that and the counting are serial."""

    # The sample.
    wide_sample: TileShape | None = None
    """For a pass of 512 buckets."""
    keys_per_sample: int = 200
    """The most. Samples lie closer where the chip holds only short runs."""
    groups_per_sample: int = 64
    """The most that share the sorting of one. A power of two, up to 128."""
    salts_samples: bool = True
    """Tests turn it off, to know where a sample is taken."""
    spread: float = 2.7
    """The longest bucket to plan for, over the mean: two shares if a common key lies in it, and the sample's noise."""

    # The count.
    counting_threads: int = 512
    counting_groups_per_unit: int = 2
    counted_samples: int = 1 << 21
    """Fewer would need more slack than the bound on scratch leaves."""
    least_stride_bytes: int = 64
    """The first pass counts only a sample if that leaves this much between its keys."""
    slack_samples: int = 200
    """Room for a bucket beyond 1/32 over its estimate. Together they cover 5 standard deviations at any size."""

    # The scatter. Tables are by the bytes that a key and its value take in registers.
    lone_key_tiles: Mapping[int, TileShape] = field(default_factory=dict)
    """For keys that carry nothing."""
    wide_tiles: Mapping[int, TileShape] = field(default_factory=dict)
    """For a first pass of 512 buckets, where that spares a second."""
    one_wave_tiles: Mapping[int, tuple[TileShape, ...]] = field(default_factory=dict)
    """Smallest first, for inputs that fit one for each compute unit."""
    most_prefix_items: int | None = None
    """Caps a thread's items in the sweeps of a sort with `lengths`. A short prefix's tiles all run at once, so its
    sweep lasts as long as one tile. Shorter tiles cost a full row a few percent."""
    least_tile: int = 2048
    prefetched_waves: tuple[float, float] = (0, 0)
    """How far ahead of its own tile a group prefetches another: for keys alone, and with values."""
    host_bound_length: int = 1 << 18
    """Up to here the host takes longer than the device, so ListBuckets is an epilogue, which costs the device 1 us."""

    # The bucket sort.
    bucket_tiles: tuple[TileShape, ...] = ()
    """Smallest first, where one launch sorts all buckets."""
    size_classes: Mapping[tuple[bool, bool], tuple[TileShape, ...]] = field(default_factory=dict)
    """Where each size gets a launch, those under the longest that fits: by 64-bit keys or not, and values or not."""
    by_size_from: int = 1 << 23
    """From so many keys on, the buckets of two passes get a launch for each size."""
    least_keys_per_oversized: int = 1 << 16
    """The fallback's counts for one oversized bucket take up to 8 KB of scratch."""
    quick_length: int = 12_288
    """The tiles for longer buckets are slow, and a wide pass is better."""

    # Whether it pays.
    costs: Costs = _USUAL_COSTS
    passes: tuple[int, ...] = (1, 2, 3)
    """The first number that leaves buckets short enough is taken."""
    long_from: int = 1 << 24
    """From so many keys on, the device may turn to onesweep. Before, the idle launches would cost too much."""
    least_saved_bytes: tuple[int, int] = (0, 64 << 20)
    """What onesweep sweeps in the time that the further launches take: with one pass, and with more."""
    least_saved_passes: tuple[float, float] = (1.0, 0.3)
    """Repeated keys can cost the bucket sort a pass more. The second is for long sorts."""
    longest_32_bit_row: tuple[int, int] = (1 << 24, 1 << 24)
    """For keys alone, and with values. A longer row waits so long for its slowest bucket, if keys repeat or cluster,
    that a radix sort is the better choice until `long_from`."""


_SHORT_WAVE = (TileShape(512, 4), TileShape(1024, 8))
_WIDE_KEY_CLASSES = (TileShape(288, 12, 4), TileShape(384, 12, 3), TileShape(640, 12, 2), TileShape(1024, 12))
_HOPPER = PartitionTuning(
    merged_length=4480,
    sample=TileShape(512, 9, 2),
    wide_sample=TileShape(1024, 11),
    lone_key_tiles={8: TileShape(320, 28, 2)},
    wide_tiles={size: TileShape(512, items, 2) for size, items in {4: 28, 8: 16, 12: 10, 16: 8}.items()},
    one_wave_tiles={8: (*_SHORT_WAVE, TileShape(1024, 16)), 12: (*_SHORT_WAVE, TileShape(1024, 10)), 16: _SHORT_WAVE},
    most_prefix_items=12,
    prefetched_waves=(1, 0.5),
    bucket_tiles=(
        TileShape(384, 12, 3),
        TileShape(640, 12, 2),
        TileShape(1024, 12),
        TileShape(608, 28),
        TileShape(1024, 20),
    ),
    size_classes={
        (False, False): (TileShape(288, 12, 4), TileShape(224, 20, 5), TileShape(320, 20, 3), TileShape(512, 20, 2)),
        (False, True): (TileShape(384, 12, 3), TileShape(640, 12, 2)),
        (True, False): _WIDE_KEY_CLASSES,
        (True, True): _WIDE_KEY_CLASSES,
    },
    longest_32_bit_row=(1_450_000, 436_000),
)

_CUDA = PartitionTuning(3072, TileShape(512, 9), prefetched_waves=(1, 0.5))

# The costs are ratios of the instructions that Intel's machine code executes: see docs/intel.md.
_XE_NARROW = PartitionTuning(3072, TileShape(512, 7), costs=Costs(scatter=1.2, bucket_sort=1.33, histogram=0.25))
_XE_WIDE = PartitionTuning(
    3072,
    TileShape(512, 9),
    lone_key_tiles={4: TileShape(512, 19)},
    costs=Costs(scatter=1.3, bucket_sort=2.85, histogram=0.5),
)

# Only the first row and the last are measured.
TABLE = {
    "hopper": _HOPPER,
    "blackwell": _HOPPER,
    "cuda": _CUDA,
    "turing": _CUDA,
    "pvc": _XE_WIDE,
    "arc-b": _XE_WIDE,
    "arc-a": _XE_NARROW,
    "xe-integrated": _XE_NARROW,
    # On an unknown GPU a partition's sweep may well spill, so it is taken to be slow.
    "sycl-gpu": PartitionTuning(3072, TileShape(256, 13), counting_threads=256, costs=Costs(scatter=1.5)),
    "cpu": PartitionTuning(
        merged_length=4096,
        sample=TileShape(1, 16_384),
        keys_per_sample=256,
        spread=1.6,
        groups_per_sample=1,
        counting_groups_per_unit=4,
        least_saved_bytes=(1 << 20, 1 << 20),
        long_from=0,
    ),
}
