"""Serves each segment by its own length: the device lists them in classes, and each class gets a launch."""

from typing import Any, NamedTuple

from dpsort.plans.arguments import NULL, u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.counters import Counters, launch_zero
from dpsort.plans.facts import LANES, DeviceFacts
from dpsort.plans.plan import Kernel, divide_up
from dpsort.plans.select import rows, short_rows
from dpsort.plans.select.dispatch import choose_for_long_rows
from dpsort.plans.select.task import RowList, RowSelect
from dpsort.plans.tuning.select import SelectTuning

_THREADS, _ITEMS, _MOST_LISTS = 256, 8, 7
_LIST_ROWS = Kernel("select/list_rows.hpp", "ListRows", (_THREADS,), _THREADS)
_LONGEST_FOR_A_SUBGROUP = 1024
_FEW_PER_UNIT = 4
_OUTLIERS = {True: 64, False: 16}
"""The most, by whether there are clusters to take them."""
_LEAST_OUTLIER = 1 << 16


class LengthClass(NamedTuple):
    path: str
    task: RowSelect
    """Its `rows` are the most that there can be."""


def classes_of(tuning: SelectTuning, facts: DeviceFacts, task: RowSelect) -> list[LengthClass]:
    """Shortest first. A class of short segments gets a launch only if it can have more than blocks would soon take."""
    classes: list[LengthClass] = []

    def next_class(longest: int) -> RowSelect:
        shortest = classes[-1].task.longest + 1 if classes else 0
        most = min(task.rows, task.columns // shortest) if classes else task.rows
        return task._replace(rows=most, list=RowList(longest=min(longest, task.columns), shortest=shortest))

    usual = 2 * LANES
    while usual < min(task.usual_length + task.usual_length // 4, _LONGEST_FOR_A_SUBGROUP):
        usual *= 2
    for longest in sorted({LANES, usual, min(4 * usual, _LONGEST_FOR_A_SUBGROUP), _LONGEST_FOR_A_SUBGROUP}):
        part = next_class(longest)
        choice = short_rows.choose(facts, part) if part.rows > _FEW_PER_UNIT * facts.compute_units else None
        if choice and not (classes and short_rows.exceeded_limit("subgroup", facts, part)):
            classes.append(LengthClass("subgroup" if classes else choice.path, part))

    usual_blocks = rows.cluster_size(tuning, facts, task)
    least_outlier = max(2 * task.usual_length, usual_blocks * _LEAST_OUTLIER)
    least_outlier = max(least_outlier, task.columns // _OUTLIERS[max(tuning.cluster_shares) > 1])
    for longest in (rows.longest_on_chip(tuning.row_tiles[-1]), least_outlier, task.columns):
        part = next_class(longest)
        is_worth_a_launch = part.rows > (_FEW_PER_UNIT * facts.compute_units if longest < least_outlier else 0)
        if is_worth_a_launch and part.list.shortest <= part.longest:
            part = part._replace(takes_outliers=part.list.shortest > least_outlier)
            classes.append(LengthClass(choose_for_long_rows(tuning, facts, part).path, part))
    return classes


def with_lists(builder: PlanBuilder, task: RowSelect, classes: list[LengthClass]) -> list[LengthClass]:
    """Launches the listing. One class alone needs none, nor does a first whose threads each look at a segment."""
    if len(classes) == 1:
        return classes
    counters, unlisted = Counters(builder), classes[: classes[0].path == "lane"]
    listed: list[LengthClass] = []
    fields: list[dict[str, Any]] = []
    for each in classes[len(unlisted) :]:
        own = each.task.list._replace(numbers=builder.scratch(4 * each.task.rows), size=counters.take(1))
        listed.append(each._replace(task=each.task._replace(list=own)))
        fields.append(
            {"numbers": own.numbers, "count": own.size, "shortest": u64(own.shortest), "longest": u64(own.longest)}
        )
    fields += [{"numbers": NULL, "count": NULL, "shortest": u64(0), "longest": u64(0)}] * (_MOST_LISTS - len(fields))
    launch_zero(builder, counters.address, 4 * counters.WORDS)
    groups = divide_up(task.rows, _THREADS * _ITEMS)
    builder.launch(_LIST_ROWS, groups, offsets=task.starts, segments=task.rows, classes=fields)
    return unlisted + listed
