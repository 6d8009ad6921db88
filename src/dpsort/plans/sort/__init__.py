"""Chooses the path of a sort."""

from collections.abc import Sequence

from dpsort.plans.builder import PlanBuilder
from dpsort.plans.sort import esimd, on_chip, onesweep
from dpsort.plans.sort.task import RowSort
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.sort import TABLE

METHODS: Sequence[str] = ("auto", "onesweep", "on_chip", "esimd")


def plan_sort(builder: PlanBuilder, task: RowSort, method: str = "auto") -> tuple[str, str]:
    """Adds the sort's launches, and returns the path and the reason for it."""
    if task.segments:
        raise NotImplementedError("segments")
    tuning = row_for(TABLE, builder.facts)
    if method == "esimd":  # `auto` won't take it until it has been measured on the card.
        esimd.plan(builder, tuning, task)
        return method, "asked for"
    capacity = on_chip.capacity(tuning, builder.facts, task.order)
    fits = task.length <= capacity
    if method == "on_chip" and not fits:
        raise ValueError(f"method 'on_chip' sorts rows of up to {capacity} such keys here, got {task.length}")
    path = method if method != "auto" else "on_chip" if fits else "onesweep"
    (on_chip if path == "on_chip" else onesweep).plan(builder, tuning, task)
    if method != "auto":
        return path, "asked for"
    return path, f"rows of {task.length} keys {'fit' if fits else 'exceed'} the {capacity} that one work-group holds"
