"""route, route_dense and aux_scores: one launch of one kernel."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate

from dpsort.plans.arguments import UNUSED
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.c_types import U32
from dpsort.plans.facts import LANES
from dpsort.plans.layout import Operand
from dpsort.plans.plan import Choice, divide_up, round_up
from dpsort.plans.router import rows
from dpsort.plans.router.launches import launch_subgroups, slots_for
from dpsort.plans.router.rows import STRIPE, FloatRows
from dpsort.plans.router.task import Groups, Routing
from dpsort.plans.structs import indexed_key
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.router import TABLE

_RANK_BYTES, _EXPERT_BYTES = 4, 2
_SETTINGS = (
    *("logits.length", "bias.length", "mask.length", "limit", "layout", "weighting.score"),
    *("sums_all", "weighs_all", "by_rounds", "in_one_batch"),
)


def plan_route(
    routing: Routing, logits: Operand, bias: Operand | None, builder: PlanBuilder, outputs: Sequence[Operand]
) -> Choice:
    """`outputs` are the weights, and either indices or a mask."""
    tuning = row_for(TABLE, builder.facts)
    (weights, choice), experts, k = outputs, logits.shape[-1], routing.k
    dense = choice.dtype.kind == "bool"
    ranks_scores = bias is not None or (routing.groups is not None and not routing.groups.sums_logits)
    arguments = {
        "logits": rows.read(builder, logits),
        "bias": rows.read(builder, bias) if bias else FloatRows(),
        "weights": rows.write(builder, weights),
        "mask" if dense else "indices": rows.write(builder, choice),
        "indices" if dense else "mask": UNUSED,
        "k": k,
        "weighting": routing.weighting,
        "sums_all": routing.weighting.over_all or (routing.weighting.is_softmax and ranks_scores),
        "weighs_all": routing.weighs_all,
    }
    tokens, settings = rows.token_count(logits), (*_SETTINGS, "weights.length") if dense else _SETTINGS
    launch = partial(launch_subgroups, builder, tuning, tasks=tokens, settings=settings)

    # The number of tokens plays no part, so that a token gets the same bits in any batch.
    if not routing.groups and (items := next((each for each in tuning.lane_items if experts <= each), 0)):
        few = ("few_experts.hpp", "RouteFew", items, dense)
        launch(few, arguments=arguments, held_items=2 * items, tasks_per_subgroup=LANES)  # Logits and their ranks.
        return Choice("lane", f"k = {k} of {experts} experts, held in one lane's registers")

    register_items = next((items for items in tuning.register_items if experts <= items * LANES), 0)
    items, in_registers, slots = register_items or tuning.tile_items, register_items > 0, slots_for(tuning, k)
    by_rounds = in_registers and any(items <= held and k <= most for held, most in tuning.most_rounds.items())
    layout = _local_layout(routing, experts, slots * LANES, sorts=not dense, in_registers=in_registers)
    arguments |= {
        "limit": _group_limit(routing.groups, experts),
        "by_rounds": by_rounds,
        "in_one_batch": k <= slots * LANES,
        "asks_ahead": tokens <= tuning.tokens_asked_ahead * builder.facts.compute_units,
        "layout": layout,
    }
    template = ("route.hpp", "Route", items, in_registers, slots, dense)
    launch(template, arguments=arguments, dynamic_bytes=layout["bytes"], held_items=items + 2 * slots)
    where = "registers" if in_registers else "local memory"
    return Choice("rounds" if by_rounds else "radix", f"k = {k} of {experts} experts, held in {where}")


def _local_layout(routing: Routing, experts: int, batch: int, *, sorts: bool, in_registers: bool) -> dict[str, int]:
    """Where each part of a sub-group's local memory starts, as drawn in sycl/router/route.hpp."""
    groups = routing.groups
    sizes = (
        indexed_key(U32).size * batch if sorts else 0,
        _EXPERT_BYTES * round_up(routing.k, batch),
        _RANK_BYTES * round_up(experts, STRIPE) if groups or not in_registers else 0,
        _RANK_BYTES * round_up(groups.number, STRIPE) if groups else 0,
    )
    return dict(zip(("chosen", "ranks", "groups", "bytes"), accumulate(sizes), strict=True))


def _group_limit(groups: Groups | None, experts: int) -> dict[str, int]:
    """The fields of GroupLimit in sycl/router/groups.hpp."""
    count, kept, summed, sums_logits = groups or (0, 0, 0, False)
    size = experts // max(count, 1)
    return {
        "count": count,
        "kept": kept,
        "size": size,
        "size_reciprocal": divide_up(1 << 31, size),
        "summed": summed,
        "squad_bits": max(LANES // max(count, 1), 1).bit_length() - 1,
        "sums_logits": sums_logits,
    }
