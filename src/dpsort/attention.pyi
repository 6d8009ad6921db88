# Written by `python -m tests.editors.stubs`. Don't edit.
"""Top-k for sparse attention: the int32 positions of each row's largest scores, with NaNs last."""

from typing import Any, Literal, TypeVar, overload

from numpy.typing import NDArray

from dpsort.array_types import AnyArray, Flag, Integer

__all__ = ["decode_top_k", "prefill_top_k"]

ArrayT = TypeVar("ArrayT", bound=AnyArray)

@overload
def decode_top_k(
    logits: NDArray[Any],
    seq_lens: AnyArray,
    /,
    k: Integer,
    *,
    next_n: Integer = 1,
    compress_ratio: Integer = 1,
    page_table: AnyArray | None = None,
    page_size: Integer = 1,
    previous: AnyArray | None = None,
    sorted: Flag | Literal["index"] = False,
    out: Any = None,
    workspace: Any = None,
    method: Literal[
        "auto", "radix", "gvr", "subgroup", "on_chip", "split_radix", "split_gvr", "serial", "lane", "sort", "team"
    ] = "auto",
) -> NDArray[Any]:
    """Returns `[rows, k]` indices for a decode step. Rows with fewer than `k` scores are padded with -1.

    Args:
        logits: `[batch * next_n, columns]`. Row r holds `seq_lens[r // next_n] - next_n + r % next_n + 1` scores.
        seq_lens: `[batch]` integers, or `[batch, next_n]` with each row's own length.
        k: Any number, even past `columns`.
        next_n: Tokens per request.
        compress_ratio: Divides each row's length, rounding down.
        page_table: `[requests, pages]`. Position i is then written as `page * page_size + i % page_size`, where
            `page = page_table[r // next_n, i // page_size]`. A row ends where its table does.
        page_size: Positions in a page.
        previous: The last step's positions, `[rows, m]` or `[batch, m]`, as `top_k`'s hint. It may overlap `out`.
        sorted: As for `top_k`, and so are `out`, `workspace` and `method`.

    >>> import dpsort, numpy as np
    >>> logits = np.array([[0.1, 0.9, 0.5, 0.7], [0.3, 0.2, 0.8, 0.6]])
    >>> dpsort.attention.decode_top_k(logits, np.array([4, 1]), 2, sorted="index")
    array([[ 1,  3],
           [ 0, -1]], dtype=int32)
    """

@overload
def decode_top_k(
    logits: ArrayT,
    seq_lens: AnyArray,
    /,
    k: Integer,
    *,
    next_n: Integer = 1,
    compress_ratio: Integer = 1,
    page_table: AnyArray | None = None,
    page_size: Integer = 1,
    previous: AnyArray | None = None,
    sorted: Flag | Literal["index"] = False,
    out: Any = None,
    workspace: Any = None,
    method: Literal[
        "auto", "radix", "gvr", "subgroup", "on_chip", "split_radix", "split_gvr", "serial", "lane", "sort", "team"
    ] = "auto",
) -> ArrayT: ...
@overload
def prefill_top_k(
    logits: NDArray[Any],
    starts: AnyArray,
    ends: AnyArray,
    /,
    k: Integer,
    *,
    offsets: AnyArray | None = None,
    page_table: AnyArray | None = None,
    page_size: Integer = 1,
    requests: AnyArray | None = None,
    sorted: Flag | Literal["index"] = False,
    out: Any = None,
    workspace: Any = None,
    method: Literal[
        "auto", "radix", "gvr", "subgroup", "on_chip", "split_radix", "split_gvr", "serial", "lane", "sort", "team"
    ] = "auto",
) -> NDArray[Any]:
    """Returns `[rows, k]` indices into `logits[r, starts[r]:ends[r]]`, counted from the start and padded with -1.

    With `offsets`, position i is written as `i + offsets[r]`. With `page_table` instead, it is looked up as in
    `decode_top_k`, in the table's row `requests[r]`, or by default r. A row whose request is out of range is empty.

    >>> import dpsort, numpy as np
    >>> logits = np.array([[0.1, 0.9, 0.5, 0.7]])
    >>> dpsort.attention.prefill_top_k(logits, np.array([2]), np.array([4]), 1)
    array([[1]], dtype=int32)
    """

@overload
def prefill_top_k(
    logits: ArrayT,
    starts: AnyArray,
    ends: AnyArray,
    /,
    k: Integer,
    *,
    offsets: AnyArray | None = None,
    page_table: AnyArray | None = None,
    page_size: Integer = 1,
    requests: AnyArray | None = None,
    sorted: Flag | Literal["index"] = False,
    out: Any = None,
    workspace: Any = None,
    method: Literal[
        "auto", "radix", "gvr", "subgroup", "on_chip", "split_radix", "split_gvr", "serial", "lane", "sort", "team"
    ] = "auto",
) -> ArrayT: ...
