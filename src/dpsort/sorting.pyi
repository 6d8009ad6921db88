# Written by `python -m tests.editors.stubs`. Don't edit.
"""The sort functions."""

from collections.abc import Sequence
from typing import Any, Literal, TypeVar, overload

from numpy.typing import NDArray

from dpsort.array_types import AnyArray, Flag, Integer
from dpsort.results import KeysAndValues, ValuesAndIndices

__all__ = ["argsort", "lexsort", "sort", "sort_by_key", "sort_with_indices"]

ArrayT = TypeVar("ArrayT", bound=AnyArray)
ValuesT = TypeVar("ValuesT", bound=AnyArray | tuple[AnyArray, ...])

@overload
def argsort(
    x: NDArray[Any],
    /,
    *,
    axis: Integer | None = -1,
    descending: Flag = False,
    stable: Flag = True,
    nan: Literal["last", "largest"] = "last",
    segments: AnyArray | None = None,
    lengths: AnyArray | None = None,
    bits: tuple[Integer, Integer] | None = None,
    index_dtype: Any = "int64",
    out: Any = None,
    workspace: Any = None,
    method: Literal[
        "auto", "onesweep", "reduce_then_scan", "partition", "on_chip", "merge", "counting", "esimd"
    ] = "auto",
) -> NDArray[Any]:
    """Returns the indices that sort `x`, as `index_dtype` (int32 or int64). The other arguments are those of `sort`.

    >>> import dpsort, numpy as np
    >>> dpsort.argsort(np.array([0, 1, 0]), descending=True)
    array([1, 0, 2])
    """

@overload
def argsort(
    x: ArrayT,
    /,
    *,
    axis: Integer | None = -1,
    descending: Flag = False,
    stable: Flag = True,
    nan: Literal["last", "largest"] = "last",
    segments: AnyArray | None = None,
    lengths: AnyArray | None = None,
    bits: tuple[Integer, Integer] | None = None,
    index_dtype: Any = "int64",
    out: Any = None,
    workspace: Any = None,
    method: Literal[
        "auto", "onesweep", "reduce_then_scan", "partition", "on_chip", "merge", "counting", "esimd"
    ] = "auto",
) -> ArrayT: ...
@overload
def lexsort(
    keys: NDArray[Any] | Sequence[NDArray[Any]],
    /,
    *,
    axis: Integer | None = -1,
    descending: Flag | Sequence[Flag] = False,
    nan: Literal["last", "largest"] = "last",
    index_dtype: Any = "int64",
    out: Any = None,
    workspace: Any = None,
) -> NDArray[Any]:
    """Returns the indices that sort by the last key, then where that ties by the one before it, and so on.

    `keys` is a tuple or list of arrays of one shape, or one array whose first axis runs over the keys. There may be
    up to 4,096. `descending` is one flag for all of them, or one for each. The other arguments are those of `argsort`.

    >>> import dpsort, numpy as np
    >>> dpsort.lexsort((np.array([0.5, 0.7, 0.1]), np.array([2, 1, 2])))
    array([1, 2, 0])
    """

@overload
def lexsort(
    keys: ArrayT | Sequence[ArrayT],
    /,
    *,
    axis: Integer | None = -1,
    descending: Flag | Sequence[Flag] = False,
    nan: Literal["last", "largest"] = "last",
    index_dtype: Any = "int64",
    out: Any = None,
    workspace: Any = None,
) -> ArrayT: ...
@overload
def sort(
    x: NDArray[Any],
    /,
    *,
    axis: Integer | None = -1,
    descending: Flag = False,
    stable: Flag = True,
    nan: Literal["last", "largest"] = "last",
    segments: AnyArray | None = None,
    lengths: AnyArray | None = None,
    bits: tuple[Integer, Integer] | None = None,
    out: Any = None,
    workspace: Any = None,
    method: Literal[
        "auto", "onesweep", "reduce_then_scan", "partition", "on_chip", "merge", "counting", "esimd"
    ] = "auto",
) -> NDArray[Any]:
    """Returns `x` sorted along `axis`, as an array of the same library, on the same device.

    Args:
        x: A dpnp, CuPy, PyTorch, JAX or NumPy array of bools, integers, floats or complex numbers.
        axis: The axis to sort along. None flattens `x`.
        descending: Largest first. Equal keys keep their input order in both directions.
        stable: False permits any order of equal keys.
        nan: "last" puts NaNs after all numbers in both directions; "largest" treats NaN as greater than +inf.
        segments: Offsets `[s0, s1, ..., sm]` into a 1-D `x`, as an integer array of its library. Each run from one
            offset up to the next is sorted on its own, and items outside all runs stay in place. An offset below
            the one before is an error on the host, and is raised to it on a device. Offsets are clamped to the
            length of `x`, and indices count from its start.
        lengths: An integer for each row, clamped to the row. Only that many keys are sorted, and the rest stay in
            place. It is how a count that lives on the device is given. In place, the cost follows the lengths.
        bits: `(begin, end)` orders integer keys by those bits alone, as if they were unsigned.
        out: The array that takes the result. `out=x` sorts in place.
        workspace: A byte array of at least `explain(...).scratch_bytes`, used in place of allocated scratch.
        method: "auto", or the name of an algorithm. One that can't serve the call raises ValueError.

    >>> import dpsort, numpy as np
    >>> dpsort.sort(np.array([3.0, np.nan, -1.0, 2.0]), descending=True)
    array([ 3.,  2., -1., nan])
    """

