"""The load-balancing loss and its gradient."""

from collections.abc import Sequence
from typing import Any

from dpsort.dtypes import FLOAT_FORMATS
from dpsort.plans.arguments import NULL, u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.facts import LANES
from dpsort.plans.layout import IndexRows, IntegerRows, Operand
from dpsort.plans.plan import Choice, Kernel, divide_up
from dpsort.plans.router import rows
from dpsort.plans.router.launches import launch_subgroups
from dpsort.plans.router.rows import STRIPE, FloatRows
from dpsort.plans.router.task import LossFactor
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.router import TABLE

_FLOAT_BYTES = 4
_FINISH_SUBGROUPS = 8


def plan_aux_loss(
    factor: LossFactor, scores: Operand, counts: Operand, builder: PlanBuilder, outputs: Sequence[Operand]
) -> Choice:
    count, patches = _patches(builder, scores)
    sums = builder.scratch(_FLOAT_BYTES * count)
    if count:
        arguments = {"scores": rows.read(builder, scores), "counts": _counts(builder, counts), "sums": sums}
        tuning, template = row_for(TABLE, builder.facts), ("aux_loss.hpp", "SumPatches")
        launch_subgroups(builder, tuning, template, count, arguments | {"patches": patches}, held_items=16)
    finish = Kernel("router/aux_loss.hpp", "FinishLoss", (_FINISH_SUBGROUPS,), _FINISH_SUBGROUPS * LANES)
    loss = builder.write_rows(outputs[0], None).base
    builder.launch(finish, 1, sums=sums, count=count, factor=_factor(builder, factor), loss=loss)
    return Choice("patches", f"{count} partial sums, added in a fixed order")


def plan_aux_loss_backward(
    factor: LossFactor, grad: Operand | None, counts: Operand, builder: PlanBuilder, outputs: Sequence[Operand]
) -> Choice:
    count, patches = _patches(builder, outputs[0])
    arguments = {
        "grad": builder.read_rows(grad, None, preserve=True).base if grad else NULL,
        "counts": _counts(builder, counts),
        "patches": patches,
        "factor": _factor(builder, factor),
        "result": rows.write(builder, outputs[0]),
    }
    template = ("aux_loss.hpp", "AuxLossBackward")
    launch_subgroups(builder, row_for(TABLE, builder.facts), template, count, arguments)
    return Choice("patches", "every token gets the same row")


def _patches(builder: PlanBuilder, scores: Operand) -> tuple[int, dict[str, Any]]:
    """Their number, and the fields of Patches in sycl/router/aux_loss.hpp."""
    tokens, stripes = rows.token_count(scores), divide_up(scores.shape[-1], STRIPE)
    wanted = row_for(TABLE, builder.facts).loss_patches_per_unit * builder.facts.compute_units
    tokens_per_patch = max(1, divide_up(tokens, max(1, wanted // stripes)))
    count = stripes * divide_up(tokens, tokens_per_patch)
    return count, {"tokens": u64(tokens), "tokens_per_patch": u64(tokens_per_patch), "stripes": stripes}


def _factor(builder: PlanBuilder, factor: LossFactor) -> dict[str, Any]:
    """The fields of LossFactor in sycl/router/aux_loss.hpp."""
    known, tokens = factor
    fields = {"known": known, "tokens": IntegerRows(), "tokens_are_float": False, "format": 0}
    if tokens:
        fields["tokens"] = builder.read_integers(tokens, None, preserve=True)
        if tokens.dtype.kind == "float":
            fields |= {"tokens_are_float": True, "format": FLOAT_FORMATS.index(tokens.dtype.name)}
    return fields


def _counts(builder: PlanBuilder, counts: Operand) -> dict[str, Any]:
    """The fields of TokenCounts in sycl/router/aux_loss.hpp."""
    given = "floats" if counts.dtype.kind == "float" else "integers"
    return {"integers": IndexRows(), "floats": FloatRows(), given: rows.read(builder, counts)}
