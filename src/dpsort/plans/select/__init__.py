"""Plans a selection: the dispatcher's path, then a sort of the winners if that path can't order them."""

from functools import partial

from dpsort.plans.builder import PlanBuilder
from dpsort.plans.facts import DeviceFacts
from dpsort.plans.plan import Choice, Kernel
from dpsort.plans.select import by_sorting, grid, rows, segments, short_rows
from dpsort.plans.select.arrange import select_then_sort
from dpsort.plans.select.dispatch import choose
from dpsort.plans.select.gaps import with_adjacent_keys, with_adjacent_results
from dpsort.plans.select.segments import LengthClass
from dpsort.plans.select.task import Arrangement, RowSelect
from dpsort.plans.select.two_words import select_two_words
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.select import TABLE, SelectTuning


def plan_select(builder: PlanBuilder, task: RowSelect, method: str) -> Choice:
    if task.order.takes_two_words:
        if method != "auto":
            raise ValueError(f"method must be 'auto' for {task.dtype.name} keys, got {method!r}")
        select_two_words(builder, with_adjacent_results(builder, with_adjacent_keys(builder, task)))
        return Choice("sort", "the selection kernels take keys of up to 64 bits")
    tuning, facts = row_for(TABLE, builder.facts), builder.facts
    choice = choose(tuning, facts, task, method)
    classes = [LengthClass(choice.path, task)]
    if task.has_segments and method == "auto" and not tuning.serial_capacity and task.columns:
        classes = segments.classes_of(tuning, facts, task)
        choice = Choice("by_length", "; ".join(f"{path} up to {part.longest} keys" for path, part in classes))
    work = f"top {task.k} of {task.rows} x {task.columns} {task.dtype.name}"
    builder.trace(f"{work} on {facts.name}: {choice.path}: {choice.reason}")

    if choice.path not in short_rows.PATHS:
        task = with_adjacent_keys(builder, task)
    if choice.path == "sort":
        by_sorting.launch_sorting(builder, with_adjacent_results(builder, task))
        return choice
    select = partial(_launch_classes, builder, tuning, classes)
    if task.k == 1 and task.arrangement.is_sorted and choice.path not in short_rows.PATHS:
        task = task._replace(arrangement=Arrangement.ANY_ORDER)
    given = {_own_arrangement(path, tuning, facts, part) for path, part in classes} - {task.arrangement}
    if task.arrangement.is_sorted and given - {Arrangement.BEST_FIRST}:
        in_order = (
            Arrangement.ANY_ORDER if given == {Arrangement.ANY_ORDER} and len(classes) == 1 else Arrangement.BY_INDEX
        )
        select_then_sort(builder, with_adjacent_results(builder, task), select, in_order)
    else:
        select(task)
    return choice


def _launch_classes(builder: PlanBuilder, tuning: SelectTuning, classes: list[LengthClass], task: RowSelect) -> None:
    for path, part in segments.with_lists(builder, task, classes):
        own = task._replace(rows=part.rows, list=part.list, takes_outliers=part.takes_outliers)
        if path in short_rows.PATHS:
            short_rows.launch(builder, path, own)
        elif path in rows.PATHS:
            rows.launch(builder, tuning, path, own)
        elif path in grid.PATHS:
            grid.launch(builder, tuning, path, own)
        else:
            kernel = Kernel(
                "select/serial_select.hpp", "SerialSelect", (task.order.type_name, tuning.serial_capacity), 1
            )
            builder.launch_striding(kernel, task.rows, task=own.arguments)


def _own_arrangement(path: str, tuning: SelectTuning, facts: DeviceFacts, task: RowSelect) -> Arrangement:
    """The order that a path gives for less than a sort costs. One that puts the best first can also go by index."""
    if path in short_rows.PATHS or (
        path in rows.PATHS and rows.sorts_winners(rows.tile_for(tuning, facts, task, path), task)
    ):
        return Arrangement.BEST_FIRST
    is_sparse = path == "split_gvr" and task.winners < tuning.dense_share * task.usual_length
    return Arrangement.ANY_ORDER if is_sparse else Arrangement.BY_INDEX  # Keeping the order takes one more read.
