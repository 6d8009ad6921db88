"""Onesweep over rows."""

from dpsort.plans.builder import PlanBuilder
from dpsort.plans.counters import Counters
from dpsort.plans.sort.columns import ColumnSort
from dpsort.plans.sort.sweeps import SegmentedSweeps
from dpsort.plans.sort.tables import describe_rows
from dpsort.plans.tuning.sort import SortTuning


def plan(
    builder: PlanBuilder, tuning: SortTuning, job: ColumnSort, form: type[SegmentedSweeps] = SegmentedSweeps
) -> None:
    counters = Counters(builder)
    sweeps = form(builder, tuning, job, counters)
    tables = sweeps.allocate()
    # Keys that nobody asked for are written only by the passes before the last.
    job = job.with_buffers(builder, home=sweeps.passes > 2, spare_length=job.length * (sweeps.passes > 1))
    describe_rows(builder, job, tables, counters, sweeps.count_type)
    sweeps.launch(tables, sweeps.passes)
