"""Selects with a sort of whole rows that writes only the wanted places of each."""

from dpsort.plans.builder import PlanBuilder
from dpsort.plans.facts import DeviceFacts
from dpsort.plans.layout import Rows
from dpsort.plans.select.task import Arrangement, RowSelect
from dpsort.plans.sort import plan_sort, runs
from dpsort.plans.sort.columns import Column, ColumnSort
from dpsort.plans.sort.task import RowSort
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.sort import TABLE


def objection(facts: DeviceFacts, task: RowSelect) -> str:
    """What this path takes, if the task goes beyond it."""
    if task.client or task.ends.size or task.arrangement == Arrangement.BY_INDEX:
        return "whole rows, with sorted=True or False"
    if _keeps_all(task):
        return ""
    tiles = runs.size_classes(row_for(TABLE, facts), facts, _job(task))
    longest = max((tile.size for tile in tiles if tile.threads > 1), default=0)
    return f"rows of up to {longest} keys, or all of a longer one," if task.columns > longest else ""


def launch_sorting(builder: PlanBuilder, task: RowSelect) -> None:
    if _keeps_all(task):
        plan_sort(builder, RowSort(task.order, task.rows, task.columns, None, task.keys, task.values, task.indices))
    else:
        skipped = task.k - 1 if task.arrangement == Arrangement.LAST_ONLY else 0
        wanted = {"skipped": skipped, "dropped": task.columns - task.k}
        runs.plan(builder, row_for(TABLE, builder.facts), _job(task), wanted=wanted)


def _keeps_all(task: RowSelect) -> bool:
    return task.arrangement != Arrangement.LAST_ONLY and task.k == task.columns


def _job(task: RowSelect) -> ColumnSort:
    keys = Column(task.dtype.size, task.dtype.size, task.keys, task.values or Rows())
    indices = Column(4, 8 if task.indices.wide else 4, output=task.indices.rows)
    return ColumnSort(task.order, task.rows, task.columns, keys, indices, task.values is not None, False, None)
