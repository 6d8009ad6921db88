"""Chooses the path of a sort."""

from functools import partial
from typing import Literal, get_args

from dpsort.plans.builder import PlanBuilder
from dpsort.plans.facts import DeviceFacts
from dpsort.plans.plan import Choice
from dpsort.plans.sort import counting, esimd, lexical, merge, onesweep, partition, reduce_then_scan, runs, segments
from dpsort.plans.sort.columns import ColumnSort, sort_columns
from dpsort.plans.sort.task import RowSort
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.sort import TABLE, SortTuning

_PLANS = {
    "onesweep": onesweep.plan,
    "reduce_then_scan": reduce_then_scan.plan,
    "partition": partition.plan,
    "on_chip": runs.plan,
    "merge": merge.plan,
    "counting": counting.plan,
}
SortMethod = Literal["auto", "onesweep", "reduce_then_scan", "partition", "on_chip", "merge", "counting", "esimd"]
METHODS: tuple[SortMethod, ...] = get_args(SortMethod)


def plan_sort(builder: PlanBuilder, task: RowSort, method: str = "auto") -> Choice:
    """Adds the sort's launches, and returns the path and the reason for it."""
    facts, tuning = builder.facts, row_for(TABLE, builder.facts)
    if method == "esimd":  # `auto` never takes it, since its sweeps execute more instructions than the others.
        return esimd.plan(builder, tuning, task)
    if task.order.takes_two_words:
        return lexical.sort_two_words(builder, task, partial(plan_sort, builder, method=method))

    def sort(job: ColumnSort) -> Choice:
        if objection := _objection(tuning, facts, job, method):
            raise ValueError(f"method {method!r} sorts {objection}")
        path, reason = _choose(tuning, facts, job) if method == "auto" else (method, "asked for")
        if job.segments:
            segments.plan(builder, tuning, job, job.segments, path)
            return Choice(path, f"for the longest segments: {reason}")
        _PLANS[path](builder, tuning, job)
        return Choice(path, reason)

    return sort_columns(builder, task, sort)


def _objection(tuning: SortTuning, facts: DeviceFacts, job: ColumnSort, method: str) -> str:
    """What the method sorts, if the job goes beyond it."""
    if method == "counting":
        return counting.objection(facts, job)
    if method == "reduce_then_scan":
        return reduce_then_scan.objection(tuning, job)
    if method == "merge" and (job.segments or job.total > merge.MOST_KEYS):
        return f"up to {merge.MOST_KEYS} keys in all, with no segments or lengths"
    if method == "merge" and not runs.fits(tuning.piece_tile, facts, job):
        return "narrower keys and values on this device, whose local memory is too small for these"
    limits = {"on_chip": runs.capacity(tuning, facts, job), "partition": tuning.narrow_count_limit}
    longest = limits.get(method, job.length)
    return f"rows of up to {longest} such keys here, got {job.length}" if job.length > longest else ""


def _choose(tuning: SortTuning, facts: DeviceFacts, job: ColumnSort) -> Choice:
    capacity = runs.capacity(tuning, facts, job)
    if merge.pays(tuning, facts, job):
        return Choice("merge", f"{job.total} keys are too few to fill the device, so launches count for more than work")
    if job.length <= capacity:
        return Choice("on_chip", f"{job.length} keys fit the {capacity} that one work-group sorts")
    if not counting.objection(facts, job) and counting.pays(job):
        return Choice("counting", "there are few possible keys, and equal ones have equal bits")
    too_long = f"{job.length} keys exceed the {capacity} that one work-group sorts"
    if job.length > tuning.narrow_count_limit:
        return Choice("onesweep", f"{job.length} keys need 64-bit counts, which only onesweep has")
    if partition.shape.pays(tuning, facts, job):
        return Choice("partition", f"{too_long}, and partitions save passes")
    radix_sort = "reduce_then_scan" if reduce_then_scan.pays(tuning, facts, job) else "onesweep"
    return Choice(radix_sort, f"{too_long}, and partitions would save too little")
