"""Choosing and weighing each token's experts, and the gradients of the weights."""

from functools import partial
from typing import Any

from dpsort import dtypes
from dpsort.engine.definition import Array, Count, Number, Planner, Result
from dpsort.ops import arguments, batching
from dpsort.ops import router_arguments as checks
from dpsort.ops.gradients import Adjoint, Refused
from dpsort.ops.operation import operation
from dpsort.ops.options import GroupScore
from dpsort.plans.layout import Operand
from dpsort.plans.router.backward import plan_route_backward
from dpsort.plans.router.forward import plan_route
from dpsort.plans.router.rows import FLOAT_FORMATS
from dpsort.plans.router.task import Routing, Score, Weighting
from dpsort.results import ProbsAndMask, WeightsAndIndices


def like_logits(logits: Operand, **_: Any) -> Any:
    return Result(logits.shape, logits.dtype)


def _chosen(logits: Operand, k: Any, index_dtype: object, **_: Any) -> WeightsAndIndices:
    shape = (*logits.shape[:-1], k)
    return WeightsAndIndices(Result(shape, dtypes.FLOAT32), Result(shape, arguments.index_type(index_dtype)))


def _marked(logits: Operand, **_: Any) -> ProbsAndMask:
    return ProbsAndMask(like_logits(logits), Result(logits.shape, dtypes.BOOL))


@operation(like_logits, batching=batching.TOKENS, gradient=Refused(("grad", "logits")))
def route_backward(
    grad: Array,
    logits: Array,
    indices: Array,
    /,
    *,
    score: Score = "softmax",
    normalize: bool = True,
    scale: Number = 1.0,
    out: Any = None,
    workspace: Any = None,
) -> Planner:
    """Returns the logits' gradient, given that of the weights of `route`, its `indices` and its settings.

    A token's indices must be distinct. Those out of range, such as -1, count as not chosen.

    >>> import dpsort, numpy as np
    >>> logits, grad = np.array([0, 2, -1, 2], np.float32), np.array([1, 0], np.float32)
    >>> dpsort.moe.route_backward(grad, logits, dpsort.moe.route(logits, 2).indices)
    array([ 0.  ,  0.25,  0.  , -0.25], dtype=float32)
    """
    experts = checks.expert_count(logits)
    arguments.dtype_among(indices, checks.INDEX_TYPES)
    if indices.ndim != logits.ndim or indices.shape[:-1] != logits.shape[:-1] or not 1 <= indices.shape[-1] <= experts:
        raise ValueError(
            f"indices has shape {indices.shape}; it must have the shape of logits, {logits.shape}, "
            f"but for a last axis of 1 to {experts}"
        )
    checks.gradient_like(grad, indices)
    return partial(plan_route_backward, checks.weighting(score, normalize, scale), (grad, logits, indices))


@operation(like_logits, batching=batching.TOKENS, gradient=Refused(("grad", "logits")))
def route_dense_backward(
    grad: Array,
    logits: Array,
    mask: Array,
    /,
    *,
    score: Score = "softmax",
    normalize: bool = True,
    scale: Number = 1.0,
    out: Any = None,
    workspace: Any = None,
) -> Planner:
    """Returns the logits' gradient, given that of the probs of `route_dense`, its `mask` and its settings.

    >>> import dpsort, numpy as np
    >>> logits, grad = np.array([0, 2, -1, 2], np.float32), np.array([9, 1, 9, 0], np.float32)
    >>> dpsort.moe.route_dense_backward(grad, logits, dpsort.moe.route_dense(logits, 2).mask)
    array([ 0.  ,  0.25,  0.  , -0.25], dtype=float32)
    """
    checks.expert_count(logits)
    arguments.dtype_among(mask, ("bool",))
    arguments.same_shape(mask, logits)
    checks.gradient_like(grad, logits)
    return partial(plan_route_backward, checks.weighting(score, normalize, scale), (grad, logits, mask))


