"""Plans `partition`: number each key's stretch, then sort by those numbers, which are narrow."""

from collections.abc import Sequence

from dpsort.dtypes import KEY_TYPES
from dpsort.plans.arguments import u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.key_order import key_order
from dpsort.plans.layout import Operand, simplified
from dpsort.plans.plan import Choice, Kernel
from dpsort.plans.sort import plan_sort
from dpsort.plans.sort.columns import scratch_indices
from dpsort.plans.sort.task import Payload, RowSort
from dpsort.plans.statistics import bands, requested_ranks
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
    """`kth` ascends, with no place twice."""
    bits = max(2 * len(kth), 1).bit_length()
    number_type = KEY_TYPES[f"uint{next(width for width in (8, 16, 32) if bits <= width)}"]
    rows, length = x.row_count(axis), x.length(axis)
    numbers = builder.scratch_rows(rows, length * number_type.size)
    with builder.passing_scratch():
        keys = RowSort(key_order(x.dtype, descending=False), rows, length, None, builder.read_rows(x, axis))
        stretches = {
            "numbers": numbers,
            "size": number_type.size,
            "rows": u64(rows),
            "length": u64(length),
            "places": len(kth),
        }
        choice = _number_stretches(builder, keys, kth, stretches)
    task = RowSort(key_order(number_type, descending=False, bits=(0, bits)), rows, length, axis, numbers)
    if gives_indices:
        plan_sort(builder, task._replace(indices=builder.write_indices(outputs[0], axis)))
    else:
        plan_sort(builder, task._replace(payloads=(Payload(x, outputs[0]),)))
    return choice


def _number_stretches(builder: PlanBuilder, task: RowSort, kth: Sequence[int], stretches: dict[str, object]) -> Choice:
    tuning, wanted = row_for(TABLE, builder.facts), requested_ranks.places(builder, kth)
    fields: dict[str, object] = {"stretches": stretches}
    if reason := bands.why_sort(tuning, builder, task, len(kth)):
        indices = scratch_indices(builder, task)
        plan_sort(builder, task._replace(indices=indices))
        kernel = Kernel(_HEADER, "StretchesBySorted", (tuning.threads,), tuning.threads)
        fields |= {"sorted_indices": indices, "targets": wanted}
        items = _KEYS_PER_THREAD
    else:
        picks = bands.launch_bands(builder, tuning, task, wanted, wants_indices=True)
        items = _SERIAL_TILE if tuning.threads == 1 else _KEYS_PER_THREAD
        kernel = Kernel(_HEADER, "StretchesByStatistics", (task.order.type_name, tuning.threads, items), tuning.threads)
        fields |= {"keys": task.keys, "order": task.order.arguments, "picks": picks}
    requested_ranks.launch_over_items(builder, tuning, kernel, task.rows * task.length, items, **simplified(fields))
    return Choice("sort", reason) if reason else Choice("bands", "a sample narrows each place down to a band")
