"""The launch of sycl/sampling/short_rows.hpp."""

from typing import Any

from dpsort.dtypes import FLOAT_FORMATS
from dpsort.plans.arguments import u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.facts import LANES
from dpsort.plans.key_order import key_order
from dpsort.plans.layout import Operand, simplified
from dpsort.plans.plan import Choice, Kernel, divide_up
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.short_rows import TABLE

_THREADS = 128
_FEWEST_ITEMS = 4


def plan_short_rows(builder: PlanBuilder, logits: Operand, fields: dict[str, Any]) -> Choice | None:
    """Plans nothing for long rows. The length alone decides, since a row's token must not depend on its batch.

    `fields` has the kernel's `settings`, `tokens`, `masked` and `probs`.
    """
    axis, order = logits.ndim - 1, key_order(logits.dtype, descending=True)
    rows, length = logits.row_count(axis), logits.shape[axis]
    tuning = row_for(TABLE, builder.facts)
    usual, most = tuning.sampling_items
    if length > most * LANES:
        return None
    if rows <= tuning.crowding_rows * builder.facts.compute_units:  # More lanes take less time, and draw the same.
        usual = _FEWEST_ITEMS
    items = 1 << (max(_FEWEST_ITEMS, min(length, usual), divide_up(length, LANES)) - 1).bit_length()
    lane_bits = (max(divide_up(length, items), 1) - 1).bit_length()
    builder.launch_batches(
        Kernel("sampling/short_rows.hpp", "ShortRowSample", (order.type_name, _THREADS, items), _THREADS),
        divide_up(rows, _THREADS >> lane_bits),
        order=order.arguments,
        logits=simplified(builder.read_rows(logits, axis)),
        rows=u64(rows),
        length=length,
        lane_bits=lane_bits,
        dropped=order.worst_number,
        format=FLOAT_FORMATS.index(logits.dtype.name),
        **fields,
    )
    return Choice("lane", f"a row of {length} logits fits the registers of up to {LANES} lanes")
