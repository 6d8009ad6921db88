"""Plans `group_by`, and `unique` along an axis. Both group the rows of a table."""

from collections.abc import Sequence
from dataclasses import replace

from dpsort.plans.builder import PlanBuilder
from dpsort.plans.key_order import key_order
from dpsort.plans.layout import IndexRows, Operand, Rows, row_item_mover
from dpsort.plans.plan import Choice
from dpsort.plans.sort.gather import Gather, launch_gather
from dpsort.plans.sort.task import RowSort
from dpsort.plans.statistics import sets
from dpsort.plans.statistics.unique import plan_unique
from dpsort.plans.statistics.unique_results import UniqueResults
from dpsort.plans.tables.row_keys import row_keys


def plan_groups(columns: Sequence[Operand], pads: bool, builder: PlanBuilder, outputs: Sequence[Operand]) -> Choice:
    keys, (order, offsets, total) = columns[0], outputs
    if len(columns) > 1 and keys.size:
        tables = [builder.with_axes_joined(each.as_column(), [1], dense=True) for each in columns]
        keys = row_keys(builder, tables, equal_nan=True)
    indices = builder.write_indices(order, None) if order.size else None
    task = RowSort(key_order(keys.dtype, descending=False), 1, keys.size, None, builder.read_rows(keys, None))
    results = UniqueResults(offsets.size - 1, pads, total=builder.write_indices(total, None))
    starts = builder.write_indices(offsets, None)
    found, choice = sets.sort_into_scratch(builder, task._replace(indices=indices), keys.dtype)
    sets.number_sets(builder, found, results, starts=starts)
    return choice


def plan_unique_slices(builder: PlanBuilder, x: Operand, axis: int, outputs: dict[str, Operand], pads: bool) -> Choice:
    """It is `unique` of one key for each slice. The values are then gathered from each key's first slice."""
    others, length, values = [each for each in range(x.ndim) if each != axis], x.shape[axis], outputs["values"]
    table = builder.with_axes_joined(x, others, dense=True) if x.size else _no_columns(x, length)
    gather = _prepare_gather(builder, table, values, others) if values.size else None
    integers = {name: each for name, each in outputs.items() if name != "values"}
    results = UniqueResults.of(builder, integers, values.shape[axis], pads)
    if gather:  # Only the device knows how many firsts there are, so the rest are padded too.
        scratch = IndexRows(Rows(builder.scratch(4 * results.size))) if not results.has_firsts else None
        results = results._replace(pads=True, firsts=scratch or results.firsts)
    keys = row_keys(builder, [table], equal_nan=False) if length else replace(x, shape=(0,), strides=(0,))
    choice = plan_unique(builder, keys, results, equal_nan=True)
    if gather:
        launch_gather(builder, 1, results.size, gather, results.firsts, sources=max(length, 1))
    return choice


def _no_columns(x: Operand, length: int) -> Operand:
    return replace(x, shape=(length, 0), strides=(0, x.dtype.size))


def _prepare_gather(builder: PlanBuilder, table: Operand, values: Operand, others: Sequence[int]) -> Gather:
    source = builder.read_rows(table, None, preserve=True)
    target = builder.write_rows(builder.with_axes_joined(values, others, is_output=True, dense=True), None)
    item = row_item_mover(values.dtype)
    return Gather(
        source, target, item._replace(size=item.size * (values.size // values.with_axes_last(others).shape[0]))
    )
