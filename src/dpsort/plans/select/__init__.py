"""Plans a selection: the dispatcher's path, then a sort of the winners if that path can't order them."""

from collections.abc import Callable
from functools import partial

from dpsort.plans.builder import PlanBuilder
from dpsort.plans.facts import DeviceFacts
from dpsort.plans.plan import Choice
from dpsort.plans.select import by_sorting, kernels, short_rows, split, team
from dpsort.plans.select.arrange import select_then_sort
from dpsort.plans.select.dispatch import choose
from dpsort.plans.select.gaps import with_adjacent_keys, with_adjacent_results
from dpsort.plans.select.task import Arrangement, RowSelect
from dpsort.plans.select.two_words import select_two_words
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.select import TABLE, SelectTuning

_LAUNCHES: dict[str, Callable[[PlanBuilder, SelectTuning, RowSelect], None]] = {
    "on_chip": kernels.launch_on_chip,
    "team": team.launch_teams,
    "gvr": partial(kernels.launch_streaming, guesses=True),
    "radix": partial(kernels.launch_streaming, guesses=False),
    "split_gvr": partial(split.launch_split, guesses=True),
    "split_radix": partial(split.launch_split, guesses=False),
    "serial": kernels.launch_serial,
}


def plan_select(builder: PlanBuilder, task: RowSelect, method: str) -> Choice:
    if task.order.takes_two_words:
        if method != "auto":
            raise ValueError(f"method must be 'auto' for {task.dtype.name} keys, got {method!r}")
        select_two_words(builder, with_adjacent_results(builder, with_adjacent_keys(builder, task)))
        return Choice("sort", "the selection kernels take keys of up to 64 bits")
    tuning, facts = row_for(TABLE, builder.facts), builder.facts
    tuning = (task.dtype.size == 8 and tuning.for_wide_keys) or tuning
    path, reason = choose(tuning, facts, task, method)
    builder.trace(f"top {task.k} of {task.rows} x {task.columns} {task.dtype.name} on {facts.name}: {path}: {reason}")

    if path in short_rows.PATHS:
        short_rows.launch(builder, path, task)
        return Choice(path, reason)
    task = with_adjacent_keys(builder, task)
    if path == "sort":
        by_sorting.launch_sorting(builder, with_adjacent_results(builder, task))
        return Choice(path, reason)
    select = partial(_LAUNCHES[path], builder, tuning)
    if not task.arrangement.is_sorted:
        select(task)
    elif task.k == 1:
        select(task._replace(arrangement=Arrangement.ANY_ORDER))
    else:
        given = _own_arrangement(path, tuning, facts, task)
        if given in (task.arrangement, Arrangement.BEST_FIRST):
            select(task)
        else:
            select_then_sort(builder, with_adjacent_results(builder, task), select, given)
    return Choice(path, reason)


def _own_arrangement(path: str, tuning: SelectTuning, facts: DeviceFacts, task: RowSelect) -> Arrangement:
    """The order that a path gives for less than a sort costs. One that puts the best first can also go by index."""
    if path in ("gvr", "radix"):
        fits = task.winners <= kernels.streaming_tile(tuning, facts, task).size
        return Arrangement.BEST_FIRST if fits else Arrangement.BY_INDEX
    if path == "split_gvr":  # Keeping the order takes one more read of the row.
        is_dense = task.winners >= tuning.dense_share * task.usual_length
        return Arrangement.BY_INDEX if is_dense else Arrangement.ANY_ORDER
    if path == "team":
        return Arrangement.ANY_ORDER
    return Arrangement.BY_INDEX if path in ("split_radix", "serial") else Arrangement.BEST_FIRST
