"""Top-k for sparse attention: the int32 positions of each row's largest scores, with NaNs last."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from dpsort import arguments, dtypes
from dpsort import selection_arguments as checks
from dpsort.calls import Request, only
from dpsort.dispatch import operation
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.layout import Operand
from dpsort.plans.plan import Plan
from dpsort.plans.problem import Problem, Result
from dpsort.plans.select import plan_select
from dpsort.plans.select.dispatch import METHODS
from dpsort.plans.select.task import RowSelect

__all__ = ["decode_top_k", "prefill_top_k"]


@operation
def decode_top_k(
    logits: Any,
    seq_lens: Any,
    k: int,
    /,
    *,
    next_n: int = 1,
    previous: Any = None,
    sorted: bool | Literal["index"] = False,
    out: Any = None,
    workspace: Any = None,
    method: str = "auto",
) -> Request[Any]:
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
    inputs = (logits, seq_lens) if previous is None else (logits, seq_lens, previous)
    names = ("logits", "seq_lens", "previous")[: len(inputs)]
    outputs = None if out is None else (out,)
    return Request(_state_decode, (next_n, k, sorted, method), names, inputs, outputs, workspace, only)


@operation
def prefill_top_k(
    logits: Any,
    starts: Any,
    ends: Any,
    k: int,
    /,
    *,
    sorted: bool | Literal["index"] = False,
    out: Any = None,
    workspace: Any = None,
    method: str = "auto",
) -> Request[Any]:
    """Returns `[rows, k]` indices into `logits[r, starts[r]:ends[r]]`, counted from the start and padded with -1.

    >>> import dpsort, numpy as np
    >>> logits = np.array([[0.1, 0.9, 0.5, 0.7]])
    >>> dpsort.attention.prefill_top_k(logits, np.array([2]), np.array([4]), 1)
    array([[1]], dtype=int32)
    """
    names, outputs = ("logits", "starts", "ends"), None if out is None else (out,)
    return Request(_state_prefill, (k, sorted, method), names, (logits, starts, ends), outputs, workspace, only)


def _state_decode(inputs: Sequence[Operand], given_next_n: object, *options: object) -> Problem:
    logits, seq_lens, previous = inputs[0], inputs[1], inputs[2] if len(inputs) > 2 else None
    rows, next_n = _row_count(logits), arguments.integer("next_n", given_next_n, 1, 2**31)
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

    return _state(logits, add_bounds, *options)


def _state_prefill(inputs: Sequence[Operand], *options: object) -> Problem:
    logits, starts, ends = inputs
    for bounds in (starts, ends):
        arguments.integer_array(bounds, (_row_count(logits),))

    def add_bounds(builder: PlanBuilder, task: RowSelect) -> RowSelect:
        return task._replace(starts=checks.read_bounds(builder, starts), ends=checks.read_bounds(builder, ends))

    return _state(logits, add_bounds, *options)


def _row_count(logits: Operand) -> int:
    if logits.ndim != 2 or logits.shape[1] > 2**31:
        raise ValueError(f"logits has shape {logits.shape}; it must be [rows, columns], with at most 2^31 columns")
    return logits.shape[0]


def _state(
    logits: Operand,
    add_bounds: Callable[[PlanBuilder, RowSelect], RowSelect],
    given_k: object,
    given_sorted: object,
    given_method: object,
) -> Problem:
    rows, columns = logits.shape
    if logits.dtype.kind == "complex":
        raise TypeError(f"logits has dtype {logits.dtype.name}; scores must be real")
    order, arrangement = checks.order_of(logits, "largest", "last"), checks.arrangement_of(given_sorted)
    k, method = arguments.integer("k", given_k, 0), arguments.one_of("method", given_method, METHODS)

    def plan(builder: PlanBuilder, outputs: Sequence[Operand]) -> Plan:
        keys, indices = builder.read_rows(logits, 1, preserve=True), builder.write_indices(outputs[0], 1)
        task = RowSelect(logits.dtype, order, keys, rows, columns, k, arrangement, indices)
        return plan_select(builder, add_bounds(builder, task), method)

    return Problem((Result((rows, k), dtypes.INT32),), plan, frozenset({"previous"}))
