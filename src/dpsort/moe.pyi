# Written by `python -m tests.editors.stubs`. Don't edit.
"""The router of a mixture of experts: scores, group limit, selection and weights in one kernel, and their gradients."""

from typing import Any, Literal, TypeVar, overload

from numpy.typing import NDArray

from dpsort.array_types import AnyArray, Flag, Integer, Real
from dpsort.results import ExpertGroups, ProbsAndMask, ScoresAndMask, WeightsAndIndices

__all__ = [
    "ExpertGroups",
    "ProbsAndMask",
    "ScoresAndMask",
    "WeightsAndIndices",
    "aux_loss",
    "aux_loss_backward",
    "aux_scores",
    "aux_scores_backward",
    "group_by_expert",
    "route",
    "route_backward",
    "route_dense",
    "route_dense_backward",
]

ArrayT = TypeVar("ArrayT", bound=AnyArray)

@overload
def aux_loss(
    scores: NDArray[Any],
    tokens_per_expert: AnyArray,
    /,
    k: Integer,
    *,
    coeff: Real = 1.0,
    total_tokens: Integer | AnyArray | None = None,
    out: Any = None,
    workspace: Any = None,
) -> NDArray[Any]:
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

@overload
def aux_loss(
    scores: ArrayT,
    tokens_per_expert: AnyArray,
    /,
    k: Integer,
    *,
    coeff: Real = 1.0,
    total_tokens: Integer | AnyArray | None = None,
    out: Any = None,
    workspace: Any = None,
) -> ArrayT: ...
@overload
def aux_loss_backward(
    grad: AnyArray | Real,
    scores: NDArray[Any],
    tokens_per_expert: AnyArray,
    /,
    k: Integer,
    *,
    coeff: Real = 1.0,
    total_tokens: Integer | AnyArray | None = None,
    out: Any = None,
    workspace: Any = None,
) -> NDArray[Any]:
    """Returns the scores' gradient, given that of `aux_loss`: a 0-d float32 array, or a number.

    Only the shape and dtype of `scores` matter.

    >>> import dpsort, numpy as np
    >>> dpsort.moe.aux_loss_backward(1.0, np.full((2, 2), 0.5, np.float32), np.array([2, 0]), 1)
    array([[1., 0.],
           [1., 0.]], dtype=float32)
    """

@overload
def aux_loss_backward(
    grad: AnyArray | Real,
    scores: ArrayT,
    tokens_per_expert: AnyArray,
    /,
    k: Integer,
    *,
    coeff: Real = 1.0,
    total_tokens: Integer | AnyArray | None = None,
    out: Any = None,
    workspace: Any = None,
) -> ArrayT: ...
@overload
def aux_scores(
    logits: NDArray[Any],
    /,
    k: Integer,
    *,
    score: Literal["softmax", "sigmoid", "sqrtsoftplus"] = "softmax",
    out: tuple[Any, Any] | None = None,
    workspace: Any = None,
) -> ScoresAndMask[NDArray[Any]]:
    """Returns the float32 scores normalised over all experts, and the mask of the k largest logits.

    Both have shape `[..., E]`, and are what `aux_loss` needs. The arguments are those of `route`.

    >>> import dpsort, numpy as np
    >>> dpsort.moe.aux_scores(np.array([1, -np.inf, 1], np.float32), 1)
    ScoresAndMask(scores=array([0.5, 0. , 0.5], dtype=float32), mask=array([ True, False, False]))
    """

@overload
def aux_scores(
    logits: ArrayT,
    /,
    k: Integer,
    *,
    score: Literal["softmax", "sigmoid", "sqrtsoftplus"] = "softmax",
    out: tuple[Any, Any] | None = None,
    workspace: Any = None,
) -> ScoresAndMask[ArrayT]: ...
@overload
def aux_scores_backward(
    grad: AnyArray,
    logits: NDArray[Any],
    /,
    *,
    score: Literal["softmax", "sigmoid", "sqrtsoftplus"] = "softmax",
    out: Any = None,
    workspace: Any = None,
) -> NDArray[Any]:
    """Returns the logits' gradient, given that of the scores of `aux_scores`.

    >>> import dpsort, numpy as np
    >>> dpsort.moe.aux_scores_backward(np.array([1, 0], np.float32), np.zeros(2, np.float32))
    array([ 0.25, -0.25], dtype=float32)
    """

