"""Onesweep over rows."""

from dpsort.plans.builder import PlanBuilder
from dpsort.plans.counters import Counters
from dpsort.plans.plan import Kernel, divide_up
from dpsort.plans.sort.columns import ColumnSort
from dpsort.plans.sort.sweeps import SegmentedSweeps, histogram_copies
from dpsort.plans.sort.tables import describe_rows, rows_to_describe
from dpsort.plans.structs import DIGIT_VALUES, SEGMENT
from dpsort.plans.tuning.sort import SortTuning

_COUNTING_BYTES = 8 << 10


def plan(
    builder: PlanBuilder, tuning: SortTuning, job: ColumnSort, form: type[SegmentedSweeps] = SegmentedSweeps
) -> None:
    counters = Counters(builder)
    sweeps = form(builder, tuning, job, counters)
    if sweeps.passes == 1 and form is SegmentedSweeps and sweeps.cut_to_one_wave():
        return _plan_one_wave(builder, sweeps, job, counters)
    tables = sweeps.allocate()
    # Keys that nobody asked for are written only by the passes before the last.
    job = job.with_buffers(builder, home=sweeps.passes > 2, spare_length=job.length * (sweeps.passes > 1))
    describe_rows(builder, job, tables, counters, sweeps.count_type)
    sweeps.launch(tables, sweeps.passes)


def _plan_one_wave(builder: PlanBuilder, sweeps: SegmentedSweeps, job: ColumnSort, counters: Counters) -> None:
    """See sycl/sort/tile_counts.hpp."""
    counts = builder.scratch(job.rows * divide_up(job.length, sweeps.tile_size) * sweeps.digit_row_bytes)
    tables = sweeps.tables(None, builder.scratch(job.rows * SEGMENT.size), counts, counts)
    threads, copies = sweeps.shape.threads, histogram_copies(DIGIT_VALUES, _COUNTING_BYTES)
    builder.launch(
        Kernel("sort/tile_counts.hpp", "CountTiles", (job.order.type_name, threads, copies), threads),
        tables.most_tiles,
        tables=tables,
        rows=rows_to_describe(job, counters),
        order=job.order.arguments,
        first_bit=job.order.first_bit,
    )
    sweeps.launch_pass(tables, 0, may_be_empty=False, shift=job.order.first_bit, keep_keys=job.keep_keys)
