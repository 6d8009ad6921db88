"""The launch of sycl/sampling/sample.hpp."""

from dataclasses import replace
from math import prod
from typing import Any, Literal

from dpsort.dtypes import FLOAT_FORMATS
from dpsort.plans.arguments import u64, unused
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.key_order import key_order
from dpsort.plans.layout import IndexRows, IntegerRows, Operand, Rows, simplified
from dpsort.plans.plan import Choice, Kernel
from dpsort.plans.select import rows
from dpsort.plans.select.task import Arrangement, RowSelect
from dpsort.plans.short_sampling import plan_short_rows
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.select import TABLE
from dpsort.plans.variables import Halves

_MOST_ROWS = 2**32 - 1
_UNUSED_OF_TASK = unused(
    *("rows", "starts", "ends", "end_divisor", "hints", "hint_count", "k", "arrangement", "values", "indices"),
    *("map", "defers_map", "counts_from_first", "gaps", "list"),
)

Output = Literal["tokens", "masked", "probs"]


def plan_sampling(
    builder: PlanBuilder, logits: Operand, settings: dict[str, Any], kind: Output, output: Operand
) -> Choice:
    """Each setting is an operand, a float, or the `Halves` of an integer.

    Every field is set whatever the call, so that one kernel serves all three functions and all forms of the settings.
    """
    tuning, axis = row_for(TABLE, builder.facts), logits.ndim - 1
    outputs: dict[str, Any] = {"tokens": IndexRows(), "masked": Rows(), "probs": Rows()}
    outputs[kind] = (
        builder.write_indices(output.as_column(), axis) if kind == "tokens" else builder.write_rows(output, axis)
    )
    given = {name: _setting(builder, logits, each) for name, each in settings.items()}
    has_arrays = any(isinstance(each, Operand) for each in settings.values())
    fields = {"settings": given | {"has_arrays": has_arrays}, **simplified(outputs)}
    if choice := plan_short_rows(builder, logits, fields):
        return choice
    order, keys, length = key_order(logits.dtype, descending=True), builder.read_rows(logits, axis), logits.shape[axis]
    task = RowSelect(logits.dtype, order, keys, logits.row_count(axis), length, 1, Arrangement.BEST_FIRST, IndexRows())
    blocks = rows.cluster_size(replace(tuning, cluster_keys=tuning.sampled_keys), builder.facts, task)
    tile = tuning.sampling_tiles[task.rows * blocks > builder.facts.compute_units]
    rows.launch_kernel(
        builder,
        Kernel("sampling/sample.hpp", "Sample", (), tile.threads),
        task,
        tile,
        blocks,
        "kAll",
        task={
            "order": order.arguments,
            "keys": simplified(keys),
            "columns": u64(length),
            "padding": order.worst_number,
            **_UNUSED_OF_TASK,
        },
        format=FLOAT_FORMATS.index(logits.dtype.name),
        search=rows.search_fields(tuning, task, blocks),
        **fields,
    )
    if blocks > 1:
        return Choice("team", f"{blocks} blocks share each row, and do what that row's settings need")
    return Choice("group", "a block takes each row, and does what that row's settings need")


def _setting(builder: PlanBuilder, logits: Operand, given: Any) -> dict[str, Any]:
    if not isinstance(given, Operand):
        array = IntegerRows(shared_by=_MOST_ROWS)
        if isinstance(given, Halves):
            return {"array": array, **given._asdict()}
        return {"array": array, "format": 0, "number": given}
    column = given.as_column()
    array = builder.read_integers(column, given.ndim, preserve=True, shared_by=prod(logits.shape[given.ndim : -1]))
    if given.dtype.kind == "float":
        return {"array": array, "format": FLOAT_FORMATS.index(given.dtype.name), "number": 0.0}
    return {"array": array, "high": 0, "low": 0}