@overload
def sort(
    x: ArrayT,
    /,
    *,
    axis: Integer | None = -1,
    descending: Flag = False,
    stable: Flag = True,
    nan: Literal["last", "largest"] = "last",
    segments: AnyArray | None = None,
    lengths: AnyArray | None = None,
    bits: tuple[Integer, Integer] | None = None,
    out: Any = None,
    workspace: Any = None,
    method: Literal[
        "auto", "onesweep", "reduce_then_scan", "partition", "on_chip", "merge", "counting", "esimd"
    ] = "auto",
) -> ArrayT: ...
@overload
def sort_by_key(
    keys: NDArray[Any],
    values: ValuesT,
    /,
    *,
    axis: Integer | None = -1,
    descending: Flag = False,
    stable: Flag = True,
    nan: Literal["last", "largest"] = "last",
    segments: AnyArray | None = None,
    lengths: AnyArray | None = None,
    bits: tuple[Integer, Integer] | None = None,
    out: tuple[Any, Any] | None = None,
    workspace: Any = None,
    method: Literal[
        "auto", "onesweep", "reduce_then_scan", "partition", "on_chip", "merge", "counting", "esimd"
    ] = "auto",
) -> KeysAndValues[NDArray[Any], ValuesT]:
    """Sorts `keys` and reorders `values` with them. The other arguments are those of `sort`.

    `values` is an array with items of 1 to 16 bytes, or a tuple of such arrays. Each has the keys' shape, and may have
    further axes after those, as `[n, 3]` positions do. `out` has the form of the result, and `out=(keys, values)` sorts
    in place.

    >>> import dpsort, numpy as np
    >>> dpsort.sort_by_key(np.array([2, 1, 2]), np.array([0.5, 1.5, 2.5]))
    KeysAndValues(keys=array([1, 2, 2]), values=array([1.5, 0.5, 2.5]))
    """

@overload
def sort_by_key(
    keys: ArrayT,
    values: ValuesT,
    /,
    *,
    axis: Integer | None = -1,
    descending: Flag = False,
    stable: Flag = True,
    nan: Literal["last", "largest"] = "last",
    segments: AnyArray | None = None,
    lengths: AnyArray | None = None,
    bits: tuple[Integer, Integer] | None = None,
    out: tuple[Any, Any] | None = None,
    workspace: Any = None,
    method: Literal[
        "auto", "onesweep", "reduce_then_scan", "partition", "on_chip", "merge", "counting", "esimd"
    ] = "auto",
) -> KeysAndValues[ArrayT, ValuesT]: ...
@overload
def sort_with_indices(
    x: NDArray[Any],
    /,
    *,
    axis: Integer | None = -1,
    descending: Flag = False,
    stable: Flag = True,
    nan: Literal["last", "largest"] = "last",
    segments: AnyArray | None = None,
    lengths: AnyArray | None = None,
    bits: tuple[Integer, Integer] | None = None,
    index_dtype: Any = "int64",
    out: tuple[Any, Any] | None = None,
    workspace: Any = None,
    method: Literal[
        "auto", "onesweep", "reduce_then_scan", "partition", "on_chip", "merge", "counting", "esimd"
    ] = "auto",
) -> ValuesAndIndices[NDArray[Any]]:
    """Returns the results of `sort` and `argsort` from one sort. `out` is a pair.

    >>> import dpsort, numpy as np
    >>> dpsort.sort_with_indices(np.array([30, 10, 20]))
    ValuesAndIndices(values=array([10, 20, 30]), indices=array([1, 2, 0]))
    """

@overload
def sort_with_indices(
    x: ArrayT,
    /,
    *,
    axis: Integer | None = -1,
    descending: Flag = False,
    stable: Flag = True,
    nan: Literal["last", "largest"] = "last",
    segments: AnyArray | None = None,
    lengths: AnyArray | None = None,
    bits: tuple[Integer, Integer] | None = None,
    index_dtype: Any = "int64",
    out: tuple[Any, Any] | None = None,
    workspace: Any = None,
    method: Literal[
        "auto", "onesweep", "reduce_then_scan", "partition", "on_chip", "merge", "counting", "esimd"
    ] = "auto",
) -> ValuesAndIndices[ArrayT]: ...
