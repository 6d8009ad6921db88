"""Tuning of the router kernels."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from dpsort.plans.tuning.sort import TileShape


@dataclass(frozen=True, eq=False)
class RouterTuning:
    subgroups: int
    """Tokens that a work-group takes, if their local memory fits."""
    register_items: tuple[int, ...]
    """Experts a lane can hold in registers, smallest first: multiples of 4, up to 32. Longer rows use local memory."""
    tile_items: int
    """Experts a lane loads at a time from a longer row."""
    most_rounds: Mapping[int, int]
    """The largest k that is selected by rounds, by the most experts in a lane's registers. Above it: radix select."""
    slots: Mapping[int, int]
    """Chosen experts that a lane sorts and weighs at a time, by the largest k served. The last serves any k."""
    lane_items: tuple[int, ...] = (8, 16)
    """Experts that one lane holds, smallest first, where it takes a whole token."""
    resident_subgroups: Mapping[int, int] = field(default_factory=dict)
    """How many should fit one compute unit, by the most items and twice the slots that a lane holds."""
    tokens_asked_ahead: int = 16
    """Up to so many for each compute unit, logits are prefetched. Larger batches are bound by instructions."""
    specializes: bool = True
    """Compiles a kernel for each expert count, format, score and group limit, where otherwise one serves them all."""
    local_bytes_step: int = 512
    """Local memory is part of a kernel's identity, so coarser steps mean fewer compilations."""
    fewest_groups_per_unit: int = 16
    """Groups shrink until this many fit a unit's local memory, since a few large ones would strand much of it."""
    l2_share: float | None = None
    """Caps the rows in flight at this share of the L2, where a kernel comes back to what it has read or written."""
    loss_patches_per_unit: int = 32
    tasks_per_launch: int = 1 << 25
    """Keeps a launch below 2^31 threads."""
    few_ids: TileShape = TileShape(512, 4)
    """`group_by_expert` takes one launch for the ids that fit it. More would be slow if one expert had most."""


_HOPPER = RouterTuning(
    subgroups=4,
    register_items=(4, 8, 12, 16, 24, 32),
    tile_items=32,
    # On an H100, rounds win up to k = 3 of 128 experts and k = 2 of 256, and tie with radix select at k = 1 of 1,024.
    most_rounds={4: 3, 8: 2, 32: 1},
    slots={20: 1, 48: 2, 128: 4, 256: 8},
    resident_subgroups={12: 48, 24: 32, 48: 24},
    l2_share=0.5,
)

_CUDA = replace(_HOPPER, l2_share=None)
_XE_WIDE = replace(_HOPPER, register_items=(4, 8, 16), tile_items=8, slots={20: 1, 48: 2, 128: 4}, l2_share=None)
# Registers are half as wide here, so a lane holds fewer experts.
_XE_NARROW = replace(_XE_WIDE, register_items=(4, 8, 12), tile_items=4, slots={20: 1, 48: 2})

# Only the first row is measured.
TABLE = {
    "hopper": _HOPPER,
    "blackwell": _HOPPER,
    "cuda": _CUDA,
    "turing": _CUDA,
    "pvc": _XE_WIDE,
    "arc-b": _XE_WIDE,
    "arc-a": _XE_NARROW,
    "xe-integrated": _XE_NARROW,
    "sycl-gpu": _XE_WIDE,
    "cpu": RouterTuning(
        subgroups=2,
        register_items=(8,),
        lane_items=(16,),
        tile_items=8,
        most_rounds={8: 8},
        slots={64: 2},
        specializes=False,
        local_bytes_step=256 << 10,
        fewest_groups_per_unit=1,
        loss_patches_per_unit=8,
        few_ids=TileShape(256, 4),
    ),
}
