"""Tuning of the selection kernels, and the dispatcher's constants."""

from dataclasses import dataclass, replace

from dpsort.plans.tuning.sort import TileShape


@dataclass(frozen=True, eq=False)
class SelectTuning:
    on_chip_tiles: tuple[TileShape, ...]
    """For many rows, smallest first. A tile's size is the longest row that it holds."""
    few_rows_tile: TileShape
    """For rows with a compute unit each. Its size is the most candidates, or the longest row on chip."""
    many_rows_tile: TileShape
    """For many long rows. Smaller, so that one group's refining overlaps another's loads."""
    split_tile: TileShape
    """Its size is the longest chunk."""
    sample_sizes: tuple[int, ...] = (2048, 8192)
    """A row takes the first that can narrow it to a work-group's capacity. Split rows take the last."""
    guesses: int = 3
    short_row_threads: int = 128
    serial_capacity: int = 0
    """Candidates that one work-item keeps. 0 where the serial path isn't used."""
    gvr_min_n: int = 16_384
    """The small-n bound: on shorter rows a guess costs more than the radix pass that it saves."""
    l2_share: float = 0.5
    """The L2 bound: the part of the cache that rows in flight may fill and still be there for a second pass."""
    saturating_units: float = 0.35
    """The occupancy bound: this part of the compute units, streaming a row each, saturates memory."""
    split_min_bytes: int = 768 << 10
    """What one group streams in the time that the split path's further launches take."""
    split_radix_bytes: int = 16 << 20
    """Split rows this small in all are read again from the L2 sooner than a guess is made."""
    narrow_index_limit: int = 1 << 31
    """From this row length on, rows are split, with 64-bit indices."""


_HOPPER = SelectTuning(
    on_chip_tiles=(TileShape(256, 8, 6), TileShape(256, 16, 4), TileShape(512, 16, 2)),
    few_rows_tile=TileShape(1024, 8),
    many_rows_tile=TileShape(512, 12, 2),
    split_tile=TileShape(512, 256, 3),
)

_SYCL_GPU = SelectTuning(
    on_chip_tiles=(TileShape(256, 4), TileShape(256, 12)),
    few_rows_tile=TileShape(256, 12),
    many_rows_tile=TileShape(256, 12),
    split_tile=TileShape(256, 256, 4),
    sample_sizes=(2048, 4096),
    split_min_bytes=512 << 10,
)

TABLE = {
    "hopper": _HOPPER,
    "cuda": replace(  # Unmeasured.
        _HOPPER,
        on_chip_tiles=(TileShape(256, 8, 2), TileShape(512, 10)),
        few_rows_tile=TileShape(512, 10),
        many_rows_tile=TileShape(512, 10, 2),
        split_tile=TileShape(512, 256, 2),
    ),
    "sycl-gpu": _SYCL_GPU,  # Unmeasured.
    "cpu": replace(_SYCL_GPU, serial_capacity=16_384, saturating_units=1.0),
}
