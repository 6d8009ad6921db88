# Written by `python -m tests.editors.stubs`. Don't edit.
"""A language model's next token: exact top-k, top-p and min-p sampling from logits, with no sort."""

from typing import Any, TypeVar, overload

from numpy.typing import NDArray

from dpsort.array_types import AnyArray, Integer, Real

__all__ = ["mask_logits", "probs", "sample"]

ArrayT = TypeVar("ArrayT", bound=AnyArray)

@overload
def mask_logits(
    logits: NDArray[Any],
    /,
    *,
    temperature: Real | AnyArray = 1.0,
    top_k: Integer | AnyArray | None = None,
    top_p: Real | AnyArray | None = None,
    min_p: Real | AnyArray | None = None,
    out: Any = None,
    workspace: Any = None,
) -> NDArray[Any]:
    """Returns the logits that `sample` keeps, unscaled, and -inf for the rest. `out=logits` masks in place.

    A row with nothing to keep is all -inf. The arguments are those of `sample`.

    >>> import dpsort, numpy as np
    >>> dpsort.sampling.mask_logits(np.array([5, 4, 4, 0], np.float32), top_k=2)
    array([  5.,   4., -inf, -inf], dtype=float32)
    """

@overload
def mask_logits(
    logits: ArrayT,
    /,
    *,
    temperature: Real | AnyArray = 1.0,
    top_k: Integer | AnyArray | None = None,
    top_p: Real | AnyArray | None = None,
    min_p: Real | AnyArray | None = None,
    out: Any = None,
    workspace: Any = None,
) -> ArrayT: ...
@overload
def probs(
    logits: NDArray[Any],
    /,
    *,
    temperature: Real | AnyArray = 1.0,
    top_k: Integer | AnyArray | None = None,
    top_p: Real | AnyArray | None = None,
    min_p: Real | AnyArray | None = None,
    out: Any = None,
    workspace: Any = None,
) -> NDArray[Any]:
    """Returns the float32 probabilities with which `sample` draws: a softmax over the tokens kept, and 0 for the rest.

    A row with nothing to keep is all 0. The arguments are those of `sample`.

    >>> import dpsort, numpy as np
    >>> dpsort.sampling.probs(np.array([3, 0, 3], np.float32), min_p=0.1)
    array([0.5, 0. , 0.5], dtype=float32)
    """

@overload
def probs(
    logits: ArrayT,
    /,
    *,
    temperature: Real | AnyArray = 1.0,
    top_k: Integer | AnyArray | None = None,
    top_p: Real | AnyArray | None = None,
    min_p: Real | AnyArray | None = None,
    out: Any = None,
    workspace: Any = None,
) -> ArrayT: ...
@overload
def sample(
    logits: NDArray[Any],
    /,
    *,
    seed: Integer | AnyArray,
    step: Integer | AnyArray = 0,
    temperature: Real | AnyArray = 1.0,
    top_k: Integer | AnyArray | None = None,
    top_p: Real | AnyArray | None = None,
    min_p: Real | AnyArray | None = None,
    index_dtype: Any = "int32",
    out: Any = None,
    workspace: Any = None,
) -> NDArray[Any]:
    """Draws a token from each row, with the probabilities that `probs` gives. A row with nothing to keep gives -1.

    Each setting from `seed` to `min_p` is a number, or an array with an item for each row. The array may leave out
    the rows' last axes, or all of them, so `[batch]` serves `[batch, drafts, vocabulary]`.

    The filters apply in the order below, and the best token always stays. NaN in an array of settings turns that
    filter off. A `temperature` or `min_p` over 0 counts as at least 2^-126, and the temperature as at most 2^125.

    The arithmetic is float32, so a logit more than 3.4e38 under the best has probability 0 at any temperature.
    Probabilities are summed as 63-bit integers, which can lose n^2 / 2^62 of a row of n tokens. That is under
    float32's rounding up to 2^18 tokens, and 6e-5 at 2^24.

    The generator is Philox4x32-10. Its key is the seed. Its counter is the step, the row's number and the draw's
    number, since a row may need several draws.

    Args:
        logits: `[..., vocabulary]`, in float32, float16 or bfloat16. NaN and -inf are never kept, and tokens at +inf
            share all the probability.
        seed: 64 bits; a negative one wraps around. Rows that share one are told apart by their number; a row's own is
            used as it is.
        step: With the seed, it decides the draw. Add one for each token, on the device if the call is in a graph.
        temperature: From 0. It divides the logits, and 0 keeps the best token alone.
        top_k: Keeps exactly the best k tokens, with ties to the lower index. 0 or less keeps all.
        top_p: From 0 to 1. Keeps the fewest best tokens that have this share of the probability which `top_k` left.
        min_p: From 0 to 1. Keeps the tokens with at least this share of the best one's probability.
        index_dtype: int32 or int64.
        out: The array that takes the result.
        workspace: A byte array of at least `explain(...).scratch_bytes`, used in place of allocated scratch.

    >>> import dpsort, numpy as np
    >>> dpsort.sampling.sample(np.array([[0, 9, 1], [7, 0, 0]], np.float32), seed=42, top_p=0.9)
    array([1, 0], dtype=int32)
    """

@overload
def sample(
    logits: ArrayT,
    /,
    *,
    seed: Integer | AnyArray,
    step: Integer | AnyArray = 0,
    temperature: Real | AnyArray = 1.0,
    top_k: Integer | AnyArray | None = None,
    top_p: Real | AnyArray | None = None,
    min_p: Real | AnyArray | None = None,
    index_dtype: Any = "int32",
    out: Any = None,
    workspace: Any = None,
) -> ArrayT: ...
