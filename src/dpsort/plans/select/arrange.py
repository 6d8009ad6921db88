"""Orders winners with the sorts, where the kernel that selects them can't."""

from collections.abc import Callable

from dpsort.dtypes import KEY_TYPES, DType
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.key_order import KeyOrder, key_order
from dpsort.plans.layout import IndexRows, Operand, Rows
from dpsort.plans.plan import Address, Kernel, bits_type, divide_up
from dpsort.plans.select.task import Arrangement, RowSelect
from dpsort.plans.sort import plan_sort
from dpsort.plans.sort.task import Payload, RowSort

_THREADS = 256


def select_then_sort(
    builder: PlanBuilder, task: RowSelect, select: Callable[[RowSelect], None], *, comes_by_index: bool
) -> None:
    """Sorting by index and then, stably, by key puts ties in the contract's order, and padding last."""
    index_type = KEY_TYPES["uint64" if task.indices.wide else "uint32"]
    by_rank = task.arrangement == Arrangement.BEST_FIRST

    def scratch() -> tuple[Rows | None, Rows]:
        values = builder.scratch_rows(task.rows, task.k * task.dtype.size) if by_rank or task.values else None
        return values, builder.scratch_rows(task.rows, task.k * index_type.size)

    def sort(order: KeyOrder, keys: Rows | None, sorted_keys: Rows | None, *payloads: Payload) -> None:
        plan_sort(builder, RowSort(order, task.rows, task.k, 2, keys or Rows(), sorted_keys, payloads=payloads))

    def payload(source: Rows, target: Rows, dtype: DType) -> Payload:
        return Payload(_as_operand(source, task, dtype), _as_operand(target, task, dtype))

    values, indices = scratch()
    padding = task.order.worst_key if by_rank else task.padding
    unsorted, defers_map = Arrangement.ANY_ORDER, bool(task.map) and not comes_by_index
    select(
        task._replace(
            arrangement=unsorted,
            values=values,
            indices=IndexRows(indices, task.indices.wide),
            padding=padding,
            defers_map=defers_map,
        )
    )

    if not comes_by_index:
        next_values, next_indices = scratch() if by_rank else (task.values, task.indices.rows)
        # The padding's -1 has all these bits set, which no index has.
        order = key_order(index_type, descending=False, bits=(0, task.columns.bit_length()))
        sort(
            order,
            indices,
            next_indices,
            *([payload(values, next_values, task.dtype)] if values and next_values else []),
        )
        values, indices = next_values, next_indices
    if by_rank:
        sort(task.order, values, task.values, payload(indices, task.indices.rows, index_type))
    if task.values and task.ends.size and padding != task.padding:
        parameters = (bits_type(task.dtype.size), _THREADS)
        builder.launch_striding(
            Kernel("select/repad.hpp", "Repad", parameters, _THREADS),
            divide_up(task.rows * task.k, _THREADS),
            **{name: getattr(task, name) for name in ("values", "indices", "rows", "k", "padding")},
        )
    if defers_map:
        builder.launch_striding(
            Kernel("select/position_map.hpp", "MapPositions", (_THREADS,), _THREADS),
            divide_up(task.rows * task.k, _THREADS),
            **{name: getattr(task, name) for name in ("map", "indices", "rows", "k")},
        )


def _as_operand(rows: Rows, task: RowSelect, dtype: DType) -> Operand:
    inner = rows.inner_count or task.rows
    address = rows.base if isinstance(rows.base, Address) else Address(0)
    shape, strides = (task.rows // inner, inner, task.k), (rows.outer_stride, rows.inner_stride, dtype.size)
    return Operand("winners", address, dtype, shape, strides)
