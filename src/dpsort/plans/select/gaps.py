"""Rows along any axis but the last, whose items have gaps between them. They are copied only for a path that asks."""

from collections.abc import Sequence
from dataclasses import replace

from dpsort.dtypes import KEY_TYPES, DType
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.key_order import KeyOrder
from dpsort.plans.layout import Operand, Rows
from dpsort.plans.plan import Address
from dpsort.plans.select.task import Arrangement, Gaps, RowSelect


def read_with_gaps(builder: PlanBuilder, operand: Operand, axis: int | None) -> tuple[Rows, int]:
    """The rows, which no write to an output changes, and their gap."""
    in_place = None if builder.is_overwritten(operand.address) else _in_place(operand, axis)
    return in_place or (builder.read_rows(operand, axis, preserve=True), 0)


def write_with_gaps(builder: PlanBuilder, operand: Operand, axis: int | None) -> tuple[Rows, int]:
    return _in_place(operand, axis) or (builder.write_rows(operand, axis), 0)


def with_adjacent_keys(builder: PlanBuilder, task: RowSelect) -> RowSelect:
    """For every kernel but those of short rows."""
    if not task.gaps.keys:
        return task
    keys = _as_operand("x", task.keys, task.dtype, (task.rows, task.columns), task.gaps.keys)
    return task._replace(keys=builder.read_rows(keys, 2), gaps=task.gaps._replace(keys=0))


def with_adjacent_results(builder: PlanBuilder, task: RowSelect) -> RowSelect:
    """For results that a sort writes."""
    shape = (task.rows, 1 if task.arrangement == Arrangement.LAST_ONLY else task.k)
    if task.values and task.gaps.values:
        values = _as_operand("out", task.values, task.dtype, shape, task.gaps.values)
        task = task._replace(values=builder.write_rows(values, 2))
    if task.gaps.indices:
        dtype = KEY_TYPES["int64" if task.indices.wide else "int32"]
        indices = _as_operand("out", task.indices.rows, dtype, shape, task.gaps.indices)
        task = task._replace(indices=builder.write_indices(indices, 2))
    return task._replace(gaps=task.gaps._replace(values=0, indices=0))


def _in_place(operand: Operand, axis: int | None) -> tuple[Rows, int] | None:
    if axis is None or not operand.size or operand.has_unit_stride(axis) or operand.strides[axis] % operand.dtype.size:
        return None
    first_items = replace(operand, shape=(*operand.shape[:axis], 1, *operand.shape[axis + 1 :]))
    rows = first_items.as_rows(axis)
    return None if rows is None else (rows, operand.strides[axis] // operand.dtype.size - 1)


def _as_operand(name: str, rows: Rows, dtype: DType, shape: tuple[int, int], gap: int) -> Operand:
    (count, length), address = shape, rows.base if isinstance(rows.base, Address) else Address(0)
    inner, strides = rows.inner_count or count, (rows.outer_stride, rows.inner_stride, (gap + 1) * dtype.size)
    return Operand(name, address, dtype, (count // inner, inner, length), strides)


def one_of_each_row(
    builder: PlanBuilder, x: Operand, axis: int | None, order: KeyOrder, place: int, outputs: Sequence[Operand]
) -> RowSelect:
    """The value and index at that place of each sorted row."""
    values, indices = (each.as_column() for each in outputs)
    keys, key_gap = read_with_gaps(builder, x, axis)
    return RowSelect(
        x.dtype,
        order,
        keys,
        x.row_count(axis),
        x.length(axis),
        place + 1,
        Arrangement.LAST_ONLY,
        values=builder.write_rows(values, values.ndim - 1),
        indices=builder.write_indices(indices, indices.ndim - 1),
        gaps=Gaps(keys=key_gap),
    )
