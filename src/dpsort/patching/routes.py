"""What the libraries' routes share.

A route takes the library, then the arguments of the function that it stands in for. A `TypeError` or a `ValueError`
sends the call on to that function, so a route need only refuse what dpsort would accept and the library would not.
"""

from typing import Any

from dpsort import messages, settings, statistics
from dpsort.ops.options import NanPolicy


def require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"dpsort stands in only for {what}")


def note_handed_back(function: str, objection: Exception) -> None:
    if settings.is_tracing():
        messages.trace(f"{function} takes this call itself: {objection}")


def unique(
    library: Any,
    ar: Any,
    return_index: Any = False,
    return_inverse: Any = False,
    return_counts: Any = False,
    axis: Any = None,
    *,
    equal_nan: Any = True,
) -> Any:
    require(isinstance(ar, library.ndarray), "an ndarray")
    if library.__name__ == "cupy" and axis is not None:
        equal_nan = False  # It compares slices even in a 1-D array.
    flags = {"return_index": return_index, "return_inverse": return_inverse, "return_counts": return_counts}
    return statistics.unique(ar, **flags, axis=axis, equal_nan=equal_nan)


def median(
    nan: NanPolicy,
    library: Any,
    a: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: Any = False,
    keepdims: Any = False,
) -> Any:
    require(isinstance(a, library.ndarray) and a.size, "an ndarray with items")
    require(a.ndim or axis is None, "an axis that the array has")
    require(out is None and not overwrite_input, "calls without out and overwrite_input")
    return statistics.median(a, axis=axis, nan=nan, keepdims=keepdims)
