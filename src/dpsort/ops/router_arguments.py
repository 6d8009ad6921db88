"""Checks of the router's arguments. Each error names the argument, what came and what is accepted."""

from collections.abc import Collection
from typing import get_args

from dpsort.ops import arguments
from dpsort.ops.options import GroupScore
from dpsort.plans.layout import Operand
from dpsort.plans.router.rows import FLOAT_FORMATS
from dpsort.plans.router.task import MAX_EXPERTS, SCORES, Groups, Weighting

INDEX_TYPES = ("int32", "int64")


def expert_count(array: Operand) -> int:
    """Checks logits or scores, and returns the length of their last axis."""
    arguments.dtype_among(array, FLOAT_FORMATS)
    if array.ndim == 0 or array.shape[-1] == 0:
        raise ValueError(f"{array.name} has shape {array.shape}; its last axis must hold at least one expert")
    if array.shape[-1] > MAX_EXPERTS:
        raise ValueError(
            f"{array.name} has {array.shape[-1]} experts; the router takes at most {MAX_EXPERTS}. "
            "dpsort.top_k selects from rows of any length"
        )
    return array.shape[-1]


def one_per_expert(array: Operand, experts: int, accepted: Collection[str]) -> None:
    arguments.dtype_among(array, accepted)
    if array.shape != (experts,):
        raise ValueError(f"{array.name} has shape {array.shape}; it must have one item for each expert, ({experts},)")


def gradient_like(grad: Operand, model: Operand) -> None:
    arguments.dtype_among(grad, FLOAT_FORMATS)
    arguments.same_shape(grad, model)


def score_name(score: object) -> str:
    return arguments.one_of("score", score, SCORES)


def weighting(score: object, normalize: object, scale: object) -> Weighting:
    return Weighting.of_chosen(
        score_name(score), arguments.flag("normalize", normalize), arguments.finite_number("scale", scale)
    )


def group_limit(
    experts: int,
    k: int,
    bias: Operand | None,
    groups: object,
    top_groups: object,
    group_score_k: object,
    group_score: object,
) -> Groups | None:
    """None if every expert competes."""
    sums_logits = arguments.one_of("group_score", group_score, get_args(GroupScore)) == "logits"
    if sums_logits and bias:
        raise ValueError("group_score is 'logits', but a bias is added to scores; give one or the other")
    if groups is None:
        for name, value in (("top_groups", top_groups), ("group_score_k", group_score_k)):
            if value is not None:
                raise ValueError(f"{name} is {value!r}, but groups is None; give groups too, or neither")
        return None
    number = arguments.integer("groups", groups, 1, experts)
    size, remainder = divmod(experts, number)
    if remainder:
        raise ValueError(f"groups must divide the number of experts, but {experts} is not divisible by {number}")
    if top_groups is None:
        raise ValueError(f"groups is {number}, but top_groups is None; say how many groups compete")
    kept = arguments.integer("top_groups", top_groups, 1, number)
    if kept * size < k:
        raise ValueError(f"top_groups={kept} keeps {kept * size} experts, {size} a group, which is too few for k={k}")
    summed = max(k // kept, 1) if group_score_k is None else arguments.integer("group_score_k", group_score_k, 1, size)
    return Groups(number, kept, summed, sums_logits) if kept < number else None
