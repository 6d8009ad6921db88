# Written by `python -m tests.editors.stubs`. Don't edit.
"""Quantiles, partitions and distinct keys."""

from collections.abc import Sequence
from typing import Any, Literal, TypeVar, overload

from numpy.typing import NDArray

from dpsort.array_types import AnyArray, Flag, Integer, Real

__all__ = ["argpartition", "median", "partition", "quantile", "quantile_backward", "unique"]

ArrayT = TypeVar("ArrayT", bound=AnyArray)

@overload
def argpartition(
    x: NDArray[Any],
    /,
    kth: Integer | Sequence[Integer] | NDArray[Any],
    *,
    axis: Integer | None = -1,
    nan: Literal["last", "largest"] = "last",
    index_dtype: Any = "int64",
    out: Any = None,
    workspace: Any = None,
) -> NDArray[Any]:
    """Returns the indices that partition `x`, as `index_dtype` (int32 or int64). The rest is as for `partition`.

    >>> import dpsort, numpy as np
    >>> dpsort.argpartition(np.array([9, 1, 5, 7, 0]), 2)
    array([1, 4, 2, 0, 3])
    """

@overload
def argpartition(
    x: ArrayT,
    /,
    kth: Integer | Sequence[Integer] | NDArray[Any],
    *,
    axis: Integer | None = -1,
    nan: Literal["last", "largest"] = "last",
    index_dtype: Any = "int64",
    out: Any = None,
    workspace: Any = None,
) -> ArrayT: ...
@overload
def median(
    x: NDArray[Any],
    /,
    *,
    axis: Integer | Sequence[Integer] | NDArray[Any] | None = None,
    nan: Literal["propagate", "omit"] = "propagate",
    keepdims: Flag = False,
    segments: AnyArray | None = None,
    float_dtype: Any = None,
    out: Any = None,
    workspace: Any = None,
) -> NDArray[Any]:
    """Returns `quantile(x, 0.5)`: the middle item, or the mean of the middle two.

    The arguments are those of `quantile`. As in NumPy, a mean of two timedelta64 is rounded towards zero.

    >>> import dpsort, numpy as np
    >>> dpsort.median(np.array([6, 4, 2, np.nan]), nan="omit")
    array(4.)
    """

@overload
def median(
    x: ArrayT,
    /,
    *,
    axis: Integer | Sequence[Integer] | NDArray[Any] | None = None,
    nan: Literal["propagate", "omit"] = "propagate",
    keepdims: Flag = False,
    segments: AnyArray | None = None,
    float_dtype: Any = None,
    out: Any = None,
    workspace: Any = None,
) -> ArrayT: ...
@overload
def partition(
    x: NDArray[Any],
    /,
    kth: Integer | Sequence[Integer] | NDArray[Any],
    *,
    axis: Integer | None = -1,
    nan: Literal["last", "largest"] = "last",
    out: Any = None,
    workspace: Any = None,
) -> NDArray[Any]:
    """Returns `x` with the stable sort's item at each place of `kth`.

    Each stretch between those places holds the items that the sort would put there, in their input order.

    Args:
        x: A dpnp, CuPy, PyTorch, JAX or NumPy array of bools, integers, floats or complex numbers.
        kth: A place, or a sequence of up to 131,072. Negative ones count from the end.
        axis: The axis to partition along. None flattens `x`.
        nan: "last" or "largest". In ascending order they agree.
        out: The array that takes the result. `out=x` partitions in place.
        workspace: A byte array of at least `explain(...).scratch_bytes`, used in place of allocated scratch.

    >>> import dpsort, numpy as np
    >>> dpsort.partition(np.array([9, 1, 5, 7, 0]), 2)
    array([1, 0, 5, 9, 7])
    """

@overload
def partition(
    x: ArrayT,
    /,
    kth: Integer | Sequence[Integer] | NDArray[Any],
    *,
    axis: Integer | None = -1,
    nan: Literal["last", "largest"] = "last",
    out: Any = None,
    workspace: Any = None,
) -> ArrayT: ...
@overload
def quantile(
    x: NDArray[Any],
    /,
    q: Real | Sequence[Real] | AnyArray,
    *,
    axis: Integer | Sequence[Integer] | NDArray[Any] | None = None,
    interpolation: Literal["linear", "lower", "higher", "nearest", "midpoint"] = "linear",
    nan: Literal["propagate", "omit"] = "propagate",
    keepdims: Flag = False,
    segments: AnyArray | None = None,
    float_dtype: Any = None,
    out: Any = None,
    workspace: Any = None,
) -> NDArray[Any]:
    """Returns the quantiles `q` of `x` over `axis`, as NumPy does. The axes of `q` come first. An empty row gives NaN.

    Args:
        x: A dpnp, CuPy, PyTorch, JAX or NumPy array of bools, integers or floats, or NumPy's datetime64 or timedelta64,
            whose NaN is NaT.
        q: A number from 0 to 1, a sequence of them, or an array. On a device, an item out of range gives NaN.
        axis: One axis, a tuple of them, or None for all.
        interpolation: "linear", "lower", "higher", "nearest" or "midpoint", for a quantile between two items.
        nan: "propagate" gives NaN for a row that holds one; "omit" leaves NaNs out.
        keepdims: Keeps the axes, with length 1.
        segments: Offsets `[s0, s1, ..., sm]` into a 1-D `x`, as in `sort`. The result's last axis then runs over the m
            segments. An empty one gives NaN, or 0 if the result is an integer.
        float_dtype: The type of "linear" and "midpoint" results: float32 or float64. By default floats keep their own,
            and integers give float64 where the device has it. The other interpolations give the type of `x`.
        out: The array that takes the result.
        workspace: A byte array of at least `explain(...).scratch_bytes`, used in place of allocated scratch.

    >>> import dpsort, numpy as np
    >>> dpsort.quantile(np.array([40, 10, 20, 30]), [0.25, 0.5, 0.75])
    array([17.5, 25. , 32.5])
    """

