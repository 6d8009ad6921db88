"""The load-balancing loss, the scores that it takes, and their gradients."""

from functools import partial
from typing import Any

from dpsort import dtypes
from dpsort.engine.definition import Array, ArrayOrScalar, Count, CountOrArray, Number, Planner, Result
from dpsort.ops import arguments, batching
from dpsort.ops import router_arguments as checks
from dpsort.ops.gradients import Adjoint, Refused
from dpsort.ops.operation import operation
from dpsort.ops.routing import like_logits
from dpsort.plans.layout import Operand
from dpsort.plans.router.backward import plan_aux_scores_backward
from dpsort.plans.router.forward import plan_route
from dpsort.plans.router.loss import plan_aux_loss, plan_aux_loss_backward
from dpsort.plans.router.rows import FLOAT_FORMATS, token_count
from dpsort.plans.router.task import LossFactor, Routing, Score, Weighting
from dpsort.results import ScoresAndMask


def _scores_and_mask(logits: Operand, **_: Any) -> ScoresAndMask:
    return ScoresAndMask(Result(logits.shape, dtypes.FLOAT32), Result(logits.shape, dtypes.BOOL))


def _like_scores(scores: Operand, **_: Any) -> Any:
    return Result(scores.shape, scores.dtype)


def _loss(**_: Any) -> Any:
    return Result((), dtypes.FLOAT32)


@operation(like_logits, batching=batching.TOKENS, gradient=Refused(("grad", "logits")))
def aux_scores_backward(
    grad: Array, logits: Array, /, *, score: Score = "softmax", out: Any = None, workspace: Any = None
) -> Planner:
    """Returns the logits' gradient, given that of the scores of `aux_scores`.

    >>> import dpsort, numpy as np
    >>> dpsort.moe.aux_scores_backward(np.array([1, 0], np.float32), np.zeros(2, np.float32))
    array([ 0.25, -0.25], dtype=float32)
    """
    checks.expert_count(logits)
    checks.gradient_like(grad, logits)
    return partial(plan_aux_scores_backward, Weighting.of_all(checks.score_name(score)), (grad, logits))


@operation(_scores_and_mask, batching=batching.TOKENS, gradient=Adjoint(("logits",), aux_scores_backward))
def aux_scores(
    logits: Array, /, k: Count, *, score: Score = "softmax", out: tuple[Any, Any] | None = None, workspace: Any = None
) -> Planner:
    """Returns the float32 scores normalised over all experts, and the mask of the k largest logits.

    Both have shape `[..., E]`, and are what `aux_loss` needs. The arguments are those of `route`.

    >>> import dpsort, numpy as np
    >>> dpsort.moe.aux_scores(np.array([1, -np.inf, 1], np.float32), 1)
    ScoresAndMask(scores=array([0.5, 0. , 0.5], dtype=float32), mask=array([ True, False, False]))
    """
    k = arguments.integer("k", k, 1, checks.expert_count(logits))
    return partial(plan_route, Routing(k, Weighting.of_all(checks.score_name(score)), weighs_all=True), logits, None)


@operation(_like_scores, batching=None, gradient=Refused(("grad",)))
def aux_loss_backward(
    grad: ArrayOrScalar,
    scores: Array,
    tokens_per_expert: Array,
    /,
    k: Count,
    *,
    coeff: Number = 1.0,
    total_tokens: CountOrArray = None,
    out: Any = None,
    workspace: Any = None,
) -> Planner:
    """Returns the scores' gradient, given that of `aux_loss`: a 0-d float32 array, or a number.

    Only the shape and dtype of `scores` matter.

    >>> import dpsort, numpy as np
    >>> dpsort.moe.aux_loss_backward(1.0, np.full((2, 2), 0.5, np.float32), np.array([2, 0]), 1)
    array([[1., 0.],
           [1., 0.]], dtype=float32)
    """
    array = grad if isinstance(grad, Operand) else None
    number = 1.0 if array else arguments.finite_number("grad", grad)
    known, tokens = _loss_factor(scores, tokens_per_expert, k, coeff, total_tokens)
    factor = LossFactor(arguments.finite_number("grad * coeff * E / (k * T**2)", number * known), tokens)
    if array:
        arguments.dtype_among(array, ("float32",))
        if array.shape != ():
            raise ValueError(f"grad has shape {array.shape}; it must be 0-d, as the loss is, or a number")
    return partial(plan_aux_loss_backward, factor, array, tokens_per_expert)


@operation(_loss, batching=None, gradient=Adjoint(("scores",), aux_loss_backward, reads_input=False))
def aux_loss(
    scores: Array,
    tokens_per_expert: Array,
    /,
    k: Count,
    *,
    coeff: Number = 1.0,
    total_tokens: CountOrArray = None,
    out: Any = None,
    workspace: Any = None,
) -> Planner:
    """Returns `coeff * E / (k * T**2) * sum(tokens_per_expert * scores)` as a 0-d float32, the same bits every run.

    That holds on one device. The partial sums take a few KB of scratch.

    Args:
        scores: `[..., E]`, from `aux_scores`.
        tokens_per_expert: `[E]`, in int32, int64 or a float format.
        k: The experts that each token chose.
        coeff: Multiplies the loss.
        total_tokens: T, where `scores` is one shard of a batch. By default, the tokens of `scores`. It may be a
            0-d array of integers or floats, which the kernel reads, so nothing waits for it and a CUDA graph follows
            its changes. Under 1, it is an error on the host, and counts as 1 on a device.
        out: The array that takes the result.
        workspace: A byte array of at least `explain(...).scratch_bytes`, used in place of allocated scratch.

    >>> import dpsort, numpy as np
    >>> dpsort.moe.aux_loss(np.full((4, 2), 0.5, np.float32), np.array([3, 1]), 1)
    array(1., dtype=float32)
    """
    known, tokens = _loss_factor(scores, tokens_per_expert, k, coeff, total_tokens)
    factor = LossFactor(arguments.finite_number("coeff * E / (k * T**2)", known), tokens)
    return partial(plan_aux_loss, factor, scores, tokens_per_expert)


def _loss_factor(scores: Operand, counts: Operand, k: object, coeff: object, total_tokens: object) -> LossFactor:
    experts = checks.expert_count(scores)
    checks.one_per_expert(counts, experts, (*checks.INDEX_TYPES, *FLOAT_FORMATS))
    number, chosen = arguments.finite_number("coeff", coeff), arguments.integer("k", k, 1, experts)
    if isinstance(total_tokens, Operand):
        if (
            total_tokens.dtype.kind not in ("signed", "unsigned")
            and total_tokens.dtype.name not in dtypes.FLOAT_FORMATS
        ):
            raise TypeError(f"total_tokens has dtype {total_tokens.dtype.name}; it must hold an integer or a float")
        if total_tokens.shape != ():
            raise ValueError(f"total_tokens has shape {total_tokens.shape}; it must be 0-d, or a number")
        return LossFactor(number * (experts / chosen), total_tokens)
    # With no tokens the sum is 0, and so is the loss.
    tokens = max(token_count(scores), 1) if total_tokens is None else arguments.integer("total_tokens", total_tokens, 1)
    return LossFactor(number * (experts / (chosen * tokens**2)))
