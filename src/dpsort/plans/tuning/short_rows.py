"""Tuning of the selections that give a row a few threads or a sub-group."""

from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class ShortRowTuning:
    threads: int = 128
    subgroup_limits: tuple[int, int] = (1024, 256)
    """The most keys and winners for which `auto` gives a row one sub-group, whose registers must hold them."""
    crowding_rows: int = 6
    """Rows for each compute unit. With more, the work on a row counts for more than its latency."""
    crowded_subgroup_bytes: int = 0
    """With so many rows, one sub-group takes longer ones: up to this much of registers."""
    lane_keys: int = 32
    """With so many rows, the longest that one lane takes, whose registers must hold it."""
    lane_winners: int = 8
    """With so many rows, the most that one lane takes, at a pass over its row for each."""
    unstaged_winners: int = 3
    """A lane writes up to so many itself. More pass through local memory."""
    sorted_tiny_row: int = 40
    sorted_tiny_rows: int = 800
    """The longest row that costs less to sort than to give a sub-group, and from how many for each compute unit."""


_NVIDIA = ShortRowTuning(crowded_subgroup_bytes=8192)
_XE_WIDE = ShortRowTuning(subgroup_limits=(512, 96), lane_keys=24)
_XE_NARROW = ShortRowTuning(subgroup_limits=(256, 96), lane_keys=8)
_CPU = ShortRowTuning(subgroup_limits=(0, 0), crowding_rows=64, lane_winners=32, unstaged_winners=32, sorted_tiny_row=0)

# Only Hopper's and the CPU's are measured.
TABLE = {
    **dict.fromkeys(("hopper", "blackwell", "cuda", "turing"), _NVIDIA),
    "sycl-gpu": ShortRowTuning(),
    **dict.fromkeys(("pvc", "arc-b"), _XE_WIDE),
    **dict.fromkeys(("arc-a", "xe-integrated"), _XE_NARROW),
    "cpu": _CPU,
}
