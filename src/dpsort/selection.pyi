# Written by `python -m tests.editors.stubs`. Don't edit.
"""Top-k and k-th value."""

from typing import Any, Literal, TypeVar, overload

from numpy.typing import NDArray

from dpsort.array_types import AnyArray, Flag, Integer
from dpsort.results import ValuesAndIndices

__all__ = ["kth_value", "top_k"]

ArrayT = TypeVar("ArrayT", bound=AnyArray)

@overload
def kth_value(
    x: NDArray[Any],
    /,
    k: Integer,
    *,
    axis: Integer | None = -1,
    mode: Literal["largest", "smallest"] = "smallest",
    nan: Literal["last", "largest"] = "last",
    index_dtype: Any = "int64",
    out: tuple[Any, Any] | None = None,
    workspace: Any = None,
    method: Literal[
        "auto", "radix", "gvr", "subgroup", "on_chip", "split_radix", "split_gvr", "serial", "lane", "sort", "team"
    ] = "auto",
) -> ValuesAndIndices[NDArray[Any]]:
    """Returns the value and index at place `k`, from 0, of the stable sort. The axis is dropped.

    `k` runs from 0 to n - 1, where `torch.kthvalue` counts from 1. The other arguments are those of `top_k`.

    >>> import dpsort, numpy as np
    >>> dpsort.kth_value(np.array([[5, 1, 3], [2, 2, 2]]), 1)
    ValuesAndIndices(values=array([3, 2]), indices=array([2, 1]))
    """

@overload
def kth_value(
    x: ArrayT,
    /,
    k: Integer,
    *,
    axis: Integer | None = -1,
    mode: Literal["largest", "smallest"] = "smallest",
    nan: Literal["last", "largest"] = "last",
    index_dtype: Any = "int64",
    out: tuple[Any, Any] | None = None,
    workspace: Any = None,
    method: Literal[
        "auto", "radix", "gvr", "subgroup", "on_chip", "split_radix", "split_gvr", "serial", "lane", "sort", "team"
    ] = "auto",
) -> ValuesAndIndices[ArrayT]: ...
@overload
def top_k(
    x: NDArray[Any],
    /,
    k: Integer,
    *,
    axis: Integer | None = -1,
    mode: Literal["largest", "smallest"] = "largest",
    sorted: Flag | Literal["index"] = True,
    nan: Literal["last", "largest"] = "last",
    lengths: AnyArray | None = None,
    segments: AnyArray | None = None,
    hint: AnyArray | None = None,
    index_dtype: Any = "int64",
    out: tuple[Any, Any] | None = None,
    workspace: Any = None,
    method: Literal[
        "auto", "radix", "gvr", "subgroup", "on_chip", "split_radix", "split_gvr", "serial", "lane", "sort", "team"
    ] = "auto",
) -> ValuesAndIndices[NDArray[Any]]:
    """Returns the first `k` values and indices of the stable sort along `axis`, so ties go to the lower index.

    Args:
        x: A dpnp, CuPy, PyTorch, JAX or NumPy array of bools, integers, floats or complex numbers.
        k: From 0 to the length of the axis, or with `lengths` or `segments`, any number.
        axis: The axis to select along. None flattens `x`.
        mode: "largest" or "smallest".
        sorted: True gives the best first, "index" gives ascending indices, False any order, which may vary.
        nan: "last" picks NaNs only when the numbers run out; "largest" treats NaN as greater than +inf.
        lengths: An array with an integer of any type for each row, shaped like `x` without the axis, or flat. Each is
            clamped to the row, and only that prefix competes. A row with fewer than `k` keys is padded with index -1
            and the mode's worst value: an infinity, in both parts if complex, or the integer type's extreme.
        segments: Offsets `[s0, s1, ..., sm]` into a 1-D `x`. The result is then `[m, k]`: the winners from each offset
            up to the next, with indices from the start of `x`, padded as with `lengths`. It excludes `lengths`, `hint`
            and complex128 keys.
        hint: Indices of likely winners, shaped like the result but for their number. They never change the result,
            and may be stale, repeated, negative, out of range, or overlap `out`. Only the methods "gvr" and "team" read
            them: a row's first 4,096, if those are `k` or more. "auto" reads none, since they only cost time.
        index_dtype: int32 or int64.
        out: A pair of arrays that take the values and the indices.
        workspace: A byte array of at least `explain(...).scratch_bytes`, used in place of allocated scratch.
        method: "auto", or an algorithm's name. One that can't serve the call raises `ValueError`. "lane" takes `k` up
            to 32, "subgroup" rows of up to 2,048 keys, "on_chip" up to 8,192 on an H100, and "lane" and "team" under
            2^31. "sort" needs rows that fit on chip or `k` equal to their length, and takes no `lengths`, `segments`
            or `sorted="index"`. "radix" and "gvr" become "split_radix" and "split_gvr" where "auto" would split the
            rows. "serial" is for a CPU. complex128 takes "auto" alone.

    >>> import dpsort, numpy as np
    >>> dpsort.top_k(np.array([1, 7, 3, 7, 3]), 3)
    ValuesAndIndices(values=array([7, 7, 3]), indices=array([1, 3, 2]))
    """

@overload
def top_k(
    x: ArrayT,
    /,
    k: Integer,
    *,
    axis: Integer | None = -1,
    mode: Literal["largest", "smallest"] = "largest",
    sorted: Flag | Literal["index"] = True,
    nan: Literal["last", "largest"] = "last",
    lengths: AnyArray | None = None,
    segments: AnyArray | None = None,
    hint: AnyArray | None = None,
    index_dtype: Any = "int64",
    out: tuple[Any, Any] | None = None,
    workspace: Any = None,
    method: Literal[
        "auto", "radix", "gvr", "subgroup", "on_chip", "split_radix", "split_gvr", "serial", "lane", "sort", "team"
    ] = "auto",
) -> ValuesAndIndices[ArrayT]: ...
