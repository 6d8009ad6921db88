"""Top-k for sparse attention: the int32 positions of each row's largest scores, with NaNs last."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from dpsort import dtypes
from dpsort.engine.definition import Array, Count, Planner, Result
from dpsort.ops import arguments, batching
from dpsort.ops import selection_arguments as checks
from dpsort.ops.operation import operation
from dpsort.plans.arguments import u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.layout import Operand
from dpsort.plans.plan import Choice
from dpsort.plans.select import plan_select
from dpsort.plans.select.dispatch import METHODS, SelectMethod
from dpsort.plans.select.task import RowSelect

_MOST_COLUMNS = 2**31


def _positions(logits: Operand, k: Any, **_: Any) -> Any:
    return Result((*logits.shape[:1], k), dtypes.INT32)


@operation(_positions, batching=batching.FIRST_AXES, may_overlap_out=("previous",))
def decode_top_k(
    logits: Array,
    seq_lens: Array,
    /,
    k: Count,
    *,
    next_n: int = 1,
    compress_ratio: int = 1,
    page_table: Array = None,
    page_size: int = 1,
    previous: Array = None,
    sorted: bool | Literal["index"] = False,
    out: Any = None,
    workspace: Any = None,
    method: SelectMethod = "auto",
) -> Planner:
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
    rows, next_n = _row_count(logits), arguments.integer("next_n", next_n, 1, _MOST_COLUMNS)
    if rows % next_n:
        raise ValueError(f"logits has {rows} rows; that must be a multiple of next_n, {next_n}")
    arguments.integer_array(seq_lens, (rows // next_n,), (rows // next_n, next_n))
    ratio = arguments.integer("compress_ratio", compress_ratio, 1, _MOST_COLUMNS)
    page_size = _checked_page_size(page_table, page_size)
    if previous is not None:
        arguments.integer_array(previous, (rows, None), (rows // next_n, None))

    def add_bounds(builder: PlanBuilder, task: RowSelect) -> RowSelect:
        shared_by = next_n if previous is not None and previous.shape[0] != rows else 1
        return checks.with_hints(builder, task, previous, 1, method, shared_by)._replace(
            ends=checks.read_bounds(builder, seq_lens, next_n if seq_lens.ndim == 1 else 1),
            end_divisor=ratio,
            map=_paging(builder, page_table, page_size, next_n) if page_table else None,
        )

    return _planner(logits, add_bounds, k, sorted, method)


@operation(_positions, batching=batching.FIRST_AXES)
def prefill_top_k(
    logits: Array,
    starts: Array,
    ends: Array,
    /,
    k: Count,
    *,
    offsets: Array = None,
    page_table: Array = None,
    page_size: int = 1,
    requests: Array = None,
    sorted: bool | Literal["index"] = False,
    out: Any = None,
    workspace: Any = None,
    method: SelectMethod = "auto",
) -> Planner:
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
    for each in filter(None, (starts, ends, offsets, requests)):
        arguments.integer_array(each, (_row_count(logits),))
    page_size = _checked_page_size(page_table, page_size)
    if offsets and page_table:
        raise ValueError("offsets and page_table are both given; positions are mapped by one or the other")
    if requests and not page_table:
        raise ValueError("requests is given, but page_table is None; give page_table too, or neither")

    def add_bounds(builder: PlanBuilder, task: RowSelect) -> RowSelect:
        arrays = {"offsets": offsets, "requests": requests}
        fields = {name: checks.read_bounds(builder, each) for name, each in arrays.items() if each}
        return task._replace(
            starts=checks.read_bounds(builder, starts),
            ends=checks.read_bounds(builder, ends),
            map=fields | (_paging(builder, page_table, page_size) if page_table else {}),
        )

    return _planner(logits, add_bounds, k, sorted, method)


def _row_count(logits: Operand) -> int:
    if logits.ndim != 2 or logits.shape[1] > _MOST_COLUMNS:
        raise ValueError(f"logits has shape {logits.shape}; it must be [rows, columns], with at most 2^31 columns")
    return logits.shape[0]


def _checked_page_size(page_table: Operand | None, given: object) -> int:
    page_size = arguments.integer("page_size", given, 1, _MOST_COLUMNS)
    if page_table:
        arguments.integer_array(page_table, (None, None))
    elif page_size != 1:
        raise ValueError(f"page_size is {page_size}, but page_table is None; give page_table too, or neither")
    return page_size


def _paging(builder: PlanBuilder, page_table: Operand, page_size: int, shared_by: int = 1) -> dict[str, Any]:
    return {
        "page_table": builder.read_integers(page_table, 1, preserve=True, shared_by=shared_by),
        "page_size": page_size,
        "pages": u64(min(page_table.shape[1], _MOST_COLUMNS)),
        "request_count": u64(page_table.shape[0]),
    }


def _planner(
    logits: Operand,
    add_bounds: Callable[[PlanBuilder, RowSelect], RowSelect],
    given_k: object,
    given_sorted: object,
    given_method: object,
) -> Planner:
    rows, columns = logits.shape
    if logits.dtype.kind == "complex":
        raise TypeError(f"logits has dtype {logits.dtype.name}; scores must be real")
    order, arrangement = checks.order_of(logits, "largest", "last"), checks.arrangement_of(given_sorted)
    k, method = arguments.integer("k", given_k, 0), arguments.one_of("method", given_method, METHODS)

    def plan(builder: PlanBuilder, outputs: Sequence[Operand]) -> Choice:
        keys, indices = builder.read_rows(logits, 1, preserve=True), builder.write_indices(outputs[0], 1)
        task = RowSelect(logits.dtype, order, keys, rows, columns, k, arrangement, indices)
        return plan_select(builder, add_bounds(builder, task), method)

    return plan
