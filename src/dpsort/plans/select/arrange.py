"""Orders winners with the sorts, where the kernel that selects them can't."""

from collections.abc import Callable

from dpsort.dtypes import KEY_TYPES, DType
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.key_order import key_order
from dpsort.plans.layout import IndexRows, Operand, Rows
from dpsort.plans.plan import Address, Kernel, divide_up
from dpsort.plans.select.task import Arrangement, RowSelect
from dpsort.plans.sort import plan_sort
from dpsort.plans.sort.columns import scratch_indices
from dpsort.plans.sort.task import Payload, RowSort
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.sort import TABLE

_THREADS = 256


def select_then_sort(
    builder: PlanBuilder, task: RowSelect, select: Callable[[RowSelect], None], given: Arrangement
) -> None:
    """`select` has the `given` arrangement. A stable sort of winners in index order keeps ties so, and padding last."""
    by_rank, defers_map = task.arrangement == Arrangement.BEST_FIRST, bool(task.map) and given != Arrangement.BY_INDEX
    in_order = task._replace(arrangement=Arrangement.BY_INDEX, defers_map=defers_map)
    if by_rank:
        by_key = _sort_by_key(builder, task)
        indices = IndexRows(by_key.permutation, wide=False) if by_key.indices else task.indices
        in_order = in_order._replace(values=by_key.keys, indices=indices, padding=task.order.worst_key)

    with builder.passing_scratch():
        if given == Arrangement.BY_INDEX:
            select(in_order)
        else:
            _select_then_sort_by_index(builder, in_order, select)
    if by_rank:
        plan_sort(builder, by_key)
    if defers_map or (task.values and task.ends.size and in_order.padding != task.padding):
        # Indices that were mapped already must stay as they are.
        kernel = Kernel("select/write.hpp", "PadAndMap", (task.order.type_name, _THREADS), _THREADS)
        fields = task._replace(defers_map=not defers_map).arguments
        builder.launch_striding(kernel, divide_up(task.rows * task.k, _THREADS), task=fields)


def _sort_by_key(builder: PlanBuilder, task: RowSelect) -> RowSort:
    """It takes the winners where they will stay, but for 64-bit indices that can travel as 32."""
    keys = task.values or builder.scratch_rows(task.rows, task.k * task.dtype.size)
    sort = RowSort(task.order, task.rows, task.k, 2, keys, task.values, in_place=True)
    are_narrow = not task.ends.size and task.columns < row_for(TABLE, builder.facts).narrow_index_limit  # No -1.
    if task.indices.wide and are_narrow:
        return sort._replace(indices=task.indices, permutation=scratch_indices(builder, sort).rows)
    indices = _as_operand(task.indices.rows, task, _index_type(task))
    return sort._replace(payloads=(Payload(indices, indices),))


def _select_then_sort_by_index(builder: PlanBuilder, task: RowSelect, select: Callable[[RowSelect], None]) -> None:
    indices = builder.scratch_rows(task.rows, task.k * _index_type(task).size)
    values, payloads = None, []
    if task.values:
        values = builder.scratch_rows(task.rows, task.k * task.dtype.size)
        payloads = [Payload(_as_operand(values, task, task.dtype), _as_operand(task.values, task, task.dtype))]
    with builder.passing_scratch():
        select(
            task._replace(arrangement=Arrangement.ANY_ORDER, values=values, indices=task.indices._replace(rows=indices))
        )
    # The padding's -1 has all these bits set, which no index has.
    order = key_order(_index_type(task), descending=False, bits=(0, task.columns.bit_length()))
    plan_sort(builder, RowSort(order, task.rows, task.k, 2, indices, task.indices.rows, payloads=tuple(payloads)))


def _index_type(task: RowSelect) -> DType:
    return KEY_TYPES["uint64" if task.indices.wide else "uint32"]


def _as_operand(rows: Rows, task: RowSelect, dtype: DType) -> Operand:
    inner = rows.inner_count or task.rows
    address = rows.base if isinstance(rows.base, Address) else Address(0)
    shape, strides = (task.rows // inner, inner, task.k), (rows.outer_stride, rows.inner_stride, dtype.size)
    return Operand("winners", address, dtype, shape, strides)
