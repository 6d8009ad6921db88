"""Quantiles, the median, and their gradient."""

from functools import partial
from typing import Any, get_args

from dpsort import dtypes
from dpsort.dtypes import DType
from dpsort.engine.definition import Array, Axes, NumbersOrArray, Planner, Result
from dpsort.ops import arguments, batching
from dpsort.ops.gradients import Adjoint, Refused
from dpsort.ops.operation import operation
from dpsort.ops.options import NanPolicy
from dpsort.ops.shapes import widest_float
from dpsort.plans.layout import Operand
from dpsort.plans.statistics.quantiles import Quantiles, plan_gradient, plan_quantiles
from dpsort.plans.statistics.requested_ranks import INTERPOLATIONS, Interpolation

_MOST_QUANTILES = 2**31 - 1


def _axes(x: Operand, axis: Any) -> tuple[int, ...]:
    if axis is None:
        return tuple(range(x.ndim))
    given = axis if isinstance(axis, tuple | list) else [axis]
    axes = [arguments.axis_of(x, arguments.integer("axis", each)) for each in given]
    if len(set(axes)) < len(axes):
        raise ValueError(f"axis has a repeated axis: {axis}")
    return tuple(sorted(each for each in axes if each is not None))  # A 0-d array has none to reduce.


def _shape(x: Operand, q: Any, axis: object, keepdims: object, segments: Operand | None) -> tuple[int, ...]:
    axes, leading = (
        _axes(x, axis),
        q.shape if isinstance(q, Operand) else (len(q),) if isinstance(q, tuple | list) else (),
    )
    if segments is not None:
        return (*leading, segments.size - 1)
    return (
        *leading,
        *(1 if each in axes else size for each, size in enumerate(x.shape) if keepdims or each not in axes),
    )


def _result_type(x: Operand, interpolation: object, float_dtype: object) -> DType:
    chosen = arguments.float_type(float_dtype)
    if chosen and x.dtype.kind == "time":
        raise TypeError(f"float_dtype is given, but the quantiles of {x.dtype.name} keep that type")
    if interpolation not in ("linear", "midpoint") or x.dtype.kind == "time":
        return x.dtype
    return chosen or (x.dtype if x.dtype.kind == "float" else widest_float(x))


def _quantiles(
    x: Operand,
    axis: object,
    keepdims: object,
    float_dtype: object,
    segments: Operand | None,
    q: Any = 0.5,
    interpolation: Interpolation = "linear",
    **_: Any,
) -> Any:
    return Result(_shape(x, q, axis, keepdims, segments), _result_type(x, interpolation, float_dtype))


def _like_x(x: Operand, **_: Any) -> Any:
    return Result(x.shape, x.dtype)


@operation(_like_x, batching=None, gradient=Refused(("grad",)))
def quantile_backward(
    grad: Array,
    x: Array,
    /,
    q: NumbersOrArray = 0.5,
    *,
    axis: Axes = None,
    interpolation: Interpolation = "linear",
    nan: NanPolicy = "propagate",
    keepdims: bool = False,
    segments: Array = None,
    out: Any = None,
    workspace: Any = None,
) -> Planner:
    """Returns the gradient of `x`, given that of `quantile`. It goes to the items that the stable sort puts there.

    >>> import dpsort, numpy as np
    >>> dpsort.statistics.quantile_backward(np.array(1.0), np.array([4.0, 1.0, 9.0, 2.0]), 0.5)
    array([0.5, 0. , 0. , 0.5])
    """
    task = _checked(x, q, axis, interpolation, nan, keepdims, segments)
    for array in (x, grad):
        arguments.dtype_among(array, dtypes.FLOAT_FORMATS)
    if grad.shape != (shape := _shape(x, q, axis, keepdims, segments)):
        raise ValueError(f"grad has shape {grad.shape}; it must have that of the quantiles, {shape}")
    return partial(plan_gradient, task, grad)