@operation(_chosen, batching=batching.TOKENS, gradient=Adjoint(("logits",), route_backward, "indices"))
def route(
    logits: Array,
    /,
    k: Count,
    *,
    score: Score = "softmax",
    normalize: bool = True,
    bias: Array = None,
    groups: int | None = None,
    top_groups: int | None = None,
    group_score_k: int | None = None,
    group_score: GroupScore = "scores",
    scale: Number = 1.0,
    index_dtype: Any = "int32",
    out: tuple[Any, Any] | None = None,
    workspace: Any = None,
) -> Planner:
    """Returns each token's k best experts, best first, and their float32 weights. Both have shape `[..., k]`.

    Experts are ranked by score plus bias. With no bias they are ranked by logit, since scores saturate. The indices are
    always k distinct experts, for rows of NaN or -inf too. Weights and gradients are finite where the row's logits are,
    and a logit of -inf scores 0. The arithmetic is float32, and the arrays' formats may be mixed.

    A row in local (shared) memory takes 4 bytes for each expert, 2 for each chosen one and 4 for each group, plus up to
    3 KB. A call that needs more than the device has raises a `ValueError` that gives both numbers.

    Args:
        logits: `[..., E]` in float32, float16 or bfloat16, with at most 16,384 experts.
        k: From 1 to E. Ties go to the lower expert, and NaN ranks last.
        score: "softmax" over all experts; "sigmoid", `1 / (1 + e^-x)`; or "sqrtsoftplus", `sqrt(log1p(e^x))`, which
            past 20 is `sqrt(x)`.
        normalize: Divides the chosen scores by their sum plus 1e-20. For "softmax" that is a softmax over the chosen
            logits.
        bias: `[E]`, added to the scores for the choice alone. The weights come from the scores without it.
        groups: Cuts the experts into this many equal runs, of which only the best `top_groups` compete.
        top_groups: Needed with `groups`. Ties go to the lower group.
        group_score_k: A group scores the sum of this many best biased scores; by default `k // top_groups`, at least 1.
        group_score: "logits" makes that a sum of logits, and then takes no `bias`.
        scale: Multiplies the weights.
        index_dtype: int32 or int64.
        out: A pair of arrays that take the results.
        workspace: A byte array of at least `explain(...).scratch_bytes`, used in place of allocated scratch.

    >>> import dpsort, numpy as np
    >>> dpsort.moe.route(np.array([[0, 2, -1, 2]], np.float32), 2)
    WeightsAndIndices(weights=array([[0.5, 0.5]], dtype=float32), indices=array([[1, 3]], dtype=int32))
    """
    weighting = checks.weighting(score, normalize, scale)
    return _planner(logits, k, bias, weighting, groups, top_groups, group_score_k, group_score)


@operation(_marked, batching=batching.TOKENS, gradient=Adjoint(("logits",), route_dense_backward, "mask"))
def route_dense(
    logits: Array,
    /,
    k: Count,
    *,
    score: Score = "softmax",
    normalize: bool = True,
    bias: Array = None,
    groups: int | None = None,
    top_groups: int | None = None,
    group_score_k: int | None = None,
    group_score: GroupScore = "scores",
    scale: Number = 1.0,
    out: tuple[Any, Any] | None = None,
    workspace: Any = None,
) -> Planner:
    """Returns the result of `route` over all experts: weights in the logits' dtype, zero if not chosen, and a mask.

    Both have shape `[..., E]`, and the mask is bool. The arguments are those of `route`.

    >>> import dpsort, numpy as np
    >>> dpsort.moe.route_dense(np.array([0, 2, -1, 2], np.float32), 2).probs
    array([0. , 0.5, 0. , 0.5], dtype=float32)
    """
    weighting = checks.weighting(score, normalize, scale)
    return _planner(logits, k, bias, weighting, groups, top_groups, group_score_k, group_score)


def _planner(logits: Operand, given_k: object, bias: Operand | None, weighting: Weighting, *groups: object) -> Planner:
    experts = checks.expert_count(logits)
    k = arguments.integer("k", given_k, 1, experts)
    if bias:
        checks.one_per_expert(bias, experts, FLOAT_FORMATS)
    return partial(plan_route, Routing(k, weighting, checks.group_limit(experts, k, bias, *groups)), logits, bias)
