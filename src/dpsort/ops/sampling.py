"""Top-k, top-p and min-p filters over logits, and the draw of a token."""

from typing import Any

from dpsort import dtypes
from dpsort.engine.definition import Array, CountOrArray, NumberOrArray, Planner, Result, SeedOrArray
from dpsort.ops import arguments, batching
from dpsort.ops.operation import operation
from dpsort.plans.layout import Operand
from dpsort.plans.sampling import Output, plan_sampling
from dpsort.plans.variables import Halves

_LOGIT_TYPES = ("float32", "float16", "bfloat16")
SMALLEST_SETTING = 2.0**-126
_MOST_ITEMS = 2**31 - 1


def _like_logits(logits: Operand, **_: Any) -> Any:
    return Result(logits.shape, logits.dtype)


def _probabilities(logits: Operand, **_: Any) -> Any:
    return Result(logits.shape, dtypes.FLOAT32)


def _tokens(logits: Operand, index_dtype: object, **_: Any) -> Any:
    return Result(logits.shape[:-1], arguments.index_type(index_dtype))


@operation(_tokens, batching=batching.SEEDED_ROWS)
def sample(
    logits: Array,
    /,
    *,
    seed: SeedOrArray,
    step: CountOrArray = 0,
    temperature: NumberOrArray = 1.0,
    top_k: CountOrArray = None,
    top_p: NumberOrArray = None,
    min_p: NumberOrArray = None,
    index_dtype: Any = "int32",
    out: Any = None,
    workspace: Any = None,
) -> Planner:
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
    arguments.index_type(index_dtype)
    return _planner("tokens", logits, temperature, top_k, top_p, min_p, seed, step)


@operation(_like_logits, batching=batching.TOKENS)
def mask_logits(
    logits: Array,
    /,
    *,
    temperature: NumberOrArray = 1.0,
    top_k: CountOrArray = None,
    top_p: NumberOrArray = None,
    min_p: NumberOrArray = None,
    out: Any = None,
    workspace: Any = None,
) -> Planner:
    """Returns the logits that `sample` keeps, unscaled, and -inf for the rest. `out=logits` masks in place.

    A row with nothing to keep is all -inf. The arguments are those of `sample`.

    >>> import dpsort, numpy as np
    >>> dpsort.sampling.mask_logits(np.array([5, 4, 4, 0], np.float32), top_k=2)
    array([  5.,   4., -inf, -inf], dtype=float32)
    """
    return _planner("masked", logits, temperature, top_k, top_p, min_p)


@operation(_probabilities, batching=batching.TOKENS)
def probs(
    logits: Array,
    /,
    *,
    temperature: NumberOrArray = 1.0,
    top_k: CountOrArray = None,
    top_p: NumberOrArray = None,
    min_p: NumberOrArray = None,
    out: Any = None,
    workspace: Any = None,
) -> Planner:
    """Returns the float32 probabilities with which `sample` draws: a softmax over the tokens kept, and 0 for the rest.

    A row with nothing to keep is all 0. The arguments are those of `sample`.

    >>> import dpsort, numpy as np
    >>> dpsort.sampling.probs(np.array([3, 0, 3], np.float32), min_p=0.1)
    array([0.5, 0. , 0.5], dtype=float32)
    """
    return _planner("probs", logits, temperature, top_k, top_p, min_p)


def _planner(
    kind: Output, logits: Operand, temperature: Any, top_k: Any, top_p: Any, min_p: Any, seed: Any = 0, step: Any = 0
) -> Planner:
    arguments.dtype_among(logits, _LOGIT_TYPES)
    if logits.ndim == 0 or max(logits.shape[-1], logits.row_count(logits.ndim - 1)) > _MOST_ITEMS:
        raise ValueError(f"logits has shape {logits.shape}; it needs a last axis, and under 2^31 tokens and rows")
    settings = {
        "temperature": _real("temperature", temperature, logits, off=1.0, highest=None),
        "top_p": _real("top_p", top_p, logits, off=1.0),
        "min_p": _real("min_p", min_p, logits, off=0.0),
        "top_k": _whole("top_k", top_k, logits, lowest=-(2**63)),
        "seed": _whole("seed", seed, logits, lowest=-(2**63)),
        "step": _whole("step", step, logits, lowest=0),
    }
    return lambda builder, outputs: plan_sampling(builder, logits, settings, kind, outputs[0])


def _real(name: str, value: Any, logits: Operand, *, off: float, highest: int | None = 1) -> Any:
    if isinstance(value, Operand):
        arguments.dtype_among(value, dtypes.FLOAT_FORMATS)
        return _for_rows(value, logits)
    number = off if value is None else arguments.setting(name, value, highest)
    return SMALLEST_SETTING if 0 < number < SMALLEST_SETTING else number  # 0 has a meaning of its own.


def _whole(name: str, value: Any, logits: Operand, *, lowest: int) -> Any:
    if isinstance(value, Operand):
        arguments.integer_array(value, value.shape)
        return _for_rows(value, logits)
    if isinstance(value, Halves):
        return value
    return Halves.of(0 if value is None else arguments.integer(name, value, lowest, 2**64 - 1))


def _for_rows(array: Operand, logits: Operand) -> Operand:
    if array.ndim >= logits.ndim or array.shape != logits.shape[: array.ndim]:
        accepted = f"that of the rows, {logits.shape[:-1]}, or of their first axes"
        raise ValueError(f"{array.name} has shape {array.shape}; it must have {accepted}")
    return array
