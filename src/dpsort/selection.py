"""Top-k and k-th value."""

from collections.abc import Sequence
from typing import Any, Literal

from dpsort import arguments
from dpsort import selection_arguments as checks
from dpsort.calls import Request
from dpsort.dispatch import differentiable_operation
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.layout import Operand
from dpsort.plans.plan import Plan
from dpsort.plans.problem import Problem, Result, result_along
from dpsort.plans.select import plan_select
from dpsort.plans.select.dispatch import METHODS
from dpsort.plans.select.task import Arrangement, RowSelect
from dpsort.results import ValuesAndIndices

_PAIR = "a pair (values, indices)"


@differentiable_operation
def top_k(
    x: Any,
    k: int,
    /,
    *,
    axis: int | None = -1,
    mode: str = "largest",
    sorted: bool | Literal["index"] = True,
    nan: str = "last",
    lengths: Any = None,
    hint: Any = None,
    index_dtype: Any = "int64",
    out: tuple[Any, Any] | None = None,
    workspace: Any = None,
    method: str = "auto",
) -> Request[ValuesAndIndices]:
    """Returns the first `k` values and indices of the stable sort along `axis`, so ties go to the lower index.

    Args:
        x: A dpnp, CuPy, PyTorch, JAX or NumPy array of bools, integers, floats or complex numbers.
        k: From 0 to the length of the axis.
        axis: The axis to select along. None flattens `x`.
        mode: "largest" or "smallest".
        sorted: True gives the best first, "index" gives ascending indices, False any order, which may vary.
        nan: "last" picks NaNs only when the numbers run out; "largest" treats NaN as greater than +inf.
        lengths: An integer for each row; only that many keys compete. A row with fewer than `k` is padded with index
            -1 and the mode's worst value.
        hint: Indices of likely winners, shaped like the result but for their number. They never change the result.
        index_dtype: int32 or int64.
        out: A pair of arrays that take the values and the indices.
        workspace: A byte array of at least `explain(...).scratch_bytes`, used in place of allocated scratch.
        method: "auto", or the name of a path, which raises if it can't serve the call.

    >>> import dpsort, numpy as np
    >>> dpsort.top_k(np.array([1, 7, 3, 7, 3]), 3)
    ValuesAndIndices(values=array([7, 7, 3]), indices=array([1, 3, 2]))
    """
    names: tuple[str, ...] = ("x",)
    inputs: tuple[Any, ...] = (x,)
    if lengths is not None:
        names, inputs = ("x", "lengths"), (x, lengths)
    if hint is not None:
        names, inputs = (*names, "hint"), (*inputs, hint)
    outputs = None if out is None else arguments.sequence("out", out, 2, _PAIR)
    options = (k, axis, mode, sorted, nan, index_dtype, method)
    return Request(_state_top_k, options, names, inputs, outputs, workspace, ValuesAndIndices)


@differentiable_operation
def kth_value(
    x: Any,
    k: int,
    /,
    *,
    axis: int | None = -1,
    mode: str = "smallest",
    nan: str = "last",
    index_dtype: Any = "int64",
    out: tuple[Any, Any] | None = None,
    workspace: Any = None,
    method: str = "auto",
) -> Request[ValuesAndIndices]:
    """Returns the value and index at place `k`, from 0, of the stable sort. The axis is dropped.

    The other arguments are those of `top_k`.

    >>> import dpsort, numpy as np
    >>> dpsort.kth_value(np.array([[5, 1, 3], [2, 2, 2]]), 1)
    ValuesAndIndices(values=array([3, 2]), indices=array([2, 1]))
    """
    outputs = None if out is None else arguments.sequence("out", out, 2, _PAIR)
    options = (k, axis, mode, nan, index_dtype, method)
    return Request(_state_kth_value, options, ("x",), (x,), outputs, workspace, ValuesAndIndices)


def _state_top_k(
    inputs: Sequence[Operand],
    given_k: object,
    given_axis: object,
    mode: object,
    given_sorted: object,
    nan: object,
    index_dtype: object,
    given_method: object,
) -> Problem:
    x = inputs[0]
    lengths, hint = ({each.name: each for each in inputs}.get(name) for name in ("lengths", "hint"))
    order, arrangement = checks.order_of(x, mode, nan), checks.arrangement_of(given_sorted)
    method = arguments.one_of("method", given_method, METHODS)
    axis = arguments.axis_of(x, given_axis)
    rows, columns = x.row_count(axis), x.length(axis)
    k = arguments.integer("k", given_k, 0, columns)
    if lengths is not None:
        arguments.integer_array(lengths, _without_axis(x, axis), (rows,))
    if hint is not None:
        arguments.integer_array(hint, (None,) if axis is None else (*x.shape[:axis], None, *x.shape[axis + 1 :]))

    def plan(builder: PlanBuilder, outputs: Sequence[Operand]) -> Plan:
        task = RowSelect(
            x.dtype,
            order,
            builder.read_rows(x, axis, preserve=True),
            rows,
            columns,
            k,
            arrangement,
            values=builder.write_rows(outputs[0], axis),
            indices=builder.write_indices(outputs[1], axis),
            padding=order.worst_number,
            ends=checks.read_bounds(builder, lengths),
            hints=checks.read_hints(builder, hint, axis),
            hint_count=checks.hint_count(hint, axis),
        )
        return plan_select(builder, task, method)

    types = (x.dtype, arguments.index_type(index_dtype, columns))
    return Problem(tuple(result_along(x, axis, k, dtype) for dtype in types), plan, frozenset({"hint"}))


def _state_kth_value(
    inputs: Sequence[Operand],
    given_k: object,
    given_axis: object,
    mode: object,
    nan: object,
    index_dtype: object,
    given_method: object,
) -> Problem:
    (x,) = inputs
    order, method = checks.order_of(x, mode, nan), arguments.one_of("method", given_method, METHODS)
    axis = arguments.axis_of(x, given_axis)
    columns = x.length(axis)
    if columns == 0:
        raise ValueError(f"x has shape {x.shape}; kth_value needs at least one key along the axis")
    k = arguments.integer("k", given_k, 0, columns - 1)

    def plan(builder: PlanBuilder, outputs: Sequence[Operand]) -> Plan:
        values, indices = map(checks.as_column, outputs)
        task = RowSelect(
            x.dtype,
            order,
            builder.read_rows(x, axis, preserve=True),
            x.row_count(axis),
            columns,
            k + 1,
            Arrangement.LAST_ONLY,
            values=builder.write_rows(values, values.ndim - 1),
            indices=builder.write_indices(indices, indices.ndim - 1),
        )
        return plan_select(builder, task, method)

    types = (x.dtype, arguments.index_type(index_dtype, columns))
    return Problem(tuple(Result(_without_axis(x, axis), dtype) for dtype in types), plan)


def _without_axis(x: Operand, axis: int | None) -> tuple[int, ...]:
    return () if axis is None else x.shape[:axis] + x.shape[axis + 1 :]
