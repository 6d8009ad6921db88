"""The gradients of route, route_dense and aux_scores: one launch each."""

from collections.abc import Sequence
from typing import Any

from dpsort.plans.arguments import unused
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.facts import LANES
from dpsort.plans.layout import WIDEST_ACCESS, Operand
from dpsort.plans.plan import Choice, round_up
from dpsort.plans.router import rows
from dpsort.plans.router.launches import launch_subgroups, slots_for
from dpsort.plans.router.task import Weighting
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.router import TABLE, RouterTuning

_EXPERT_BYTES = 2
_MASK_SLOTS = 2  # Only the device knows how many experts a mask marks.
_SETTINGS = ("weighting.score", "weighting.over_all")


def plan_route_backward(
    weighting: Weighting, inputs: Sequence[Operand], builder: PlanBuilder, outputs: Sequence[Operand]
) -> Choice:
    """`inputs` are the gradient, the logits, and either indices or a mask."""
    tuning = row_for(TABLE, builder.facts)
    grad, logits, choice = inputs
    dense, experts = choice.dtype.kind == "bool", logits.shape[-1]
    items, slots = _tile_items(tuning, experts), _MASK_SLOTS if dense else slots_for(tuning, choice.shape[-1])
    list_bytes = round_up(_EXPERT_BYTES * experts, WIDEST_ACCESS) if dense else 0
    arguments = _arguments(builder, weighting, grad, logits, outputs[0])
    arguments |= unused("indices" if dense else "mask")
    arguments |= {"mask" if dense else "indices": rows.read(builder, choice), "list_bytes": list_bytes}
    template = ("route_backward.hpp", "RouteBackward", items, slots, dense)
    tokens, held_items = rows.token_count(logits), items + 2 * slots
    launch_subgroups(
        builder,
        tuning,
        template,
        tokens,
        arguments,
        dynamic_bytes=list_bytes,
        cached_bytes=experts * logits.dtype.size * (1 + weighting.over_all),
        held_items=held_items,
        settings=_SETTINGS,
    )
    if weighting.over_all:
        return Choice("all experts", "a softmax over all experts gives each of them a gradient")
    return Choice("chosen experts", "the others' gradients are zero, so their logits aren't read")


def plan_aux_scores_backward(
    weighting: Weighting, inputs: Sequence[Operand], builder: PlanBuilder, outputs: Sequence[Operand]
) -> Choice:
    tuning = row_for(TABLE, builder.facts)
    grad, logits = inputs
    items = _tile_items(tuning, logits.shape[-1])
    template = ("aux_scores_backward.hpp", "AuxScoresBackward", items)
    arguments = _arguments(builder, weighting, grad, logits, outputs[0])
    launch_subgroups(
        builder,
        tuning,
        template,
        rows.token_count(logits),
        arguments,
        held_items=2 * items,
        cached_bytes=logits.shape[-1] * (grad.dtype.size + logits.dtype.size),
        settings=_SETTINGS,
    )
    return Choice("all experts", "every score has a gradient")


def _tile_items(tuning: RouterTuning, experts: int) -> int:
    return min([tuning.tile_items, *(items for items in tuning.register_items if experts <= items * LANES)])


def _arguments(
    builder: PlanBuilder, weighting: Weighting, grad: Operand, logits: Operand, result: Operand
) -> dict[str, Any]:
    return {
        "grad": rows.read(builder, grad),
        "logits": rows.read(builder, logits),
        "result": rows.write(builder, result),
        "weighting": weighting,
    }
