"""Sorts by several keys, one stable sort for each: `lexsort`, and complex128, whose radix keys take two words."""

from collections.abc import Callable, Sequence

from dpsort.dtypes import KEY_TYPES
from dpsort.plans.arguments import u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.key_order import KeyOrder, key_order
from dpsort.plans.layout import IndexRows, IntegerRows, ItemMover, Rows
from dpsort.plans.plan import Choice, Kernel, divide_up
from dpsort.plans.sort.columns import scratch_indices
from dpsort.plans.sort.gather import Gather, launch_gather, prepare_gather
from dpsort.plans.sort.task import RowSort

Sort = Callable[[RowSort], Choice]
Key = tuple[KeyOrder, Rows]

_THREADS = 256
_WORD_ORDER = key_order(KEY_TYPES["uint64"], descending=False)


def narrow_keys(builder: PlanBuilder, task: RowSort, ends: IntegerRows | None = None) -> list[Key]:
    """Keys of at most 64 bits that order as the task's do, the least significant first."""
    if not task.order.takes_two_words:
        return [(task.order, task.keys)]
    minors, majors = (builder.scratch_rows(task.rows, 8 * task.length) for _ in range(2))
    builder.launch_striding(
        Kernel("sort/complex_words.hpp", "ComplexWords", (_THREADS,), _THREADS),
        divide_up(task.rows * task.length, _THREADS),
        keys=task.keys,
        ends=ends or IntegerRows(),
        majors=majors.base,
        minors=minors.base,
        order=task.order.arguments,
        rows=u64(task.rows),
        length=u64(task.length),
    )
    return [(_WORD_ORDER, minors), (_WORD_ORDER, majors)]


def argsort_by(builder: PlanBuilder, task: RowSort, keys: Sequence[Key], sort: Sort) -> Choice:
    """Fills the task's indices. Each sort takes its keys in the order that the one before has left."""
    between = [scratch_indices(builder, task) for _ in keys[1:3]]
    targets = [*(between[number % 2] for number in range(len(keys) - 1)), task.indices]
    for (order, rows), earlier, target in zip(keys, [None, *targets], targets, strict=False):
        with builder.passing_scratch():
            ordered = builder.scratch_rows(task.rows, order.key_size * task.length) if earlier else rows
            if earlier:
                launch_gather(
                    builder,
                    task.rows,
                    task.length,
                    Gather(rows, ordered, ItemMover(order.key_size, order.key_size)),
                    earlier,
                )
            own = RowSort(order, task.rows, task.length, task.axis, ordered, indices=target, segments=task.segments)
            path, reason = sort(own._replace(permutation=earlier.rows if earlier else Rows()))
    return Choice(path, f"{len(keys)} sorts, of which the last: {reason}" if len(keys) > 1 else reason)


def sort_two_words(builder: PlanBuilder, task: RowSort, sort: Sort) -> Choice:
    """No output may overwrite the task's keys, since they are gathered last."""
    gathers = [prepare_gather(builder, task, payload) for payload in task.payloads]
    if task.sorted_keys:
        gathers.append(Gather(task.keys, task.sorted_keys, ItemMover(16, 16)))
    indices: IndexRows = task.indices or scratch_indices(builder, task)
    choice = argsort_by(builder, task._replace(indices=indices), narrow_keys(builder, task), sort)
    for gather in gathers:
        launch_gather(builder, task.rows, task.length, gather, indices)
    return choice
