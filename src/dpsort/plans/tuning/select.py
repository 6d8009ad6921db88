"""Tuning of the selection kernels, and the dispatcher's constants."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from dpsort.plans.tuning.sort import TileShape


class RowTile(NamedTuple):
    """A block of sycl/select/row_search.hpp."""

    threads: int
    capacity: int
    """The items that it holds; a little over half as many of 64-bit keys."""
    resident_groups: int = 1
    sets: int = 64
    row_bytes: int = 64 << 10
    """Longer rows take a larger tile."""


@dataclass(frozen=True, eq=False)
class SelectTuning:
    row_tiles: tuple[RowTile, ...]
    """Smallest first. With a compute unit for each block, the last is taken."""
    sampling_tiles: tuple[RowTile, RowTile]
    """With a compute unit for each block, and without."""
    grid_tile: TileShape
    """Its size is the shortest part of a row. One thread gives the kernels their form for a CPU."""
    guesses: int = 2
    salts_samples: bool = True
    """Whether a sample's places depend on the row's address. Tests turn it off, to build inputs that mislead it."""

    cluster_shares: Mapping[int, float] = field(default_factory=lambda: {1: 1.0})
    """By a cluster's size, smallest first: the part of the compute units that such clusters can fill at once."""
    unshared_keys: int = 0
    """Up to the cost of so many keys, a cluster's syncs take longer than it saves."""
    cluster_keys: int = 1024
    """A cluster grows while its blocks have more keys than this each."""
    sampled_keys: int = 8192
    """The same for sampling, which has more syncs."""
    most_prefilters: int = 16
    """Where there are no clusters, so many blocks may filter a row, in a launch before its search."""
    prefilters_per_unit: float = 1
    prefiltered_bytes: int = 16 << 10
    """Pre-filters are doubled while each has more of the row than this."""
    prefilter_min_bytes: int = 160 << 10
    """What one block streams in the time that their launch takes."""

    prefetched_bytes: int = 0
    """What all blocks together prefetch while they guess."""
    first_prefetched_bytes: int = 0
    """The same before they know their rows' lengths. Padding may waste it, so it is what can arrive by then."""
    near_pages: int = 0
    """The most entries of a page table that a block copies to local memory."""
    serial_capacity: int = 0
    """Candidates that one work-item keeps. 0 where the serial path isn't used."""

    unsorted_row: int = 2048
    """With a compute unit for each, rows up to this length are selected from however much of them wins."""
    sorted_share: float = 1 / 3
    """If this much of a row is wanted best first, and it fits on chip, it is sorted."""
    dense_share: float = 1 / 32
    """If this much of a split row wins, one more read costs less than a sort by index."""
    gvr_min_n: int = 0
    """On shorter rows, `auto` makes no guess."""
    saturating_units: float = 0.35
    """This part of the compute units, streaming a row each, saturates memory."""
    split_min_bytes: int = 1 << 20
    """What one block streams in the time that the split paths' further launches take."""
    counted_bytes: int = 64 << 20
    """Up to this size, split rows are read twice for a middle rank: to count their keys, and then to filter."""
    cache_allowance: int = 12 << 20
    """The bytes that split rows' caches may take in all, beyond their share of the input."""
    narrow_index_limit: int = 1 << 31
    """From this row length on, rows are split, with 64-bit indices."""


_HOPPER = SelectTuning(
    row_tiles=(
        RowTile(128, 1536, 8, 32, 16 << 10),
        RowTile(256, 3584, 4),
        RowTile(512, 8192, 2, 128),
        RowTile(512, 8192),
    ),
    sampling_tiles=(RowTile(512, 8192), RowTile(512, 5632, 2, 128)),
    grid_tile=TileShape(512, 16, 2),
    # A cluster stays within one GPC, which has 16 or 18 multiprocessors, or on some chips fewer.
    cluster_shares={1: 1.0, 2: 1.0, 4: 1.0, 8: 0.9, 16: 0.85},
    unshared_keys=24_000,
    prefetched_bytes=6 << 20,
    first_prefetched_bytes=1 << 20,
    near_pages=2048,
)
_CUDA = replace(_HOPPER, cluster_shares={1: 1.0})
# With a page table, or for sampling, these nearly fill 64 KB.
_TURING = replace(
    _CUDA,
    row_tiles=(*_HOPPER.row_tiles[:2], RowTile(512, 4608, 1, 128)),
    sampling_tiles=(RowTile(512, 3328, 1, 128),) * 2,
    near_pages=1024,
)

_SYCL_GPU = SelectTuning((RowTile(256, 3072),), (RowTile(256, 3072),) * 2, grid_tile=TileShape(256, 16, 4))
_XE_NARROW = SelectTuning((RowTile(256, 2048), RowTile(512, 3072)), (RowTile(512, 3072),) * 2, TileShape(512, 16, 4))
_XE_WIDE = replace(_XE_NARROW, row_tiles=(RowTile(256, 2048), RowTile(512, 5120, sets=128)))

TABLE = {
    "hopper": _HOPPER,
    "blackwell": _HOPPER,  # Unmeasured, as are all below but the CPU.
    "cuda": _CUDA,
    "turing": _TURING,
    "sycl-gpu": _SYCL_GPU,
    "pvc": _XE_WIDE,
    "arc-b": _XE_WIDE,
    "arc-a": _XE_NARROW,
    "xe-integrated": _XE_NARROW,
    "cpu": replace(_SYCL_GPU, serial_capacity=16_384, grid_tile=TileShape(1, 1 << 14, 4), saturating_units=1.0),
}
