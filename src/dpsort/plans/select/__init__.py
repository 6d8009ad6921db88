"""Plans a selection: the dispatcher's path, then a sort of the winners if that path can't order them."""

from dpsort import messages, settings
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.plan import Choice
from dpsort.plans.select import kernels
from dpsort.plans.select.arrange import select_then_sort
from dpsort.plans.select.by_sorting import select_by_sorting
from dpsort.plans.select.dispatch import choose
from dpsort.plans.select.split import launch_split
from dpsort.plans.select.task import Arrangement, RowSelect
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.select import TABLE


def plan_select(builder: PlanBuilder, task: RowSelect, method: str) -> Choice:
    if task.order.takes_two_words:
        if method != "auto":
            raise ValueError(f"method must be 'auto' for {task.dtype.name} keys, got {method!r}")
        select_by_sorting(builder, task)
        return Choice("sort", "the selection kernels take keys of up to 64 bits")
    tuning, facts = row_for(TABLE, builder.facts), builder.facts
    tuning = (task.dtype.size == 8 and tuning.for_wide_keys) or tuning
    path, reason = choose(tuning, facts, task, method)
    if settings.switch("DPSORT_TRACE", default=False):
        shape = f"top {task.k} of {task.rows} x {task.columns} {task.dtype.name}"
        messages.trace(f"{shape} on {facts.name}: {path}: {reason}")

    def select(part: RowSelect) -> None:
        if path.startswith("split_"):
            launch_split(builder, tuning, part, guesses=path == "split_gvr")
        elif path in ("gvr", "radix"):
            kernels.launch_streaming(builder, tuning, part, guesses=path == "gvr")
        else:
            launch = {"subgroup": kernels.launch_short_rows, "on_chip": kernels.launch_on_chip}
            launch.get(path, kernels.launch_serial)(builder, tuning, part)

    if path in ("gvr", "radix"):
        orders_winners = task.winners <= kernels.streaming_tile(tuning, facts, task).size
    else:
        orders_winners = path in ("subgroup", "on_chip") or (path, task.arrangement) == ("serial", Arrangement.BY_INDEX)
    if orders_winners or not task.arrangement.is_sorted or task.k == 1:
        select(task)
    else:
        select_then_sort(builder, task, select, comes_by_index=path == "serial")
    return Choice(path, reason)
