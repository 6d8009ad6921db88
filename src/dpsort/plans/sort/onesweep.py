"""Onesweep over rows: chooses what the sweeps carry, and gives every row its buffers."""

from typing import NamedTuple

from dpsort.plans.builder import PlanBuilder
from dpsort.plans.layout import IndexRows, Rows
from dpsort.plans.plan import Kernel, divide_up
from dpsort.plans.sort.gather import launch_gather, prepare_gather
from dpsort.plans.sort.sweeps import SegmentedSweeps
from dpsort.plans.sort.task import RowSort
from dpsort.plans.tuning.sort import SortTuning

_DESCRIBE_THREADS = 256


class _Column(NamedTuple):
    """The keys, or what travels with them."""

    size: int = 0
    source: Rows = Rows()
    target: Rows | None = None


def plan(
    builder: PlanBuilder, tuning: SortTuning, task: RowSort, form: type[SegmentedSweeps] = SegmentedSweeps
) -> None:
    index_size = 4 if task.length <= tuning.narrow_index_limit else 8
    if task.indices is not None:
        widen = task.indices.wide and index_size == 4
        _sort_columns(builder, tuning, task, form, _Column(index_size, target=task.indices.rows), widen_values=widen)
    elif not task.payloads:
        _sort_columns(builder, tuning, task, form, _Column())
    elif len(task.payloads) == 1 and task.payloads[0].source.dtype.size in form.carried_sizes:
        source, target = task.payloads[0]
        rows = builder.read_rows(source, task.axis), builder.write_rows(target, task.axis)
        _sort_columns(builder, tuning, task, form, _Column(source.dtype.size, *rows))
    else:
        gathers = [prepare_gather(builder, task, payload) for payload in task.payloads]
        indices = builder.scratch_rows(task.rows, index_size * task.length)
        _sort_columns(builder, tuning, task, form, _Column(index_size, target=indices))
        for gather in gathers:
            launch_gather(builder, task, gather, IndexRows(indices, wide=index_size == 8))


def _sort_columns(
    builder: PlanBuilder,
    tuning: SortTuning,
    task: RowSort,
    form: type[SegmentedSweeps],
    values: _Column,
    *,
    widen_values: bool = False,
) -> None:
    keys = _Column(task.order.key_size, task.keys, task.sorted_keys)
    in_place = builder.is_overwritten(keys.source.base) or builder.is_overwritten(values.source.base)
    sweeps = form(builder, tuning, task.order, values.size, longest=task.length, in_place=in_place)
    tiles_per_row = divide_up(task.length, sweeps.tile_size)
    tables = sweeps.allocate(segments=task.rows, tiles=task.rows * tiles_per_row)

    def buffers(column: _Column) -> dict[str, Rows]:
        def scratch(needed: bool) -> Rows:
            return builder.scratch_rows(task.rows, column.size * task.length) if needed and column.size else Rows()

        # Without a target, only the passes before the last write anything.
        home = column.target or scratch(sweeps.passes > 2)
        return {"source": column.source, "home": home, "spare": scratch(sweeps.passes > 1)}

    builder.launch(
        Kernel("sort/describe_rows.hpp", "DescribeRows", (sweeps.count_type, _DESCRIBE_THREADS), _DESCRIBE_THREADS),
        task.rows,
        tables=tables.shared,
        keys=buffers(keys),
        values=buffers(values),
        length=task.length,
        tiles_per_row=tiles_per_row,
        tickets=tables.tickets,
        ticket_count=sweeps.passes,
    )
    sweeps.launch(tables, keep_keys=keys.target is not None, widen_values=widen_values)
