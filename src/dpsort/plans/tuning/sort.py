"""Tuning of the sort kernels."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeVar

from dpsort.plans.plan import Kernel

Entry = TypeVar("Entry")


class TileShape(NamedTuple):
    threads: int
    """1 selects the serial kernels."""
    items: int
    resident_groups: int = 1

    @property
    def size(self) -> int:
        return self.threads * self.items

    def kernel(self, header: str, name: str, parameters: tuple[Any, ...]) -> Kernel:
        return Kernel(header, name, parameters, self.threads, resident_groups=self.resident_groups)


def for_size(table: Mapping[int, Entry], register_bytes: int) -> Entry | None:
    """From a table by the most bytes that a key and its value take in registers, where nothing is narrower than 4."""
    return next((table[size] for size in sorted(table) if size >= register_bytes), None)


@dataclass(frozen=True, eq=False)
class SortTuning:
    sweep_tiles: Mapping[int, TileShape]
    """For passes with lookback. See `for_size`."""
    on_chip_tiles: tuple[TileShape, ...]
    """Smallest first, with 12, 20 or 28 items. Those that overflow local memory are passed over."""
    histogram_threads: int
    histogram_bytes: int
    histogram_groups_per_unit: int
    has_epilogues: bool = False
    """Whether the small steps of one row's sort are epilogues of the launches before them. Those need 256 threads."""
    lone_key_tiles: Mapping[int, TileShape] = field(default_factory=dict)
    """In place of entries of `sweep_tiles`, for keys that carry nothing."""
    scatter_tiles: Mapping[int, TileShape] = field(default_factory=dict)
    """For reduce-then-scan, with items in fours. A CPU has none."""
    most_reduced_keys: int = 0
    """Up to so many in all, reduce-then-scan beats onesweep."""
    least_share: int = 2048
    """The fewest keys that one of its groups takes."""
    most_sector_items: int = 16
    """A narrower array's sectors would take longer to carry than to write in parts."""
    summed_shares: int = 16
    """How many shares' counts a group loads at once."""
    tiny_length: int = 64
    """The longest run that shares a sub-group with others. No more than 32 times the tiny tile's items."""
    tiny_tile: TileShape = TileShape(128, 4)
    tiny_subgroups_per_unit: int = 32
    """Tiny runs are spread over so many before any takes more of them."""
    piece_tile: TileShape = TileShape(256, 12)
    """Sorts the pieces that are then merged."""
    merge_ways: int = 8
    """The most pieces that a launch merges. A multiple of 4."""
    most_merged_keys: int = 1 << 17
    longest_merged_row: int = 1 << 17
    narrow_passes: int = 1
    """A radix sort of so few passes beats merging."""
    lookback_window: int = 4
    """How many earlier tiles a group looks back at in one step."""
    prefetched_waves: tuple[float, float] = (0, 0)
    """How far ahead of its own tile a group prefetches another: for keys alone, and with values."""
    atomic_ranking: bool = False
    """Pays where local atomics are fast and serve lanes in order. It is verified, so it is exact anywhere."""
    tile_order: Literal["launch", "ticket", "reverse", "shuffled"] = "ticket"
    persistent: bool | None = None
    """Whether groups stride over the tiles, in place of tickets. None: where the device promises `concurrent`."""
    patience: int = 1 << 12
    """Fruitless status reads after which a group counts the missing tiles itself."""
    narrow_count_limit: int = 1 << 30
    """Past this row length, counts and status words have 64 bits. No published count includes the last tile."""
    wide_count_tile: int = 0
    """The first entry of `sweep_tiles` that leaves room in the registers for 64-bit counts."""
    narrow_index_limit: int = 1 << 32
    """Past this row length, indices travel as 64 bits."""

    def sweep_tile(self, register_bytes: int, *, has_values: bool) -> TileShape:
        entry = min(size for size in self.sweep_tiles if size >= register_bytes)
        return (not has_values and self.lone_key_tiles.get(entry)) or self.sweep_tiles[entry]


_HOPPER = SortTuning(
    sweep_tiles={
        4: TileShape(512, 32, 2),
        8: TileShape(512, 20, 2),
        12: TileShape(512, 12, 2),
        16: TileShape(512, 10, 2),
        24: TileShape(256, 14, 2),
    },
    lone_key_tiles={8: TileShape(512, 16, 2)},
    on_chip_tiles=(
        TileShape(32, 12, 32),
        TileShape(64, 20, 12),
        TileShape(128, 20, 6),
        TileShape(224, 20, 5),
        TileShape(320, 20, 3),
        TileShape(512, 20, 2),
        TileShape(768, 20),
        TileShape(608, 28),
        TileShape(1024, 20),
    ),
    scatter_tiles={
        4: TileShape(1024, 28),
        8: TileShape(1024, 12),
        12: TileShape(512, 20),
        16: TileShape(512, 12),
        24: TileShape(512, 8),
    },
    # Past the L2, the second read takes back what whole sectors gain. So it would in a onesweep whose groups took
    # several tiles each, and had to count them first. That is why sweeps write their runs as they come. Cache
    # hints, asynchronous copies and writing bin by bin make them no quicker either.
    most_reduced_keys=1 << 23,
    summed_shares=132,
    tiny_tile=TileShape(128, 4, 8),
    longest_merged_row=1 << 16,
    lookback_window=2,
    prefetched_waves=(0.5, 0.5),
    histogram_threads=1024,
    histogram_bytes=128 << 10,
    histogram_groups_per_unit=1,
    has_epilogues=True,
    atomic_ranking=True,
    tile_order="launch",
)