@operation(_quantiles, batching=batching.REDUCED_AXES, gradient=Adjoint(("x",), quantile_backward))
def quantile(
    x: Array,
    /,
    q: NumbersOrArray,
    *,
    axis: Axes = None,
    interpolation: Interpolation = "linear",
    nan: NanPolicy = "propagate",
    keepdims: bool = False,
    segments: Array = None,
    float_dtype: Any = None,
    out: Any = None,
    workspace: Any = None,
) -> Planner:
    """Returns the quantiles `q` of `x` over `axis`, as NumPy does. The axes of `q` come first. An empty row gives NaN.

    Args:
        x: A dpnp, CuPy, PyTorch, JAX or NumPy array of bools, integers or floats, or NumPy's datetime64 or timedelta64,
            whose NaN is NaT.
        q: A number from 0 to 1, a sequence of them, or an array. On a device, an item out of range gives NaN.
        axis: One axis, a tuple of them, or None for all.
        interpolation: "linear", "lower", "higher", "nearest" or "midpoint", for a quantile between two items.
        nan: "propagate" gives NaN for a row that holds one; "omit" leaves NaNs out.
        keepdims: Keeps the axes, with length 1.
        segments: Offsets `[s0, s1, ..., sm]` into a 1-D `x`, as in `sort`. The result's last axis then runs over the m
            segments. An empty one gives NaN, or 0 if the result is an integer.
        float_dtype: The type of "linear" and "midpoint" results: float32 or float64. By default floats keep their own,
            and integers give float64 where the device has it. The other interpolations give the type of `x`.
        out: The array that takes the result.
        workspace: A byte array of at least `explain(...).scratch_bytes`, used in place of allocated scratch.

    >>> import dpsort, numpy as np
    >>> dpsort.quantile(np.array([40, 10, 20, 30]), [0.25, 0.5, 0.75])
    array([17.5, 25. , 32.5])
    """
    task = _checked(x, q, axis, interpolation, nan, keepdims, segments)
    has_nan = _result_type(x, interpolation, float_dtype).kind in ("float", "time")
    if not (has_nan or segments or all(x.shape[each] for each in task.axes)):
        raise ValueError(f"x has shape {x.shape}; an empty row's quantile is NaN, which {x.dtype.name} can't hold")
    return partial(plan_quantiles, task)


@operation(_quantiles, batching=batching.REDUCED_AXES, gradient=Adjoint(("x",), quantile_backward))
def median(
    x: Array,
    /,
    *,
    axis: Axes = None,
    nan: NanPolicy = "propagate",
    keepdims: bool = False,
    segments: Array = None,
    float_dtype: Any = None,
    out: Any = None,
    workspace: Any = None,
) -> Planner:
    """Returns `quantile(x, 0.5)`: the middle item, or the mean of the middle two.

    The arguments are those of `quantile`. As in NumPy, a mean of two timedelta64 is rounded towards zero.

    >>> import dpsort, numpy as np
    >>> dpsort.median(np.array([6, 4, 2, np.nan]), nan="omit")
    array(4.)
    """
    _result_type(x, "linear", float_dtype)
    task = _checked(x, 0.5, axis, "linear", nan, keepdims, segments)
    return partial(plan_quantiles, task._replace(takes_mean=x.dtype.name.startswith("timedelta")))


def _checked(
    x: Operand, q: Any, axis: object, interpolation: object, nan: object, keepdims: object, segments: Operand | None
) -> Quantiles:
    if x.dtype.kind != "time":
        arguments.dtype_among(x, [*dtypes.REAL_TYPES, "datetime64", "timedelta64"])
    arguments.flag("keepdims", keepdims)
    if segments is not None:
        arguments.segments_of(x, segments)
        arguments.has_first_offset(segments)
        if keepdims or not _axes(x, axis):
            raise ValueError("segments takes the place of the one axis of x, so it goes with no keepdims or empty axis")
    if isinstance(q, Operand):
        arguments.dtype_among(q, dtypes.FLOAT_FORMATS)
        arguments.integer("the size of q", q.size, 0, _MOST_QUANTILES)
    else:
        q = [arguments.fraction("q", each) for each in (q if isinstance(q, tuple | list) else [q])]
    omits_nan = arguments.one_of("nan", nan, get_args(NanPolicy)) == "omit"
    return Quantiles(
        x, _axes(x, axis), q, arguments.one_of("interpolation", interpolation, INTERPOLATIONS), omits_nan, segments
    )
