"""Chooses and launches the paths for short rows, or a small k. They give any arrangement, and take any gaps."""

from typing import Any

from dpsort.plans import structs
from dpsort.plans.arguments import NULL, UNUSED, u64, unused
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.facts import LANES, DeviceFacts
from dpsort.plans.plan import Choice, Kernel, divide_up
from dpsort.plans.select import by_sorting
from dpsort.plans.select.task import Arrangement, RowSelect
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.short_rows import TABLE, ShortRowTuning

PATHS = ("lane", "subgroup")
_THREADS = 256
_SLOTS = (1, 2, 4, 8)
_SUBGROUP_ITEMS = (1, 2, 4, 8, 16, 32, 48, 64)
_LIMITS = {"lane": (2**31 - 1, 32), "subgroup": (_SUBGROUP_ITEMS[-1] * LANES, 8 * LANES)}
"""The most keys and winners."""
_SECTOR_LANES = 8
_WAVES = 3


def choose(facts: DeviceFacts, task: RowSelect) -> Choice | None:
    """One of `PATHS`, or "sort", or None if the rows are better left to work-groups."""
    tuning, n = row_for(TABLE, facts), task.longest
    is_a_copy = task.arrangement == Arrangement.ANY_ORDER and task.k >= n
    can_sort = not is_a_copy and not by_sorting.objection(facts, task)
    most_keys, most_winners = _subgroup_limits(tuning, facts, task)
    prefers_sort = (
        can_sort and n <= tuning.sorted_tiny_row and task.rows > tuning.sorted_tiny_rows * facts.compute_units
    )
    is_a_whole_sort = prefers_sort and task.k == n > 1 and not task.gaps.keys
    if not is_a_whole_sort and _suits_lanes(tuning, facts, task, can_sort=can_sort):
        return Choice("lane", f"one lane's registers hold the best {task.winners} of the keys that it reads")
    if prefers_sort:
        return Choice("sort", f"rows of {n} keys are sorted for less than a sub-group each")
    if most_keys and n <= most_keys and (task.arrangement == Arrangement.LAST_ONLY or task.winners <= most_winners):
        return Choice("subgroup", f"a row of {n} keys fits a sub-group's registers")
    if n <= max(tuning.subgroup_limits[0], most_keys * 5 // 8) and can_sort:
        return Choice("sort", f"a row of {n} keys is sorted for less than a work-group's search")
    return None


def exceeded_limit(path: str, facts: DeviceFacts, task: RowSelect) -> str:
    """What one of `PATHS` takes, if the task goes beyond it."""
    if path == "lane" and (task.client or task.list.numbers):
        return "no quantiles and no list of rows"
    keys, winners = _LIMITS[path]
    if path == "subgroup" and task.arrangement == Arrangement.LAST_ONLY:
        winners = keys
    is_beyond = task.longest > keys or task.winners > winners
    return f"k up to {winners} and rows of up to {keys} keys" if is_beyond else ""


def launch(builder: PlanBuilder, path: str, task: RowSelect) -> None:
    (_launch_lanes if path == "lane" else _launch_subgroups)(builder, task)


def _subgroup_limits(tuning: ShortRowTuning, facts: DeviceFacts, task: RowSelect) -> tuple[int, int]:
    keys, winners = tuning.subgroup_limits
    if task.rows > tuning.crowding_rows * facts.compute_units or task.gaps.keys:
        keys = max(keys, tuning.crowded_subgroup_bytes // max(task.dtype.size, 4))
    return keys, winners


def _suits_lanes(tuning: ShortRowTuning, facts: DeviceFacts, task: RowSelect, *, can_sort: bool) -> bool:
    n, winners = task.longest, task.winners
    rereads_alone = task.arrangement == Arrangement.BY_INDEX and winners > 1
    if exceeded_limit("lane", facts, task) or (rereads_alone and n > 2 * LANES):
        return False
    has_like_rows = not task.has_segments or task.list.longest
    spares_a_copy = task.gaps.keys and winners <= _SLOTS[-1] and n > _subgroup_limits(tuning, facts, task)[0]
    if tuning.unit_threads and has_like_rows and (winners == 1 or spares_a_copy):
        return True
    if task.rows <= tuning.lane_rows * facts.compute_units:
        return False
    limits = tuning.gapped_lane_keys if task.gaps.keys else tuning.lane_keys
    return (n <= LANES and not can_sort) or any(winners <= most and n <= keys for most, keys in limits.items())


def _sharing(tuning: ShortRowTuning, facts: DeviceFacts, task: RowSelect, slots: int) -> tuple[int, int, int]:
    """The neighbouring rows that lanes run across, the threads that share a row, and its parts or 0."""
    n, adjacent_rows = task.usual_length, task.keys.inner_count or task.rows
    are_across = task.gaps.keys and abs(task.keys.inner_stride) <= abs(task.gaps.keys + 1) * task.dtype.size
    neighbours = 1 << (min(adjacent_rows, LANES) - 1).bit_length() if are_across else 1
    filling = facts.compute_units * tuning.unit_threads // task.rows
    to_fill, for_sectors, for_lines = tuning.thread_keys
    wanted = max(
        min(n // to_fill, filling // slots),
        min(n // max(for_sectors, 4 * slots), _SECTOR_LANES // 2 // neighbours),
        min(n // (for_lines * slots), max(_WAVES * filling // slots, LANES // neighbours)),
    )
    if wanted < 2 or not tuning.unit_threads:
        return 1, 1, 0
    sharers = 1 << (min(wanted, _THREADS).bit_length() - 1)
    most_unsplit = _THREADS // min(neighbours, _SECTOR_LANES)
    if wanted < 2 * _THREADS // neighbours or n <= most_unsplit * tuning.unsplit_keys:
        sharers = min(sharers, most_unsplit)
        return min(neighbours, _THREADS // sharers), sharers, 0
    return neighbours, _THREADS // neighbours, wanted * neighbours // _THREADS


def _launch_lanes(builder: PlanBuilder, task: RowSelect) -> None:
    tuning, winners = row_for(TABLE, builder.facts), max(task.winners, 1)
    slots = next((each for each in _SLOTS if each >= task.k), _SLOTS[-1])
    kernel = Kernel("select/thread_select.hpp", "ThreadSelect", (task.order.type_name, _THREADS, slots), _THREADS)
    neighbours, sharers, parts = _sharing(tuning, builder.facts, task, slots)
    is_in_slots = task.arrangement in (Arrangement.ANY_ORDER, Arrangement.BEST_FIRST)
    stages = is_in_slots and task.k > tuning.unstaged_winners and not task.gaps.indices and not parts
    no_bounds = {} if task.ends.size else unused("starts", "ends")  # All threads' loops are then alike.
    fields: dict[str, Any] = {"task": task.arguments | no_bounds, "winners": winners, "stages": stages or UNUSED}
    item_bytes = structs.indexed_key(task.order.radix_key).size
    partials = builder.scratch(task.rows * parts * winners * item_bytes) if parts else NULL

    def launch_with(neighbours: int, sharers: int, *, merges_parts: bool) -> None:
        bits = {"neighbour_bits": neighbours.bit_length() - 1, "sharer_bits": sharers.bit_length() - 1}
        sharing = bits | {"parts": parts, "merges_parts": merges_parts, "partials": partials}
        groups = divide_up(task.rows, _THREADS // sharers) * (1 if merges_parts else max(parts, 1))
        builder.launch_batches(kernel, groups, **fields, sharing=sharing if sharers > 1 else UNUSED)

    launch_with(neighbours, sharers, merges_parts=False)
    if parts:
        launch_with(1, _THREADS if parts * winners > 4 * LANES else LANES, merges_parts=True)


def _launch_subgroups(builder: PlanBuilder, task: RowSelect) -> None:
    def per_lane(count: int) -> int:
        return next(each for each in _SUBGROUP_ITEMS if each * LANES >= count)

    # Across rows, a group's sub-groups should fill a sector.
    threads = _SECTOR_LANES * LANES if task.gaps.keys else _THREADS // 2
    header, parameters = "select/warp_select.hpp", (task.order.type_name, threads, per_lane(task.longest))
    fields: dict[str, Any] = {"task": task.arguments}
    if task.arrangement == Arrangement.LAST_ONLY:
        client_header, client_type, fields["client"], *_ = task.any_client
        kernel = Kernel(header, "WarpOrderStatistics", (*parameters, client_type), threads, includes=(client_header,))
    else:  # Room to spare for a few more than the winners lets a sorted selection stop sooner.
        room = min(task.winners * 4 // 3, task.longest, _LIMITS["subgroup"][1])
        kernel = Kernel(header, "WarpSelect", (*parameters, per_lane(room)), threads)
    groups = divide_up(task.rows, threads // LANES)
    if task.list.numbers:
        resident = builder.facts.compute_units * max(row_for(TABLE, builder.facts).unit_threads // threads, 1)
        builder.launch(kernel, min(groups, resident), **fields, first_group=u64(0))
    else:
        builder.launch_batches(kernel, groups, **fields)