# Other NVIDIA GPUs from sm_80 on have as little as 99 KB of local memory, which two of these sweeps share.
_CUDA = replace(
    _HOPPER,
    sweep_tiles={size: TileShape(256, items, 2) for size, items in {4: 28, 8: 16, 12: 11, 16: 8, 24: 5}.items()},
    on_chip_tiles=(TileShape(32, 12, 16), TileShape(64, 20, 8), TileShape(256, 12, 3), TileShape(384, 20)),
    lone_key_tiles={},
    scatter_tiles={size: TileShape(512, items) for size, items in {4: 24, 8: 12, 16: 8, 24: 4}.items()},
    most_reduced_keys=1 << 22,
    histogram_bytes=64 << 10,
)

_SYCL_GPU = SortTuning(
    sweep_tiles={
        4: TileShape(512, 20),
        8: TileShape(512, 10),
        12: TileShape(256, 16),
        16: TileShape(256, 12),
        24: TileShape(256, 8),
    },
    on_chip_tiles=(TileShape(32, 12, 16), TileShape(128, 12, 4), TileShape(256, 12, 2), TileShape(512, 12)),
    histogram_threads=512,
    histogram_bytes=16 << 10,
    histogram_groups_per_unit=1,
    scatter_tiles={8: TileShape(256, 12), 24: TileShape(256, 4)},
)

# Two groups share an Xe-core's 128 KB of local memory. These are the longest tiles that fit and don't spill.
_XE_WIDE = SortTuning(
    sweep_tiles={
        4: TileShape(512, 22),
        8: TileShape(512, 11),
        12: TileShape(512, 7),
        16: TileShape(512, 5),
        24: TileShape(512, 3),
    },
    on_chip_tiles=(*_SYCL_GPU.on_chip_tiles, TileShape(768, 12)),
    histogram_threads=1024,
    histogram_bytes=32 << 10,
    histogram_groups_per_unit=2,
    wide_count_tile=12,
    scatter_tiles={8: TileShape(512, 8), 24: TileShape(512, 4)},
)

# Registers are half as wide here, so a thread holds fewer keys.
_XE_NARROW_ITEMS = {4: 12, 8: 6, 12: 4, 16: 3, 24: 2}

TABLE = {
    "hopper": _HOPPER,
    "blackwell": _HOPPER,  # Unmeasured.
    "cuda": _CUDA,  # Unmeasured.
    # Two of these sweeps share 64 KB. Unmeasured.
    "turing": replace(
        _CUDA,
        sweep_tiles={size: TileShape(256, items, 2) for size, items in {4: 16, 8: 8, 12: 5, 16: 4, 24: 2}.items()},
        on_chip_tiles=(*_CUDA.on_chip_tiles[:-1], TileShape(256, 20)),
        scatter_tiles={4: TileShape(512, 12), 8: TileShape(512, 8), 24: TileShape(256, 8)},
    ),
    # All these are unmeasured: `python -m benchmarks.tune_sort` prints a measured row.
    "sycl-gpu": _SYCL_GPU,
    "pvc": _XE_WIDE,
    "arc-b": _XE_WIDE,
    "arc-a": replace(
        _SYCL_GPU,
        sweep_tiles={size: TileShape(512, items) for size, items in _XE_NARROW_ITEMS.items()},
        histogram_groups_per_unit=4,
    ),
    "xe-integrated": SortTuning(
        sweep_tiles={size: TileShape(256, items) for size, items in _XE_NARROW_ITEMS.items()},
        on_chip_tiles=_SYCL_GPU.on_chip_tiles[:3],
        scatter_tiles={24: TileShape(256, 4)},
        histogram_threads=256,
        histogram_bytes=8 << 10,
        histogram_groups_per_unit=4,
    ),
    "cpu": SortTuning(
        # A work-item's arrays lie on its thread's stack, which may have only 2 MB.
        sweep_tiles={16: TileShape(1, 1 << 16), 24: TileShape(1, 1 << 15)},
        on_chip_tiles=(TileShape(1, 1 << 17),),
        tiny_length=0,
        most_merged_keys=0,
        histogram_threads=1,
        histogram_bytes=0,
        histogram_groups_per_unit=4,
        patience=1 << 20,
    ),
}
