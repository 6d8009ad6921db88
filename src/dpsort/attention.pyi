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
    """Returns the int32 positions of each row's `k` largest scores in a decode step, as `[rows, k]`.

    A row of N <= k scores gives 0 to N - 1, and then -1. Only `sorted=True` reorders those N.

    Args:
        logits: Real scores, `[batch * next_n, columns]`. Row r holds
            `(seq_lens[r // next_n] - next_n + r % next_n + 1) // compress_ratio` of them, clamped to `[0, columns]`.
        seq_lens: `[batch]` integers, or `[batch, next_n]` with each row's own length before the division.
        k: Any number, even past `columns`.
        next_n: The tokens that each request decodes in a step.
        compress_ratio: The tokens that share one score.
        page_table: `[requests, pages]`. Position i is then written as `page * page_size + i % page_size`, where
            `page = page_table[r // next_n, i // page_size]`. A row ends where its table does, and -1 stays -1.
        page_size: Positions in a page.
        previous: The last step's positions, `[rows, m]` or `[batch, m]`, as `top_k`'s `hint`, which "auto" doesn't
            read. It may be `out` itself.
        sorted: True gives the best first, "index" ascending positions, before any mapping, and False any order.
        out: The array that takes the result.
        workspace: A byte array of at least `explain(...).scratch_bytes`, used in place of allocated scratch.
        method: As for `top_k`.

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
    """Returns the int32 positions of the `k` largest scores in each `logits[r, starts[r]:ends[r]]`, as `[rows, k]`.

    Short rows are padded with -1. That, and the arguments not listed here, are as in `decode_top_k`.

    Args:
        logits: Real scores, `[rows, columns]`.
        starts: `[rows]` integers, clamped to the columns. Positions count from the clamped start.
        ends: `[rows]` integers, clamped to the columns.
        offsets: `[rows]` integers. Position i is then written as `i + offsets[r]`. It excludes `page_table`.
        page_table: `[requests, pages]`. Positions are looked up in its row `requests[r]`.
        requests: `[rows]` integers; by default r. A row whose request is out of range is empty.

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
