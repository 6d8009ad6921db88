"""Choosing and weighing each token's experts, and the gradients of the weights."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from dpsort import arguments, dtypes
from dpsort.calls import Request, only
from dpsort.dispatch import differentiable_operation, operation
from dpsort.moe import checks
from dpsort.moe.results import ProbsAndMask, WeightsAndIndices
from dpsort.plans.layout import Operand
from dpsort.plans.problem import Problem, Result
from dpsort.plans.router.backward import plan_route_backward
from dpsort.plans.router.forward import plan_route
from dpsort.plans.router.rows import FLOAT_FORMATS
from dpsort.plans.router.task import Routing


@differentiable_operation
def route(
    logits: Any,
    k: int,
    /,
    *,
    score: str = "softmax",
    normalize: bool = True,
    bias: Any = None,
    groups: int | None = None,
    top_groups: int | None = None,
    group_score_k: int | None = None,
    scale: float = 1.0,
    index_dtype: Any = "int32",
    out: tuple[Any, Any] | None = None,
    workspace: Any = None,
) -> Request[WeightsAndIndices]:
    """Returns each token's k best experts, best first, and their float32 weights. Both have shape `[..., k]`.

    Args:
        logits: `[..., E]` in float32, float16 or bfloat16, with at most 16,384 experts.
        k: From 1 to E. Ties go to the lower expert, and NaN ranks last.
        score: "softmax", "sigmoid" or "sqrtsoftplus".
        normalize: Divides the chosen scores by their sum.
        bias: `[E]`, added to the scores for the choice alone. The weights come from the scores without it.
        groups: Cuts the experts into this many equal runs, of which only the best `top_groups` compete.
        top_groups: Needed with `groups`.
        group_score_k: A group scores the sum of this many best biased scores; by default `k // top_groups`, at least 1.
        scale: Multiplies the weights.
        index_dtype: int32 or int64.
        out: A pair of arrays that take the results.
        workspace: A byte array of at least `explain(...).scratch_bytes`, used in place of allocated scratch.

    >>> import dpsort, numpy as np
    >>> dpsort.moe.route(np.array([[0, 2, -1, 2]], np.float32), 2)
    WeightsAndIndices(weights=array([[0.5, 0.5]], dtype=float32), indices=array([[1, 3]], dtype=int32))
    """
    options = (index_dtype, k, score, normalize, groups, top_groups, group_score_k, scale)
    outputs = None if out is None else arguments.sequence("out", out, 2, "a pair (weights, indices)")
    return Request(_state_route, options, *_named_inputs(logits, bias), outputs, workspace, WeightsAndIndices)


@differentiable_operation
def route_dense(
    logits: Any,
    k: int,
    /,
    *,
    score: str = "softmax",
    normalize: bool = True,
    bias: Any = None,
    groups: int | None = None,
    top_groups: int | None = None,
    group_score_k: int | None = None,
    scale: float = 1.0,
    out: tuple[Any, Any] | None = None,
    workspace: Any = None,
) -> Request[ProbsAndMask]:
    """Returns the result of `route` over all experts: weights in the logits' dtype, zero if not chosen, and a mask.

    >>> import dpsort, numpy as np
    >>> dpsort.moe.route_dense(np.array([0, 2, -1, 2], np.float32), 2).probs
    array([0. , 0.5, 0. , 0.5], dtype=float32)
    """
    options = (k, score, normalize, groups, top_groups, group_score_k, scale)
    outputs = None if out is None else arguments.sequence("out", out, 2, "a pair (probs, mask)")
    return Request(_state_route_dense, options, *_named_inputs(logits, bias), outputs, workspace, ProbsAndMask)


@operation
def route_backward(
    grad: Any,
    logits: Any,
    indices: Any,
    /,
    *,
    score: str = "softmax",
    normalize: bool = True,
    scale: float = 1.0,
    out: Any = None,
    workspace: Any = None,
) -> Request[Any]:
    """Returns the logits' gradient, given that of the weights of `route`, its `indices` and its settings.

    A token's indices must be distinct. Those out of range, such as -1, count as not chosen.

    >>> import dpsort, numpy as np
    >>> logits, grad = np.array([0, 2, -1, 2], np.float32), np.array([1, 0], np.float32)
    >>> dpsort.moe.route_backward(grad, logits, dpsort.moe.route(logits, 2).indices)
    array([ 0.  ,  0.25,  0.  , -0.25], dtype=float32)
    """
    names, inputs, outputs = ("grad", "logits", "indices"), (grad, logits, indices), None if out is None else (out,)
    return Request(_state_route_backward, (score, normalize, scale), names, inputs, outputs, workspace, only)


@operation
def route_dense_backward(
    grad: Any,
    logits: Any,
    mask: Any,
    /,
    *,
    score: str = "softmax",
    normalize: bool = True,
    scale: float = 1.0,
    out: Any = None,
    workspace: Any = None,
) -> Request[Any]:
    """Returns the logits' gradient, given that of the probs of `route_dense`, its `mask` and its settings.

    >>> import dpsort, numpy as np
    >>> logits, grad = np.array([0, 2, -1, 2], np.float32), np.array([9, 1, 9, 0], np.float32)
    >>> dpsort.moe.route_dense_backward(grad, logits, dpsort.moe.route_dense(logits, 2).mask)
    array([ 0.  ,  0.25,  0.  , -0.25], dtype=float32)
    """
    names, inputs, outputs = ("grad", "logits", "mask"), (grad, logits, mask), None if out is None else (out,)
    return Request(_state_route_dense_backward, (score, normalize, scale), names, inputs, outputs, workspace, only)


def _named_inputs(logits: Any, bias: Any) -> tuple[tuple[str, ...], tuple[Any, ...]]:
    return (("logits",), (logits,)) if bias is None else (("logits", "bias"), (logits, bias))


def _state_route(inputs: Sequence[Operand], index_dtype: object, *options: Any) -> Problem:
    routing, logits, bias = _routing(inputs, *options)
    shape = (*logits.shape[:-1], routing.k)
    index_type = arguments.index_type(index_dtype, logits.shape[-1])
    results = (Result(shape, dtypes.KEY_TYPES["float32"]), Result(shape, index_type))
    return Problem(results, partial(plan_route, routing, logits, bias))


def _state_route_dense(inputs: Sequence[Operand], *options: Any) -> Problem:
    routing, logits, bias = _routing(inputs, *options)
    results = (Result(logits.shape, logits.dtype), Result(logits.shape, dtypes.KEY_TYPES["bool"]))
    return Problem(results, partial(plan_route, routing, logits, bias))


def _routing(
    inputs: Sequence[Operand],
    given_k: object,
    score: object,
    normalize: object,
    groups: object,
    top_groups: object,
    group_score_k: object,
    scale: object,
) -> tuple[Routing, Operand, Operand | None]:
    logits, bias = inputs[0], inputs[1] if len(inputs) > 1 else None
    experts = checks.expert_count(logits)
    k = arguments.integer("k", given_k, 1, experts)
    if bias:
        checks.one_per_expert(bias, experts, FLOAT_FORMATS)
    limit = checks.group_limit(experts, k, groups, top_groups, group_score_k)
    return Routing(k, checks.weighting(score, normalize, scale), limit), logits, bias


def _state_route_backward(inputs: Sequence[Operand], *options: Any) -> Problem:
    grad, logits, indices = inputs
    experts = checks.expert_count(logits)
    checks.dtype_among(indices, checks.INDEX_TYPES)
    if indices.ndim != logits.ndim or indices.shape[:-1] != logits.shape[:-1] or not 1 <= indices.shape[-1] <= experts:
        raise ValueError(
            f"indices has shape {indices.shape}; it must have the shape of logits, {logits.shape}, "
            f"but for a last axis of 1 to {experts}"
        )
    checks.gradient_like(grad, indices)
    plan = partial(plan_route_backward, checks.weighting(*options), inputs)
    return Problem((Result(logits.shape, logits.dtype),), plan)


def _state_route_dense_backward(inputs: Sequence[Operand], *options: Any) -> Problem:
    grad, logits, mask = inputs
    checks.expert_count(logits)
    checks.dtype_among(mask, ("bool",))
    arguments.same_shape(mask, logits)
    checks.gradient_like(grad, logits)
    plan = partial(plan_route_backward, checks.weighting(*options), inputs)
    return Problem((Result(logits.shape, logits.dtype),), plan)
