"""The load-balancing loss, the scores that it takes, and their gradients."""

from collections.abc import Sequence
from functools import partial
from numbers import Real
from typing import Any

from dpsort import arguments, dtypes
from dpsort.calls import Request, only
from dpsort.dispatch import differentiable_operation, operation
from dpsort.moe import checks
from dpsort.moe.results import ScoresAndMask
from dpsort.plans.layout import Operand
from dpsort.plans.problem import Problem, Result
from dpsort.plans.router.backward import plan_aux_scores_backward
from dpsort.plans.router.forward import plan_route
from dpsort.plans.router.loss import plan_aux_loss, plan_aux_loss_backward
from dpsort.plans.router.rows import FLOAT_FORMATS, token_count
from dpsort.plans.router.task import Routing, Weighting

_FLOAT32 = dtypes.KEY_TYPES["float32"]


@differentiable_operation
def aux_scores(
    logits: Any, k: int, /, *, score: str = "softmax", out: tuple[Any, Any] | None = None, workspace: Any = None
) -> Request[ScoresAndMask]:
    """Returns the float32 scores normalised over all experts, and the mask of the k largest logits.

    >>> import dpsort, numpy as np
    >>> dpsort.moe.aux_scores(np.array([1, -np.inf, 1], np.float32), 1)
    ScoresAndMask(scores=array([0.5, 0. , 0.5], dtype=float32), mask=array([ True, False, False]))
    """
    outputs = None if out is None else arguments.sequence("out", out, 2, "a pair (scores, mask)")
    return Request(_state_aux_scores, (k, score), ("logits",), (logits,), outputs, workspace, ScoresAndMask)


@differentiable_operation
def aux_loss(
    scores: Any,
    tokens_per_expert: Any,
    k: int,
    /,
    *,
    coeff: float = 1.0,
    total_tokens: int | None = None,
    out: Any = None,
    workspace: Any = None,
) -> Request[Any]:
    """Returns `coeff * E / (k * T**2) * sum(tokens_per_expert * scores)` as a 0-d float32, the same bits every run.

    Args:
        scores: `[..., E]`, from `aux_scores`.
        tokens_per_expert: `[E]`, in int32, int64 or a float format.
        k: The experts that each token chose.
        coeff: Multiplies the loss.
        total_tokens: T, where `scores` is one shard of a batch. By default, the tokens of `scores`.
        out: The array that takes the result.
        workspace: A byte array of at least `explain(...).scratch_bytes`, used in place of allocated scratch.

    >>> import dpsort, numpy as np
    >>> dpsort.moe.aux_loss(np.full((4, 2), 0.5, np.float32), np.array([3, 1]), 1)
    array(1., dtype=float32)
    """
    names, inputs, outputs = (
        ("scores", "tokens_per_expert"),
        (scores, tokens_per_expert),
        None if out is None else (out,),
    )
    return Request(_state_aux_loss, (k, coeff, total_tokens), names, inputs, outputs, workspace, only)


@operation
def aux_scores_backward(
    grad: Any, logits: Any, /, *, score: str = "softmax", out: Any = None, workspace: Any = None
) -> Request[Any]:
    """Returns the logits' gradient, given that of the scores of `aux_scores`.

    >>> import dpsort, numpy as np
    >>> dpsort.moe.aux_scores_backward(np.array([1, 0], np.float32), np.zeros(2, np.float32))
    array([ 0.25, -0.25], dtype=float32)
    """
    outputs = None if out is None else (out,)
    return Request(_state_aux_scores_backward, (score,), ("grad", "logits"), (grad, logits), outputs, workspace, only)


@operation
def aux_loss_backward(
    grad: Any,
    scores: Any,
    tokens_per_expert: Any,
    k: int,
    /,
    *,
    coeff: float = 1.0,
    total_tokens: int | None = None,
    out: Any = None,
    workspace: Any = None,
) -> Request[Any]:
    """Returns the scores' gradient, given that of `aux_loss`: a 0-d float32 array, or a number.

    Only the shape and dtype of `scores` matter.

    >>> import dpsort, numpy as np
    >>> dpsort.moe.aux_loss_backward(1.0, np.full((2, 2), 0.5, np.float32), np.array([2, 0]), 1)
    array([[1., 0.],
           [1., 0.]], dtype=float32)
    """
    names: tuple[str, ...] = ("scores", "tokens_per_expert")
    inputs: tuple[Any, ...] = (scores, tokens_per_expert)
    if not isinstance(grad, Real):
        names, inputs, grad = (*names, "grad"), (*inputs, grad), 1.0
    options, outputs = (grad, k, coeff, total_tokens), None if out is None else (out,)
    return Request(_state_aux_loss_backward, options, names, inputs, outputs, workspace, only)


def _state_aux_scores(inputs: Sequence[Operand], given_k: object, score: object) -> Problem:
    (logits,) = inputs
    k = arguments.integer("k", given_k, 1, checks.expert_count(logits))
    routing = Routing(k, Weighting.of_all(checks.score_name(score)), weighs_all=True)
    results = (Result(logits.shape, _FLOAT32), Result(logits.shape, dtypes.KEY_TYPES["bool"]))
    return Problem(results, partial(plan_route, routing, logits, None))


def _state_aux_scores_backward(inputs: Sequence[Operand], score: object) -> Problem:
    grad, logits = inputs
    checks.expert_count(logits)
    checks.gradient_like(grad, logits)
    plan = partial(plan_aux_scores_backward, Weighting.of_all(checks.score_name(score)), inputs)
    return Problem((Result(logits.shape, logits.dtype),), plan)


def _state_aux_loss(inputs: Sequence[Operand], *options: Any) -> Problem:
    scores, counts = inputs
    factor = checks.finite_number("coeff * E / (k * T**2)", _loss_factor(scores, counts, *options))
    return Problem((Result((), _FLOAT32),), partial(plan_aux_loss, factor, scores, counts))


def _state_aux_loss_backward(inputs: Sequence[Operand], grad_number: object, *options: Any) -> Problem:
    scores, counts, grad = (*inputs[:2], inputs[2] if len(inputs) > 2 else None)
    factor = checks.finite_number("grad", grad_number) * _loss_factor(scores, counts, *options)
    checks.finite_number("grad * coeff * E / (k * T**2)", factor)
    if grad:
        checks.dtype_among(grad, ("float32",))
        if grad.shape != ():
            raise ValueError(f"grad has shape {grad.shape}; it must be 0-d, as the loss is, or a number")
    return Problem((Result(scores.shape, scores.dtype),), partial(plan_aux_loss_backward, factor, grad, counts))


def _loss_factor(scores: Operand, counts: Operand, k: object, coeff: object, total_tokens: object) -> float:
    experts = checks.expert_count(scores)
    checks.one_per_expert(counts, experts, (*checks.INDEX_TYPES, *FLOAT_FORMATS))
    # With no tokens the sum is 0, and so is the loss.
    tokens = max(token_count(scores), 1) if total_tokens is None else arguments.integer("total_tokens", total_tokens, 1)
    return checks.finite_number("coeff", coeff) * (experts / (arguments.integer("k", k, 1, experts) * tokens**2))
