# Written by `python -m tests.editors.stubs`. Don't edit.
"""Searches, ranks and groups."""

from collections.abc import Sequence
from typing import Any, Literal, TypeVar, overload

from numpy.typing import NDArray

from dpsort.array_types import AnyArray, Flag, Integer, Real

__all__ = ["group_by", "isin", "rankdata", "searchsorted"]

ArrayT = TypeVar("ArrayT", bound=AnyArray)

@overload
def group_by(
    keys: NDArray[Any] | Sequence[NDArray[Any]],
    /,
    *,
    size: None = None,
    index_dtype: Any = "int64",
    out: tuple[Any, ...] | None = None,
    workspace: Any = None,
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Returns `(order, offsets)`: the indices of the stable sort, and the bounds of each group of equal keys in it.

    Group g is the items `order[offsets[g] : offsets[g + 1]]`, so `offsets` is ready for `segments=`.

    Args:
        keys: A 1-D array, or a tuple of them with one length and any dtypes, the first the most significant. All NaNs
            of a column are equal.
        size: Without it the call waits for the number of groups. With it, `offsets` has `size + 1` items. They are cut,
            or padded with the keys' length, and the true number is added last, as a 0-d array.
        index_dtype: int32 or int64.
        out: With `size`, a tuple of arrays that take the three results.
        workspace: A byte array of at least `explain(...).scratch_bytes`, used in place of allocated scratch.

    >>> import dpsort, numpy as np
    >>> dpsort.group_by(np.array([7, 3, 7, 7]))
    (array([1, 0, 2, 3]), array([0, 1, 4]))
    """

@overload
def group_by(
    keys: NDArray[Any] | Sequence[NDArray[Any]],
    /,
    *,
    size: Integer | None = None,
    index_dtype: Any = "int64",
    out: tuple[Any, ...] | None = None,
    workspace: Any = None,
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]: ...
@overload
def group_by(
    keys: ArrayT | Sequence[ArrayT],
    /,
    *,
    size: None = None,
    index_dtype: Any = "int64",
    out: tuple[Any, ...] | None = None,
    workspace: Any = None,
) -> tuple[ArrayT, ArrayT]: ...
@overload
def group_by(
    keys: ArrayT | Sequence[ArrayT],
    /,
    *,
    size: Integer | None = None,
    index_dtype: Any = "int64",
    out: tuple[Any, ...] | None = None,
    workspace: Any = None,
) -> tuple[ArrayT, ArrayT, ArrayT]: ...
@overload
def isin(
    x: NDArray[Any], test: AnyArray, /, *, invert: Flag = False, out: Any = None, workspace: Any = None
) -> NDArray[Any]:
    """Returns whether each item of `x` equals some item of `test`, as NumPy does. A NaN equals nothing.

    Args:
        x: A dpnp, CuPy, PyTorch, JAX or NumPy array. The result has its shape.
        test: An array with the dtype of `x`, of any shape and in any order. It is sorted on each call.
        invert: Gives the opposite.
        out: The array of bools that takes the result.
        workspace: A byte array of at least `explain(...).scratch_bytes`, used in place of allocated scratch.

    >>> import dpsort, numpy as np
    >>> dpsort.isin(np.array([1, 2, 3]), np.array([3, 1, 8]))
    array([ True, False,  True])
    """

@overload
def isin(x: ArrayT, test: AnyArray, /, *, invert: Flag = False, out: Any = None, workspace: Any = None) -> ArrayT: ...
@overload
def rankdata(
    x: NDArray[Any],
    /,
    *,
    axis: Integer | None = -1,
    ties: Literal["average", "min", "max", "dense", "ordinal"] = "average",
    descending: Flag = False,
    nan: Literal["propagate", "omit"] = "propagate",
    float_dtype: Any = None,
    out: Any = None,
    workspace: Any = None,
) -> NDArray[Any]:
    """Returns each item's rank along `axis`, counting from 1, as SciPy does. The ranks are floats.

    Args:
        x: A dpnp, CuPy, PyTorch, JAX or NumPy array of bools, integers, floats or complex numbers.
        axis: The axis to rank along. None flattens `x`.
        ties: What equal items get: the "average", "min" or "max" of their ranks; "dense", which leaves no gap after
            them; or "ordinal", a rank each in their input order.
        descending: The largest item gets rank 1.
        nan: "propagate" gives NaN to all of a row that holds one; "omit" gives it to the NaNs alone.
        float_dtype: float32 or float64. By default it is float64 where the device has that. float32 is refused for
            rows of over 2^24 items, or 2^23 with "average", since it would round their ranks.
        out: The array that takes the result.
        workspace: A byte array of at least `explain(...).scratch_bytes`, used in place of allocated scratch.

    >>> import dpsort, numpy as np
    >>> dpsort.rankdata(np.array([30, 10, 30, 20]))
    array([3.5, 1. , 3.5, 2. ])
    """

@overload
def rankdata(
    x: ArrayT,
    /,
    *,
    axis: Integer | None = -1,
    ties: Literal["average", "min", "max", "dense", "ordinal"] = "average",
    descending: Flag = False,
    nan: Literal["propagate", "omit"] = "propagate",
    float_dtype: Any = None,
    out: Any = None,
    workspace: Any = None,
) -> ArrayT: ...
@overload
def searchsorted(
    a: NDArray[Any],
    v: AnyArray | Real,
    /,
    *,
    side: Literal["left", "right"] = "left",
    sorter: AnyArray | None = None,
    descending: Flag = False,
    nan: Literal["last", "largest"] = "last",
    index_dtype: Any = "int64",
    out: Any = None,
    workspace: Any = None,
) -> NDArray[Any]:
    """Returns where each item of `v` would go in the sorted `a`, as NumPy does. The result has the shape of `v`.

    Args:
        a: Keys in the order that `sort` gives with the same options. It is 1-D, or has the leading axes of `v`, and
            then each row of `v` is sought in its own row. If it isn't sorted, the results are still within its length.
        v: An array with the dtype of `a`, or a Python number which that dtype holds exactly. Nothing is rounded.
        side: "left" gives the place before any equal keys, and "right" the place after them.
        sorter: Integers in the shape of `a` that sort it, as from `argsort`. One out of range is an error on the host,
            and is clamped on a device.
        descending: Whether `a` has the largest first.
        nan: Where `a` has its NaNs, as in `sort`.
        index_dtype: int32 or int64.
        out: The array that takes the result.
        workspace: A byte array of at least `explain(...).scratch_bytes`, used in place of allocated scratch.

    >>> import dpsort, numpy as np
    >>> dpsort.searchsorted(np.array([10, 20, 20, 30]), np.array([20, 25, 5]), side="right")
    array([3, 3, 0])
    """

@overload
def searchsorted(
    a: ArrayT,
    v: AnyArray | Real,
    /,
    *,
    side: Literal["left", "right"] = "left",
    sorter: AnyArray | None = None,
    descending: Flag = False,
    nan: Literal["last", "largest"] = "last",
    index_dtype: Any = "int64",
    out: Any = None,
    workspace: Any = None,
) -> ArrayT: ...
