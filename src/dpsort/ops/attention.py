"""Top-k for sparse attention: the int32 positions of each row's largest scores, with NaNs last."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from dpsort import dtypes
from dpsort.engine.definition import Array, Count, Planner, Result
from dpsort.ops import arguments, batching
from dpsort.ops import selection_arguments as checks
from dpsort.ops.operation import operation
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.layout import Operand
from dpsort.plans.plan import Choice
from dpsort.plans.select import plan_select
from dpsort.plans.select.dispatch import METHODS
from dpsort.plans.select.task import RowSelect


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
    previous: Array = None,
    sorted: bool | Literal["index"] = False,
    out: Any = None,
    workspace: Any = None,
    method: str = "auto",
) -> Planner:
    """Returns `[rows, k]` indices for a decode step. Rows with fewer than `k` scores are padded with -1.

    Args:
        logits: `[batch * next_n, columns]`. Row r holds `seq_lens[r // next_n] - next_n + r % next_n + 1` scores.
        seq_lens: `[batch]` integers.
        k: Any number, even past `columns`.
        next_n: Tokens per request.
        previous: The last step's result, `[rows, m]` or `[batch, m]`, as a hint. It may overlap `out`.
        sorted: As for `top_k`, and so are `out`, `workspace` and `method`.

    >>> import dpsort, numpy as np
    >>> logits = np.array([[0.1, 0.9, 0.5, 0.7], [0.3, 0.2, 0.8, 0.6]])
    >>> dpsort.attention.decode_top_k(logits, np.array([4, 1]), 2, sorted="index")
    array([[ 1,  3],
           [ 0, -1]], dtype=int32)
    """
    rows, next_n = _row_count(logits), arguments.integer("next_n", next_n, 1, 2**31)
    if rows % next_n:
        raise ValueError(f"logits has {rows} rows; that must be a multiple of next_n, {next_n}")
    arguments.integer_array(seq_lens, (rows // next_n,))
    if previous is not None:
        arguments.integer_array(previous, (rows, None), (rows // next_n, None))

    def add_bounds(builder: PlanBuilder, task: RowSelect) -> RowSelect:
        shared_by = next_n if previous is not None and previous.shape[0] != rows else 1
        return task._replace(
            ends=checks.read_bounds(builder, seq_lens, next_n),
            hints=checks.read_hints(builder, previous, 1, shared_by),
            hint_count=checks.hint_count(previous, 1),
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
    sorted: bool | Literal["index"] = False,
    out: Any = None,
    workspace: Any = None,
    method: str = "auto",
) -> Planner:
    """Returns `[rows, k]` indices into `logits[r, starts[r]:ends[r]]`, counted from the start and padded with -1.

    >>> import dpsort, numpy as np
    >>> logits = np.array([[0.1, 0.9, 0.5, 0.7]])
    >>> dpsort.attention.prefill_top_k(logits, np.array([2]), np.array([4]), 1)
    array([[1]], dtype=int32)
    """
    for bounds in (starts, ends):
        arguments.integer_array(bounds, (_row_count(logits),))

    def add_bounds(builder: PlanBuilder, task: RowSelect) -> RowSelect:
        return task._replace(starts=checks.read_bounds(builder, starts), ends=checks.read_bounds(builder, ends))

    return _planner(logits, add_bounds, k, sorted, method)


def _row_count(logits: Operand) -> int:
    if logits.ndim != 2 or logits.shape[1] > 2**31:
        raise ValueError(f"logits has shape {logits.shape}; it must be [rows, columns], with at most 2^31 columns")
    return logits.shape[0]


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
