# Written by `python -m tests.editors.stubs`. Don't edit.
"""Sorts and selections across GPUs and machines, on mpi4py or `torch.distributed`.

Every rank calls with its own part. The whole is the parts joined in rank order along the last axis, and results have
the bits of the single-device call on the whole. If a call fails on one rank, it raises on all.
"""

from typing import Any, Literal, TypeVar, overload

from numpy.typing import NDArray

from dpsort.array_types import AnyArray, Flag, Integer
from dpsort.results import KeysAndValues, ValuesAndIndices

__all__ = ["argsort", "kth_value", "quantile", "sort", "sort_by_key", "top_k"]

ArrayT = TypeVar("ArrayT", bound=AnyArray)
ValuesT = TypeVar("ValuesT", bound=AnyArray | tuple[AnyArray, ...])

@overload
def argsort(
    x: NDArray[Any],
    comm: Any,
    /,
    *,
    descending: Flag = False,
    nan: Literal["last", "largest"] = "last",
    balance: Flag = False,
    transport: Literal["auto", "direct", "host"] = "auto",
) -> NDArray[Any]:
    """Returns this rank's part of the int64 indices into the whole that sort it. The arguments are those of `sort`."""

@overload
def argsort(
    x: ArrayT,
    comm: Any,
    /,
    *,
    descending: Flag = False,
    nan: Literal["last", "largest"] = "last",
    balance: Flag = False,
    transport: Literal["auto", "direct", "host"] = "auto",
) -> ArrayT: ...
@overload
def kth_value(
    x: NDArray[Any],
    k: Integer,
    comm: Any,
    /,
    *,
    mode: Literal["largest", "smallest"] = "smallest",
    nan: Literal["last", "largest"] = "last",
) -> ValuesAndIndices[NDArray[Any]]:
    """Returns the value and index at place `k`, from 0, of each row of the sorted whole. The ranks exchange counts."""

@overload
def kth_value(
    x: ArrayT,
    k: Integer,
    comm: Any,
    /,
    *,
    mode: Literal["largest", "smallest"] = "smallest",
    nan: Literal["last", "largest"] = "last",
) -> ValuesAndIndices[ArrayT]: ...
@overload
def quantile(
    x: NDArray[Any],
    q: Any,
    comm: Any,
    /,
    *,
    axis: Integer | None = None,
    interpolation: Literal["linear", "lower", "higher", "nearest", "midpoint"] = "linear",
    nan: Literal["propagate", "omit"] = "propagate",
    keepdims: Flag = False,
    float_dtype: Any = None,
) -> NDArray[Any]:
    """Returns `dpsort.quantile` of the whole, over all axes or the last. The ranks exchange counts."""

@overload
def quantile(
    x: ArrayT,
    q: Any,
    comm: Any,
    /,
    *,
    axis: Integer | None = None,
    interpolation: Literal["linear", "lower", "higher", "nearest", "midpoint"] = "linear",
    nan: Literal["propagate", "omit"] = "propagate",
    keepdims: Flag = False,
    float_dtype: Any = None,
) -> ArrayT: ...
@overload
def sort(
    x: NDArray[Any],
    comm: Any,
    /,
    *,
    descending: Flag = False,
    nan: Literal["last", "largest"] = "last",
    balance: Flag = False,
    transport: Literal["auto", "direct", "host"] = "auto",
) -> NDArray[Any]:
    """Returns this rank's part of the sorted whole.

    Args:
        x: This rank's 1-D part, as a dpnp, CuPy, PyTorch or NumPy array. It may be empty.
        comm: An mpi4py communicator, or a process group of `torch.distributed`.
        descending: Largest first. Equal keys keep their order in both directions.
        nan: "last" or "largest", as for `dpsort.sort`.
        balance: Each rank gets an even share, and the first ranks the remainder. Otherwise as many as it brought.
        transport: "direct" hands device memory to the engine, "host" copies it, and "auto" asks the engine.
    """

@overload
def sort(
    x: ArrayT,
    comm: Any,
    /,
    *,
    descending: Flag = False,
    nan: Literal["last", "largest"] = "last",
    balance: Flag = False,
    transport: Literal["auto", "direct", "host"] = "auto",
) -> ArrayT: ...
@overload
def sort_by_key(
    keys: NDArray[Any],
    values: ValuesT,
    comm: Any,
    /,
    *,
    descending: Flag = False,
    nan: Literal["last", "largest"] = "last",
    balance: Flag = False,
    transport: Literal["auto", "direct", "host"] = "auto",
) -> KeysAndValues[NDArray[Any], ValuesT]:
    """Sorts `keys` as `sort` does, and takes `values` along: an array, or a tuple of them, with any further axes."""

@overload
def sort_by_key(
    keys: ArrayT,
    values: ValuesT,
    comm: Any,
    /,
    *,
    descending: Flag = False,
    nan: Literal["last", "largest"] = "last",
    balance: Flag = False,
    transport: Literal["auto", "direct", "host"] = "auto",
) -> KeysAndValues[ArrayT, ValuesT]: ...
@overload
def top_k(
    x: NDArray[Any],
    k: Integer,
    comm: Any,
    /,
    *,
    mode: Literal["largest", "smallest"] = "largest",
    nan: Literal["last", "largest"] = "last",
    transport: Literal["auto", "direct", "host"] = "auto",
) -> ValuesAndIndices[NDArray[Any]]:
    """Returns the best `k` of each row of the whole, best first, and their int64 indices in it.

    `x` is this rank's `[..., n]`, as logits that are sharded by vocabulary are. `mode` and `nan` are as for
    `dpsort.top_k`, and the rest as for `sort`. Each rank sends k items a row.
    """

@overload
def top_k(
    x: ArrayT,
    k: Integer,
    comm: Any,
    /,
    *,
    mode: Literal["largest", "smallest"] = "largest",
    nan: Literal["last", "largest"] = "last",
    transport: Literal["auto", "direct", "host"] = "auto",
) -> ValuesAndIndices[ArrayT]: ...
