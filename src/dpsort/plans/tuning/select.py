"""Tuning of the selection kernels, and the dispatcher's constants."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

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
    unsorted_row: int = 2048
    """With a compute unit for each, rows up to this length are selected from however much of them wins."""
    sorted_share: float = 1 / 3
    """If this much of a row is wanted best first, and it fits on chip, it is sorted."""
    dense_share: float = 1 / 32
    """If this much of a split row wins, one more read costs less than a sort by index."""
    team_tile: TileShape = TileShape(256, 12)
    """The candidates that a member of a team holds. Half as many items of 64-bit keys."""
    pooling_tile: TileShape = TileShape(512, 16)
    """For a team that samples. Its barriers count for more than its loads, so it has fewer threads."""
    team_shares: Mapping[int, float] = field(default_factory=lambda: {1: 1.0})
    """By a team's size, smallest first: the part of the compute units that such teams can fill at once."""
    doubled_up_shares: Mapping[int, float] = field(default_factory=dict)
    """In place of some of those for the path `team`, whose members can share a compute unit."""
    most_scouts: int = 16
    """Where teams have one member, so many groups may filter a row for it, in a launch before its own."""
    scouts_per_unit: float = 1
    """The scouts of all rows together, for each compute unit."""
    scouted_bytes: int = 16 << 10
    """Scouts are doubled while each has more of the row than this."""
    scouting_min_bytes: int = 160 << 10
    """What one group streams in the time that the further launch takes."""
    guessing_sets: tuple[int, int] = (64, 64)
    """For a lone work-group and for a team. More make a closer guess, in more time."""
    held_keys: int = 0
    """The keys that a thread of a team holds in registers, if the row is that short. Half as many of 64 bits."""
    held_sparseness: tuple[int, int] = (1 << 20, 16)
    """A row with more keys than this for each winner is filtered anyway: with a compute unit each, and without."""
    prefetched_bytes: int = 0
    """What all teams together ask the cache for while they guess."""
    bytes_asked_ahead: int = 0
    """The same before they know their rows' lengths. Padding may waste it, so it is what can arrive by then."""
    near_pages: int = 0
    """The most entries of a page table that a team copies to local memory."""
    team_keys: int = 8192
    """A team grows while its members have more keys than this each."""
    filtered_keys: int = 12_288
    sampled_keys: int = 12_288
    """The same for the teams of `gvr`, and for those of sampling."""
    least_team_rows: tuple[int, int] | None = None
    """`auto` takes a team for longer rows: if each has a compute unit and few winners, and if not.

    With None, only for rows that get scouts.
    """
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
    buffer_allowance: int = 4 << 20
    """The bytes that split rows' candidates may take in all, beyond their share of the input."""
    narrow_index_limit: int = 1 << 31
    """From this row length on, rows are split, with 64-bit indices."""
    for_wide_keys: "SelectTuning | None" = None
    """In place of this row, for 64-bit keys."""


_HOPPER = SelectTuning(
    on_chip_tiles=(TileShape(256, 8, 6), TileShape(256, 16, 4), TileShape(512, 16, 2)),
    few_rows_tile=TileShape(1024, 8),
    many_rows_tile=TileShape(512, 12, 2),
    split_tile=TileShape(512, 256, 3),
    team_tile=TileShape(512, 16, 2),
    guessing_sets=(128, 64),
    prefetched_bytes=6 << 20,
    bytes_asked_ahead=1 << 20,
    near_pages=2048,
    held_keys=16,
    team_keys=1024,
    least_team_rows=(1024, 4096),
    gvr_min_n=8192,
    # A cluster stays within one GPC, which has 16 or 18 multiprocessors, or on some chips fewer.
    team_shares={1: 1.0, 2: 1.0, 4: 0.9, 8: 0.9, 16: 0.85},
    doubled_up_shares={4: 1.0},
)

_CUDA = replace(
    _HOPPER,
    on_chip_tiles=(TileShape(256, 8, 2), TileShape(512, 10)),
    few_rows_tile=TileShape(512, 10),
    many_rows_tile=TileShape(512, 10, 2),
    split_tile=TileShape(512, 256, 2),
    team_shares={1: 1.0},
)
_TURING = replace(_CUDA, team_tile=TileShape(512, 10))  # With a page table, that nearly fills 64 KB.

_SYCL_GPU = SelectTuning(
    on_chip_tiles=(TileShape(256, 4), TileShape(256, 12)),
    few_rows_tile=TileShape(256, 12),
    many_rows_tile=TileShape(256, 12),
    split_tile=TileShape(256, 256, 4),
    sample_sizes=(2048, 4096),
    split_min_bytes=512 << 10,
)

# The longest tiles that compile without spills, and whose 64-bit candidates fit the local memory.
_XE_WIDE = replace(
    _SYCL_GPU,
    on_chip_tiles=(TileShape(256, 8), TileShape(512, 12)),
    few_rows_tile=TileShape(1024, 6),
    many_rows_tile=TileShape(512, 10),
    split_tile=TileShape(512, 128, 4),
    sample_sizes=(2048, 8192),
)
_XE_WIDE = replace(_XE_WIDE, for_wide_keys=replace(_XE_WIDE, many_rows_tile=TileShape(1024, 6)))
_XE_NARROW = replace(
    _SYCL_GPU,
    on_chip_tiles=(TileShape(256, 4), TileShape(512, 6)),
    few_rows_tile=TileShape(512, 6),
    many_rows_tile=TileShape(512, 6),
    split_tile=TileShape(512, 128, 4),
)
_ARC_A = replace(_XE_NARROW, few_rows_tile=TileShape(1024, 3), many_rows_tile=TileShape(1024, 3), sample_sizes=(2048,))

TABLE = {
    "hopper": _HOPPER,
    "blackwell": replace(  # Unmeasured. Its compiler needs more registers than Hopper's.
        _HOPPER,
        few_rows_tile=TileShape(512, 16),
        for_wide_keys=replace(
            _HOPPER,
            on_chip_tiles=(TileShape(256, 8, 3), TileShape(256, 16, 2), TileShape(512, 16)),
            few_rows_tile=TileShape(512, 16),
            many_rows_tile=TileShape(512, 12),
        ),
    ),
    "cuda": _CUDA,  # Unmeasured.
    "turing": replace(  # Unmeasured.
        _TURING,
        for_wide_keys=replace(
            _TURING,
            on_chip_tiles=(TileShape(256, 8), TileShape(512, 6)),
            few_rows_tile=TileShape(512, 6),
            many_rows_tile=TileShape(512, 6),
        ),
    ),
    "sycl-gpu": _SYCL_GPU,  # Unmeasured.
    "pvc": _XE_WIDE,  # Unmeasured.
    "arc-b": _XE_WIDE,  # Unmeasured.
    "arc-a": _ARC_A,  # Unmeasured.
    "xe-integrated": _XE_NARROW,  # Unmeasured.
    "cpu": replace(_SYCL_GPU, serial_capacity=16_384, saturating_units=1.0),
}