@overload
def aux_scores_backward(
    grad: AnyArray,
    logits: ArrayT,
    /,
    *,
    score: Literal["softmax", "sigmoid", "sqrtsoftplus"] = "softmax",
    out: Any = None,
    workspace: Any = None,
) -> ArrayT: ...
@overload
def group_by_expert(
    indices: NDArray[Any],
    experts: Integer,
    /,
    *,
    block: Integer = 1,
    out: tuple[Any, Any, Any] | None = None,
    workspace: Any = None,
) -> ExpertGroups[NDArray[Any]]:
    """Returns `(order, offsets, block_experts)`, all int32, which lay the tokens out expert by expert.

    `order` lists the flat positions in `indices` of each expert's choices, ascending, so the tokens are `order // k`.
    With n for `indices.size`, each expert's part is padded with n to whole blocks, and so is the tail. The length is
    `n + experts * (block - 1)`, rounded up to whole blocks. `offsets` has the start of each part and then the padded
    total. `block_experts` names each block's expert, and holds -1 past the total.

    Up to 2,048 ids (1,024 on a CPU) take one launch and no scratch. More take the launches and the scratch of an
    `argsort` of 16-bit keys, three more launches, and 8 bytes for each id.

    Args:
        indices: Integer expert ids of any shape, as from `route`. Those outside `[0, experts)` are dropped.
        experts: Up to 16,384.
        block: The rows of the tile in which the experts' matrices are multiplied.
        out: Three arrays that take the results.
        workspace: A byte array of at least `explain(...).scratch_bytes`, used in place of allocated scratch.

    >>> import dpsort, numpy as np
    >>> [each.tolist() for each in dpsort.moe.group_by_expert(np.array([1, -1, 0, 1]), 2, block=2)]
    [[2, 4, 0, 3, 4, 4], [0, 2, 4], [0, 1, -1]]
    """

@overload
def group_by_expert(
    indices: ArrayT,
    experts: Integer,
    /,
    *,
    block: Integer = 1,
    out: tuple[Any, Any, Any] | None = None,
    workspace: Any = None,
) -> ExpertGroups[ArrayT]: ...
@overload
def route(
    logits: NDArray[Any],
    /,
    k: Integer,
    *,
    score: Literal["softmax", "sigmoid", "sqrtsoftplus"] = "softmax",
    normalize: Flag = True,
    bias: AnyArray | None = None,
    groups: Integer | None = None,
    top_groups: Integer | None = None,
    group_score_k: Integer | None = None,
    group_score: Literal["scores", "logits"] = "scores",
    scale: Real = 1.0,
    index_dtype: Any = "int32",
    out: tuple[Any, Any] | None = None,
    workspace: Any = None,
) -> WeightsAndIndices[NDArray[Any]]:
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

@overload
def route(
    logits: ArrayT,
    /,
    k: Integer,
    *,
    score: Literal["softmax", "sigmoid", "sqrtsoftplus"] = "softmax",
    normalize: Flag = True,
    bias: AnyArray | None = None,
    groups: Integer | None = None,
    top_groups: Integer | None = None,
    group_score_k: Integer | None = None,
    group_score: Literal["scores", "logits"] = "scores",
    scale: Real = 1.0,
    index_dtype: Any = "int32",
    out: tuple[Any, Any] | None = None,
    workspace: Any = None,
) -> WeightsAndIndices[ArrayT]: ...
@overload
def route_backward(
    grad: AnyArray,
    logits: NDArray[Any],
    indices: AnyArray,
    /,
    *,
    score: Literal["softmax", "sigmoid", "sqrtsoftplus"] = "softmax",
    normalize: Flag = True,
    scale: Real = 1.0,
    out: Any = None,
    workspace: Any = None,
) -> NDArray[Any]:
    """Returns the logits' gradient, given that of the weights of `route`, its `indices` and its settings.

    A token's indices must be distinct. Those out of range, such as -1, count as not chosen.

    >>> import dpsort, numpy as np
    >>> logits, grad = np.array([0, 2, -1, 2], np.float32), np.array([1, 0], np.float32)
    >>> dpsort.moe.route_backward(grad, logits, dpsort.moe.route(logits, 2).indices)
    array([ 0.  ,  0.25,  0.  , -0.25], dtype=float32)
    """

