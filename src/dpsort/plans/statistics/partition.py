"""Plans `partition`: number each key's stretch, then sort by those numbers, which are narrow."""

from collections.abc import Sequence

from dpsort.dtypes import KEY_TYPES
from dpsort.plans.arguments import u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.key_order import key_order
from dpsort.plans.layout import Operand, simplified
from dpsort.plans.plan import Choice, Kernel
from dpsort.plans.select.gaps import with_adjacent_keys
from dpsort.plans.select.task import RowSelect
from dpsort.plans.sort import plan_sort
from dpsort.plans.sort.task import Payload, RowSort
from dpsort.plans.statistics import order_statistics, requested_ranks
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.statistics import TABLE

_HEADER = "statistics/stretches.hpp"
_KEYS_PER_THREAD = 8
_SERIAL_TILE = 256


def plan_partition(
    x: Operand,
    axis: int | None,
    kth: Sequence[int],
    gives_indices: bool,
    builder: PlanBuilder,
    outputs: Sequence[Operand],
) -> Choice:
    """`kth` ascends, and may hold a place twice."""
    bits = max(2 * len(kth), 1).bit_length()
    number_type = KEY_TYPES[f"uint{next(width for width in (8, 16, 32) if bits <= width)}"]
    rows, length = x.row_count(axis), x.length(axis)
    numbers = builder.scratch_rows(rows, length * number_type.size)
    with builder.passing_scratch():
        wanted = requested_ranks.places(builder, kth)
        keys = with_adjacent_keys(builder, order_statistics.selection_of(builder, x, axis, wanted))
        stretches = {
            "numbers": numbers,
            "size": number_type.size,
            "rows": u64(rows),
            "length": u64(length),
            "places": len(kth),
        }
        choice = _number_stretches(builder, keys, stretches)
    task = RowSort(key_order(number_type, descending=False, bits=(0, bits)), rows, length, axis, numbers)
    if gives_indices:
        plan_sort(builder, task._replace(indices=builder.write_indices(outputs[0], axis)))
    else:
        plan_sort(builder, task._replace(payloads=(Payload(x, outputs[0]),)))
    return choice


def _number_stretches(builder: PlanBuilder, task: RowSelect, stretches: dict[str, object]) -> Choice:
    tuning, items = row_for(TABLE, builder.facts), _KEYS_PER_THREAD
    fields: dict[str, object] = {"stretches": stretches}
    if reason := order_statistics.why_sort(builder, task):
        found, choice = (
            order_statistics.sort_into_scratch(builder, task, keys=False, indices=True),
            Choice("sort", reason),
        )
        kernel = Kernel(_HEADER, "StretchesBySorted", (tuning.threads,), tuning.threads)
        fields |= {"sorted_indices": found["sorted_indices"], "targets": found["targets"]}
    else:
        found, choice = order_statistics.select_into_scratch(builder, task)
        items = _SERIAL_TILE if tuning.threads == 1 else items
        kernel = Kernel(_HEADER, "StretchesByStatistics", (task.order.type_name, tuning.threads, items), tuning.threads)
        fields |= {"keys": task.keys, "order": task.order.arguments, "found": found["selected"]}
    requested_ranks.launch_over_items(builder, tuning, kernel, task.rows * task.columns, items, **simplified(fields))
    return choice