@overload
def quantile(
    x: ArrayT,
    /,
    q: Real | Sequence[Real] | AnyArray,
    *,
    axis: Integer | Sequence[Integer] | NDArray[Any] | None = None,
    interpolation: Literal["linear", "lower", "higher", "nearest", "midpoint"] = "linear",
    nan: Literal["propagate", "omit"] = "propagate",
    keepdims: Flag = False,
    segments: AnyArray | None = None,
    float_dtype: Any = None,
    out: Any = None,
    workspace: Any = None,
) -> ArrayT: ...
@overload
def quantile_backward(
    grad: AnyArray,
    x: NDArray[Any],
    /,
    q: Real | Sequence[Real] | AnyArray = 0.5,
    *,
    axis: Integer | Sequence[Integer] | NDArray[Any] | None = None,
    interpolation: Literal["linear", "lower", "higher", "nearest", "midpoint"] = "linear",
    nan: Literal["propagate", "omit"] = "propagate",
    keepdims: Flag = False,
    segments: AnyArray | None = None,
    out: Any = None,
    workspace: Any = None,
) -> NDArray[Any]:
    """Returns the gradient of `x`, given that of `quantile`. It goes to the items that the stable sort puts there.

    >>> import dpsort, numpy as np
    >>> dpsort.statistics.quantile_backward(np.array(1.0), np.array([4.0, 1.0, 9.0, 2.0]), 0.5)
    array([0.5, 0. , 0. , 0.5])
    """

@overload
def quantile_backward(
    grad: AnyArray,
    x: ArrayT,
    /,
    q: Real | Sequence[Real] | AnyArray = 0.5,
    *,
    axis: Integer | Sequence[Integer] | NDArray[Any] | None = None,
    interpolation: Literal["linear", "lower", "higher", "nearest", "midpoint"] = "linear",
    nan: Literal["propagate", "omit"] = "propagate",
    keepdims: Flag = False,
    segments: AnyArray | None = None,
    out: Any = None,
    workspace: Any = None,
) -> ArrayT: ...
@overload
def unique(
    x: NDArray[Any],
    /,
    *,
    return_index: Literal[False] = False,
    return_inverse: Literal[False] = False,
    return_counts: Literal[False] = False,
    equal_nan: Flag = True,
    axis: Integer | None = None,
    size: None = None,
    index_dtype: Any = "int64",
    out: tuple[Any, ...] | None = None,
    workspace: Any = None,
) -> NDArray[Any]:
    """Returns the sorted distinct keys of `x`, or a tuple of them and what else is asked for, as NumPy does.

    Args:
        x: A dpnp, CuPy, PyTorch, JAX or NumPy array of bools, integers, floats or complex numbers.
        return_index: Adds the index of each key's first occurrence, whose bits the key has.
        return_inverse: Adds each item's place among the keys, in the shape of `x`, or 1-D with an `axis`.
        return_counts: Adds how often each key occurs.
        equal_nan: Whether all NaNs are one key.
        axis: None flattens `x`. Otherwise each slice along it is a key, such as a row with `axis=0`, and slices are
            ordered by their items in turn. As in NumPy, a slice that holds a NaN equals no other.
        size: Without it the call waits for the number of keys. With it, the keys, indices and counts are cut or padded
            to this length, with 0, -1 and 0, and the true number is added last, as a 0-d array.
        index_dtype: int32 or int64, for all but the keys.
        out: With `size`, a tuple of arrays that take the results.
        workspace: A byte array of at least `explain(...).scratch_bytes`, used in place of allocated scratch.

    >>> import dpsort, numpy as np
    >>> dpsort.unique(np.array([7, 3, 7, 7]), return_counts=True)
    (array([3, 7]), array([1, 3]))
    >>> dpsort.unique(np.array([7, 3, 7, 7]), size=3)
    (array([3, 7, 0]), array(2))
    """

@overload
def unique(
    x: NDArray[Any],
    /,
    *,
    return_index: Flag = False,
    return_inverse: Flag = False,
    return_counts: Flag = False,
    equal_nan: Flag = True,
    axis: Integer | None = None,
    size: Integer | None = None,
    index_dtype: Any = "int64",
    out: tuple[Any, ...] | None = None,
    workspace: Any = None,
) -> tuple[NDArray[Any], ...]: ...
@overload
def unique(
    x: ArrayT,
    /,
    *,
    return_index: Literal[False] = False,
    return_inverse: Literal[False] = False,
    return_counts: Literal[False] = False,
    equal_nan: Flag = True,
    axis: Integer | None = None,
    size: None = None,
    index_dtype: Any = "int64",
    out: tuple[Any, ...] | None = None,
    workspace: Any = None,
) -> ArrayT: ...
@overload
def unique(
    x: ArrayT,
    /,
    *,
    return_index: Flag = False,
    return_inverse: Flag = False,
    return_counts: Flag = False,
    equal_nan: Flag = True,
    axis: Integer | None = None,
    size: Integer | None = None,
    index_dtype: Any = "int64",
    out: tuple[Any, ...] | None = None,
    workspace: Any = None,
) -> tuple[ArrayT, ...]: ...
