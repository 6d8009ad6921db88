"""Launches of kernels whose sub-groups work alone, each on its own task."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from dpsort.plans.arguments import u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.facts import LANES, DeviceFacts
from dpsort.plans.layout import IndexRows
from dpsort.plans.plan import Kernel, batch_starts, divide_up, round_up
from dpsort.plans.router.rows import FloatRows, MaskRows
from dpsort.plans.tuning.router import RouterTuning

_FEWEST_RESIDENT, _MOST_RESIDENT = 12, 32
"""Sub-groups on a compute unit. Fewer can't hide the latency of memory; more need no cap."""


def slots_for(tuning: RouterTuning, k: int) -> int:
    return next((slots for most, slots in tuning.slots.items() if k <= most), max(tuning.slots.values()))


def launch_subgroups(
    builder: PlanBuilder,
    tuning: RouterTuning,
    template: tuple[str, str, *tuple[int, ...]],
    tasks: int,
    arguments: dict[str, Any],
    *,
    dynamic_bytes: int = 0,
    held_items: int = 0,
    cached_bytes: int = 0,
    settings: Sequence[str] = (),
    tasks_per_subgroup: int = 1,
) -> None:
    """`template` is a header, a name, and the parameters after the first.

    A sub-group lays out `dynamic_bytes` of local memory, holds `held_items` a lane in registers, and counts on
    `cached_bytes` staying in the L2. `settings` names the arguments that a model doesn't vary between calls, which are
    worth compiling in.
    """
    header, name, *parameters = template
    limit, subgroups = builder.facts.local_bytes, tuning.subgroups
    subgroup_bytes = max(dynamic_bytes, _padding_bytes(builder.facts, tuning, cached_bytes))
    while subgroups > 1 and subgroups * subgroup_bytes > limit // tuning.fewest_groups_per_unit:
        subgroups //= 2
    needed = subgroups * subgroup_bytes
    asked = max(needed, min(round_up(needed, tuning.local_bytes_step), limit))
    resident = next((count for most, count in tuning.resident_subgroups.items() if held_items <= most), 0)
    resident_groups = max(1, min(resident // subgroups, limit // max(asked, 1)))
    kernel = Kernel(
        f"router/{header}",
        name,
        (subgroups, *parameters),
        subgroups * LANES,
        dynamic_bytes=asked,
        resident_groups=resident_groups,
    )
    compiled_in = [*settings, *_array_settings(arguments)] if tuning.specializes else []
    for first in batch_starts(tasks, tuning.tasks_per_launch):
        count = min(tasks - first, tuning.tasks_per_launch)
        groups = divide_up(count, subgroups * tasks_per_subgroup)
        builder.launch(kernel, groups, compiled_in, tasks={"first": u64(first), "count": count}, **arguments)


def _padding_bytes(facts: DeviceFacts, tuning: RouterTuning, cached_bytes: int) -> int:
    """Local memory that a sub-group asks for just to keep others off its compute unit."""
    if tuning.l2_share is None or cached_bytes == 0:
        return 0
    resident = math.floor(tuning.l2_share * facts.l2_bytes / (facts.compute_units * cached_bytes))
    return 0 if resident >= _MOST_RESIDENT else facts.local_bytes // max(resident, _FEWEST_RESIDENT)


def _array_settings(arguments: dict[str, Any]) -> Iterator[str]:
    for name, array in arguments.items():
        if isinstance(array, FloatRows | MaskRows | IndexRows):
            yield from (f"{name}.{field}" for field in ("format", "in_quads", "wide"))
            if array.rows.inner_count == 0:
                yield f"{name}.rows.inner_count"
