"""Top-k and k-th value."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

from dpsort.engine.definition import Array, Count, OptionalCount, Planner, Result
from dpsort.ops import arguments, batching
from dpsort.ops import selection_arguments as checks
from dpsort.ops.gradients import Reordering
from dpsort.ops.operation import operation
from dpsort.ops.options import Mode, NanOrder
from dpsort.ops.shapes import along, without_axis
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.layout import IndexRows, Operand
from dpsort.plans.offsets import raise_offsets
from dpsort.plans.plan import Choice
from dpsort.plans.select import plan_select
from dpsort.plans.select.dispatch import METHODS, SelectMethod
from dpsort.plans.select.gaps import one_of_each_row, read_with_gaps, write_with_gaps
from dpsort.plans.select.task import Gaps, RowSelect
from dpsort.plans.statistics.kth_or_nan import plan_kth_or_nan
from dpsort.results import ValuesAndIndices


def _winners(x: Operand, k: Any, axis: object, segments: Any, index_dtype: object, **_: Any) -> ValuesAndIndices:
    if segments is not None:
        shape = (segments.size - 1, k)
        return ValuesAndIndices(Result(shape, x.dtype), Result(shape, arguments.index_type(index_dtype)))
    return ValuesAndIndices(along(x, axis, x.dtype, k), along(x, axis, arguments.index_type(index_dtype), k))


def _without_the_axis(x: Operand, axis: object, index_dtype: object, **_: Any) -> ValuesAndIndices:
    shape = without_axis(x, axis)
    return ValuesAndIndices(Result(shape, x.dtype), Result(shape, arguments.index_type(index_dtype)))


@operation(
    _winners,
    batching=batching.ROWS,
    gradient=Reordering(("x",), padded_by=("lengths", "segments")),
    may_overlap_out=("hint",),
)
def top_k(
    x: Array,
    /,
    k: Count,
    *,
    axis: int | None = -1,
    mode: Mode = "largest",
    sorted: bool | Literal["index"] = True,
    nan: NanOrder = "last",
    lengths: Array = None,
    segments: Array = None,
    hint: Array = None,
    index_dtype: Any = "int64",
    out: tuple[Any, Any] | None = None,
    workspace: Any = None,
    method: SelectMethod = "auto",
) -> Planner:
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
    order, arrangement = checks.order_of(x, mode, nan), checks.arrangement_of(sorted)
    method = arguments.one_of("method", method, METHODS)
    axis = arguments.axis_of(x, axis)
    rows, columns = x.row_count(axis), x.length(axis)
    k = arguments.integer("k", k, 0, columns if lengths is None and segments is None else None)
    arguments.index_type(index_dtype, columns)
    if segments is not None:
        _check_segments(x, segments, lengths, hint)
    if lengths is not None:
        arguments.integer_array(lengths, without_axis(x, axis), (rows,))
    if hint is not None:
        arguments.integer_array(hint, (None,) if axis is None else (*x.shape[:axis], None, *x.shape[axis + 1 :]))

    def plan(builder: PlanBuilder, outputs: Sequence[Operand]) -> Choice:
        keys, key_gap = (builder.read_rows(x, axis, preserve=True), 0) if segments else read_with_gaps(builder, x, axis)
        values, value_gap = write_with_gaps(builder, outputs[0], 1 if segments else axis)
        indices, index_gap = write_with_gaps(builder, outputs[1], 1 if segments else axis)
        task = RowSelect(
            x.dtype,
            order,
            keys,
            rows,
            columns,
            k,
            arrangement,
            values=values,
            indices=IndexRows(indices, wide=outputs[1].dtype.size == 8),
            padding=order.worst_number,
            ends=checks.read_bounds(builder, lengths),
            gaps=Gaps(key_gap, value_gap, index_gap),
        )
        task = checks.with_hints(builder, task, hint, axis, method)
        return plan_select(builder, _in_segments(builder, task, segments) if segments else task, method)

    return plan


@operation(_without_the_axis, batching=batching.ROWS, gradient=Reordering(("x",)))
def kth_value(
    x: Array,
    /,
    k: Count,
    *,
    axis: int | None = -1,
    mode: Mode = "smallest",
    nan: NanOrder = "last",
    index_dtype: Any = "int64",
    out: tuple[Any, Any] | None = None,
    workspace: Any = None,
    method: SelectMethod = "auto",
) -> Planner:
    """Returns the value and index at place `k`, from 0, of the stable sort. The axis is dropped.

    `k` runs from 0 to n - 1, where `torch.kthvalue` counts from 1. The other arguments are those of `top_k`.

    >>> import dpsort, numpy as np
    >>> dpsort.kth_value(np.array([[5, 1, 3], [2, 2, 2]]), 1)
    ValuesAndIndices(values=array([3, 2]), indices=array([2, 1]))
    """
    order, method = checks.order_of(x, mode, nan), arguments.one_of("method", method, METHODS)
    axis = arguments.axis_of(x, axis)
    columns = x.length(axis)
    if columns == 0:
        raise ValueError(f"x has shape {x.shape}; kth_value needs at least one key along the axis")
    k = arguments.integer("k", k, 0, columns - 1)
    arguments.index_type(index_dtype, columns)

    def plan(builder: PlanBuilder, outputs: Sequence[Operand]) -> Choice:
        return plan_select(builder, one_of_each_row(builder, x, axis, order, k, outputs), method)

    return plan


@operation(_without_the_axis, batching=None)
def _kth_or_nan(
    x: Array,
    /,
    k: OptionalCount = None,
    *,
    axis: int | None = -1,
    index_dtype: Any = "int64",
    out: tuple[Any, Any] | None = None,
    workspace: Any = None,
) -> Planner:
    """For `patch`: as `kth_value`, but a row with a NaN gives its first. With no `k`, PyTorch's `nanmedian`."""
    arguments.key_type(x)
    axis = arguments.axis_of(x, axis)
    columns = arguments.within("the axis's length", x.length(axis), 1)
    arguments.index_type(index_dtype, columns)
    return partial(plan_kth_or_nan, x, axis, None if k is None else arguments.integer("k", k, 0, columns - 1))


def _check_segments(x: Operand, segments: Operand, lengths: Operand | None, hint: Operand | None) -> None:
    arguments.segments_of(x, segments)
    arguments.has_first_offset(segments)
    if other := lengths or hint:
        raise ValueError(f"segments and {other.name} are both given; top_k takes one or the other")
    if x.dtype.size > 8:
        raise TypeError(f"segments needs keys of up to 64 bits, but x has dtype {x.dtype.name}")


def _in_segments(builder: PlanBuilder, task: RowSelect, segments: Operand) -> RowSelect:
    """Each segment is the whole of x, between two neighbouring offsets."""
    offsets = raise_offsets(builder, segments, task.columns)
    starts, ends = offsets.from_number(0), offsets.from_number(1)
    return task._replace(rows=offsets.segments, starts=starts, ends=ends, has_segments=True)
