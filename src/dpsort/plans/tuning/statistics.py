"""Tuning of quantiles, partitions, `unique` and searches. The H100's row and the CPU's are measured."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from dpsort.plans.tuning.sort import TileShape


@dataclass(frozen=True, eq=False)
class StatisticsTuning:
    threads: int = 256
    """Of the kernels whose threads work alone. 1 gives every kernel its form for a CPU."""
    groups_per_unit: int = 32
    """The most that those get. A thread that takes several items sets itself up once for all."""
    network_sizes: tuple[int, ...] = (4, 8, 12, 16, 24, 32, 48, 64)
    """Rows up to the last are sorted by a thread each."""
    network_bytes: int = 256
    """The most that a thread's radix keys may take."""
    network_batch: int = 1
    """Rows that a thread takes at a time."""
    least_searched_row: int = 0
    """Shorter rows are sorted."""
    most_requests: Mapping[str, int] = field(
        default_factory=lambda: {"subgroup": 2, "gvr": 4, "team": 4, "split_gvr": 5, "split_radix": 2}
    )
    """By the selection's path, the ranks that it finds in less time than a sort takes. Under 128, for partitions."""
    quickly_sorted_row: int = 1 << 14
    """A block sorts a row up to this length in the time of two searches."""
    unique_threads: int = 256
    unique_groups_per_unit: int = 8
    counting_threads: int = 1024
    """For `unique` of 8- and 16-bit keys."""
    least_counted_part: int = 1 << 15
    """There, the fewest keys that get a histogram of their own."""
    scatter_tile: TileShape = TileShape(256, 16)
    """A part of an inverse or of ranks: a power of two."""
    scattered_l2_share: float | None = 1.0
    """A row of those that is larger than this much of the L2 is written a part at a time."""
    ranks_in_step: int = 4
    """How many ranks a thread works out at a time, so that their loads overlap."""
    search_tile: TileShape | None = TileShape(256, 4, 4)
    """Of the queries in a tree. Without one, no tree is built."""
    search_waves: int = 4
    """Groups for each that is resident. Each loads the tree's top level, but more of them end more evenly."""
    tree_top_bytes: int = 20 << 10
    least_tree_queries: int = 1 << 18
    """Fewer in all don't pay for the launch that builds a tree."""
    most_tree_keys_per_query: int = 24
    bisection_tile: TileShape = TileShape(256, 1)
    """Of the queries that get no tree. A CPU takes groups too: its compiler makes a sub-group's loads one gather."""
    narrow_index_limit: int = 1 << 31
    """From this row length on, indices have 64 bits."""


_NVIDIA = StatisticsTuning()
_HOPPER = replace(_NVIDIA, scatter_tile=TileShape(1024, 32), scattered_l2_share=0.25)
_XE_WIDE = replace(_NVIDIA, network_sizes=(4, 8, 12, 16, 24, 32), network_bytes=128)
_SMALL = StatisticsTuning(
    network_sizes=(4, 8, 12, 16),
    network_bytes=64,
)

TABLE = {
    "hopper": _HOPPER,
    "blackwell": _HOPPER,
    "cuda": _NVIDIA,
    "turing": _NVIDIA,
    "pvc": _XE_WIDE,
    "arc-b": _XE_WIDE,
    "arc-a": _SMALL,
    "xe-integrated": _SMALL,
    "sycl-gpu": _SMALL,
    "cpu": StatisticsTuning(
        threads=1,
        groups_per_unit=8,
        network_sizes=(16, 64),
        network_bytes=512,
        network_batch=64,
        least_searched_row=1 << 14,
        quickly_sorted_row=0,
        most_requests={"split_gvr": 2},
        unique_threads=1,
        counting_threads=1,
        least_counted_part=1 << 17,
        scattered_l2_share=None,
        search_tile=None,
        bisection_tile=TileShape(256, 4),
    ),
}
