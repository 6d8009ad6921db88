"""Tuning of the kernels that give a row a few threads or a sub-group."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, eq=False)
class ShortRowTuning:
    crowding_rows: int = 6
    """Rows for each compute unit. With more, the work on a row counts for more than its latency."""
    subgroup_limits: tuple[int, int] = (1024, 256)
    """The most keys and winners for which `auto` gives a row one sub-group, whose registers must hold them."""
    crowded_subgroup_bytes: int = 0
    """With crowding rows, or gaps between the keys, one sub-group takes longer ones: up to this much of registers."""
    sorted_tiny_row: int = 40
    sorted_tiny_rows: int = 500
    """The longest row that costs less to sort than to give a sub-group, and from how many for each compute unit."""
    lane_rows: int = 60
    lane_keys: Mapping[int, int] = field(default_factory=lambda: {2: 512, 4: 128, 8: 64, 16: 24})
    """From so many rows for each compute unit, the longest that "lane" takes, by the most winners."""
    gapped_lane_keys: Mapping[int, int] = field(default_factory=lambda: {4: 2048, 8: 512, 16: 96, 32: 40})
    """The same where keys have gaps, which cost a sub-group more."""
    unit_threads: int = 1536
    """The threads that fill a compute unit. With 0, no threads share a row."""
    thread_keys: tuple[int, int, int] = (8, 16, 64)
    """Threads share a row only while each has so many keys: to fill the device, to load sectors, and to load lines."""
    unsplit_keys: int = 80
    """A thread reads up to so many before rows are cut into parts, which take a second launch and scratch."""
    unstaged_winners: int = 3
    """A thread writes up to so many itself. More pass through local memory."""
    sampling_items: tuple[int, int] = (16, 32)
    """The logits for each lane: until a row has a whole sub-group, and then at most. Longer rows get a work-group."""


_NVIDIA = ShortRowTuning(crowded_subgroup_bytes=8192)
_XE_WIDE = ShortRowTuning(subgroup_limits=(512, 96), sampling_items=(8, 8))
_XE_NARROW = ShortRowTuning(subgroup_limits=(256, 96), lane_keys={2: 512, 4: 128}, sampling_items=(4, 4))
_CPU = ShortRowTuning(
    subgroup_limits=(0, 0),
    sorted_tiny_row=0,
    lane_keys={32: 32},
    gapped_lane_keys={8: 1024, 32: 32},
    unit_threads=0,
    unstaged_winners=1 << 31,
)

# Only Hopper's and the CPU's are measured.
TABLE = {
    **dict.fromkeys(("hopper", "blackwell", "cuda", "turing"), _NVIDIA),
    "sycl-gpu": ShortRowTuning(),
    **dict.fromkeys(("pvc", "arc-b"), _XE_WIDE),
    **dict.fromkeys(("arc-a", "xe-integrated"), _XE_NARROW),
    "cpu": _CPU,
}
