"""Tuning of quantiles, partitions and `unique`. The H100's row and the CPU's are measured."""

from dataclasses import dataclass, replace

from dpsort.plans.tuning.sort import TileShape


@dataclass(frozen=True, eq=False)
class StatisticsTuning:
    threads: int = 256
    """Of the kernels whose threads work alone. 1 gives every kernel its form for a CPU."""
    network_sizes: tuple[int, ...] = (4, 8, 12, 16, 24, 32, 48, 64)
    """Rows up to the last are sorted by a thread each."""
    network_bytes: int = 256
    """The most that a thread's ranks may take."""
    network_batch: int = 1
    """Rows that a thread takes at a time."""
    least_banded_row: int = 1 << 17
    """Shorter rows are sorted, which takes fewer launches and no tables for each row."""
    most_reads: int = 4
    """A sort costs about as much as reading the row for so many batches of targets. Under 32, for numbers of a byte."""
    sample: TileShape = TileShape(1024, 8)
    deviations: float = 4.5
    """A band misses its target about once in 100,000 calls."""
    collect_tile: TileShape = TileShape(512, 32, 2)
    """Its items are a multiple of 32."""
    search_threads: int = 512
    unique_tile: TileShape = TileShape(256, 16)
    scattered_l2_share: float | None = 1.0
    """An inverse larger than this much of the L2 is written a part at a time, after a sort that groups its items."""
    narrow_index_limit: int = 1 << 31
    """From this row length on, indices have 64 bits."""


_NVIDIA = StatisticsTuning()
_XE_WIDE = replace(_NVIDIA, network_sizes=(4, 8, 12, 16, 24, 32), network_bytes=128)
_SMALL = StatisticsTuning(
    network_sizes=(4, 8, 12, 16),
    network_bytes=64,
    sample=TileShape(256, 16),
    collect_tile=TileShape(256, 32, 4),
    search_threads=256,
)

TABLE = {
    "hopper": _NVIDIA,
    "blackwell": _NVIDIA,
    "cuda": _NVIDIA,
    "turing": replace(_NVIDIA, sample=TileShape(1024, 6)),  # Of 64-bit keys, no more fit 64 KB.
    "pvc": _XE_WIDE,
    "arc-b": _XE_WIDE,
    "arc-a": _SMALL,
    "xe-integrated": _SMALL,
    "sycl-gpu": _SMALL,
    "cpu": StatisticsTuning(
        threads=1,
        network_sizes=(16, 64),
        network_bytes=512,
        network_batch=64,
        least_banded_row=1 << 13,
        most_reads=8,
        sample=TileShape(1, 8192),
        collect_tile=TileShape(1, 4096),
        search_threads=1,
        unique_tile=TileShape(1, 1 << 15),
        scattered_l2_share=None,
    ),
}