@overload
def route_backward(
    grad: AnyArray,
    logits: ArrayT,
    indices: AnyArray,
    /,
    *,
    score: Literal["softmax", "sigmoid", "sqrtsoftplus"] = "softmax",
    normalize: Flag = True,
    scale: Real = 1.0,
    out: Any = None,
    workspace: Any = None,
) -> ArrayT: ...
@overload
def route_dense(
    logits: NDArray[Any],
    /,
    k: Integer,
    *,
    score: Literal["softmax", "sigmoid", "sqrtsoftplus"] = "softmax",
    normalize: Flag = True,
    bias: AnyArray | None = None,
    groups: Integer | None = None,
    top_groups: Integer | None = None,
    group_score_k: Integer | None = None,
    group_score: Literal["scores", "logits"] = "scores",
    scale: Real = 1.0,
    out: tuple[Any, Any] | None = None,
    workspace: Any = None,
) -> ProbsAndMask[NDArray[Any]]:
    """Returns the result of `route` over all experts: weights in the logits' dtype, zero if not chosen, and a mask.

    Both have shape `[..., E]`, and the mask is bool. The arguments are those of `route`.

    >>> import dpsort, numpy as np
    >>> dpsort.moe.route_dense(np.array([0, 2, -1, 2], np.float32), 2).probs
    array([0. , 0.5, 0. , 0.5], dtype=float32)
    """

@overload
def route_dense(
    logits: ArrayT,
    /,
    k: Integer,
    *,
    score: Literal["softmax", "sigmoid", "sqrtsoftplus"] = "softmax",
    normalize: Flag = True,
    bias: AnyArray | None = None,
    groups: Integer | None = None,
    top_groups: Integer | None = None,
    group_score_k: Integer | None = None,
    group_score: Literal["scores", "logits"] = "scores",
    scale: Real = 1.0,
    out: tuple[Any, Any] | None = None,
    workspace: Any = None,
) -> ProbsAndMask[ArrayT]: ...
@overload
def route_dense_backward(
    grad: AnyArray,
    logits: NDArray[Any],
    mask: AnyArray,
    /,
    *,
    score: Literal["softmax", "sigmoid", "sqrtsoftplus"] = "softmax",
    normalize: Flag = True,
    scale: Real = 1.0,
    out: Any = None,
    workspace: Any = None,
) -> NDArray[Any]:
    """Returns the logits' gradient, given that of the probs of `route_dense`, its `mask` and its settings.

    >>> import dpsort, numpy as np
    >>> logits, grad = np.array([0, 2, -1, 2], np.float32), np.array([9, 1, 9, 0], np.float32)
    >>> dpsort.moe.route_dense_backward(grad, logits, dpsort.moe.route_dense(logits, 2).mask)
    array([ 0.  ,  0.25,  0.  , -0.25], dtype=float32)
    """

@overload
def route_dense_backward(
    grad: AnyArray,
    logits: ArrayT,
    mask: AnyArray,
    /,
    *,
    score: Literal["softmax", "sigmoid", "sqrtsoftplus"] = "softmax",
    normalize: Flag = True,
    scale: Real = 1.0,
    out: Any = None,
    workspace: Any = None,
) -> ArrayT: ...
