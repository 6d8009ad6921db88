"""The launch of sycl/sampling/sample.hpp."""

from dataclasses import replace
from math import prod
from typing import Any, Literal

from dpsort.dtypes import FLOAT_FORMATS
from dpsort.plans.arguments import u64, unused
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.key_order import key_order
from dpsort.plans.layout import IndexRows, IntegerRows, Operand, Rows, simplified
from dpsort.plans.plan import Choice
from dpsort.plans.select.team import most_members, pooling_members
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
    rows, order = logits.row_count(axis), key_order(logits.dtype, descending=True)
    members = pooling_members(tuning, builder.facts, rows, logits.shape[axis], tuning.sampled_keys)
    lone_tile = tuning.few_rows_tile if rows <= builder.facts.compute_units else tuning.many_rows_tile
    tile = tuning.pooling_tile if members > 1 else lone_tile
    parameters = (
        order.type_name,
        tile.threads,
        tile.items,
        tuning.sample_sizes[0],
        most_members(builder.facts, members, tile.threads),
    )
    outputs: dict[str, Any] = {"tokens": IndexRows(), "masked": Rows(), "probs": Rows()}
    outputs[kind] = (
        builder.write_indices(output.as_column(), axis) if kind == "tokens" else builder.write_rows(output, axis)
    )
    given = {name: _setting(builder, logits, each) for name, each in settings.items()}
    has_arrays = any(isinstance(each, Operand) for each in settings.values())
    fields = {"settings": given | {"has_arrays": has_arrays}, **simplified(outputs)}
    if choice := plan_short_rows(builder, logits, fields):
        return choice
    builder.launch_batches(
        replace(tile.kernel("sampling/sample.hpp", "Sample", parameters), cluster_size=members),
        rows * members,
        task={
            "order": order.arguments,
            "keys": simplified(builder.read_rows(logits, axis)),
            "columns": u64(logits.shape[axis]),
            "padding": order.worst_number,
            **_UNUSED_OF_TASK,
        },
        format=FLOAT_FORMATS.index(logits.dtype.name),
        guesses=tuning.guesses,
        **fields,
    )
    if members > 1:
        return Choice("team", f"{members} work-groups share each row, and do what that row's settings need")
    return Choice("group", "a work-group takes each row, and does what that row's settings need")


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
