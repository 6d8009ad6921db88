"""Chooses and launches the paths for short rows. "lane" and "subgroup" give any arrangement, and take any gaps."""

from dpsort.plans.builder import PlanBuilder
from dpsort.plans.facts import LANES, DeviceFacts
from dpsort.plans.plan import Choice, Kernel, divide_up
from dpsort.plans.select import by_sorting
from dpsort.plans.select.task import Arrangement, RowSelect
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.short_rows import TABLE, ShortRowTuning

PATHS = ("lane", "subgroup")
_MORE_ROWS = 10
_LANE_ITEMS = (4, 8, 12, 16, 24, 32)
_SUBGROUP_ITEMS = (1, 2, 4, 8, 16, 32, 48, 64)
_SUBGROUP_WINNERS = 8 * LANES


def choose(facts: DeviceFacts, task: RowSelect) -> Choice | None:
    """One of `PATHS`, or "sort", or None if the rows are better left to work-groups."""
    tuning, n = row_for(TABLE, facts), task.columns
    is_a_copy = task.arrangement == Arrangement.ANY_ORDER and task.k >= n
    can_sort = not is_a_copy and not by_sorting.objection(facts, task)
    rows_per_unit = task.rows / facts.compute_units
    if _suits_lanes(tuning, task, rows_per_unit, can_sort=can_sort):
        return Choice("lane", f"a row of {n} keys fits one lane's registers")
    most_keys, most_winners = tuning.subgroup_limits
    if not most_keys:
        return None
    if n <= tuning.sorted_tiny_row and rows_per_unit > tuning.sorted_tiny_rows and can_sort:
        return Choice("sort", f"rows of {n} keys are sorted for less than a sub-group each")
    if rows_per_unit > tuning.crowding_rows:
        most_keys = max(most_keys, tuning.crowded_subgroup_bytes // max(task.dtype.size, 4))
    if n <= most_keys and task.winners <= most_winners:
        return Choice("subgroup", f"a row of {n} keys fits a sub-group's registers")
    if n <= max(tuning.subgroup_limits[0], most_keys * 5 // 8) and can_sort:
        return Choice("sort", f"a row of {n} keys is sorted for less than a work-group's search")
    return None


def exceeded_limit(path: str, facts: DeviceFacts, task: RowSelect) -> str:
    """What one of `PATHS` takes, if the task goes beyond it."""
    keys, winners = (_LANE_ITEMS[-1],) * 2 if path == "lane" else (_SUBGROUP_ITEMS[-1] * LANES, _SUBGROUP_WINNERS)
    return f"k up to {winners} and rows of up to {keys} keys" if task.columns > keys or task.winners > winners else ""


def launch(builder: PlanBuilder, path: str, task: RowSelect) -> None:
    (_launch_lanes if path == "lane" else _launch_subgroups)(builder, row_for(TABLE, builder.facts), task)


def _suits_lanes(tuning: ShortRowTuning, task: RowSelect, rows_per_unit: float, *, can_sort: bool) -> bool:
    """A lane passes over its row for each winner, so more winners need more rows to hide that."""
    if task.columns > tuning.lane_keys or rows_per_unit <= tuning.crowding_rows:
        return False
    if can_sort and task.k == task.columns <= tuning.sorted_tiny_row and rows_per_unit > tuning.sorted_tiny_rows:
        return False
    has_more_rows = rows_per_unit > _MORE_ROWS * tuning.crowding_rows
    return task.winners <= tuning.lane_winners or (
        has_more_rows and (2 * task.winners <= 3 * tuning.lane_winners or not can_sort)
    )


def _launch_lanes(builder: PlanBuilder, tuning: ShortRowTuning, task: RowSelect) -> None:
    threads, items = tuning.threads, next(each for each in _LANE_ITEMS if each >= task.columns)
    is_staged = task.arrangement != Arrangement.LAST_ONLY and tuning.unstaged_winners < task.k <= items
    parameters = (task.order.type_name, threads, items, is_staged)
    kernel = Kernel("select/tiny_rows.hpp", "TinyRowSelect", parameters, threads)
    builder.launch_striding(kernel, divide_up(task.rows, threads), task=task.arguments)


def _launch_subgroups(builder: PlanBuilder, tuning: ShortRowTuning, task: RowSelect) -> None:
    def per_lane(count: int) -> int:
        return next(each for each in _SUBGROUP_ITEMS if each * LANES >= count)

    # Room to spare for a few more than the winners lets a sorted selection stop sooner.
    room = min(task.winners + task.winners // 3, task.columns, _SUBGROUP_WINNERS)
    threads, items, slots = tuning.threads, per_lane(task.columns), per_lane(room)
    parameters = (task.order.type_name, threads, items, slots)
    kernel = Kernel("select/short_rows.hpp", "ShortRowSelect", parameters, threads)
    builder.launch_batches(kernel, divide_up(task.rows, threads // LANES), task=task.arguments)
