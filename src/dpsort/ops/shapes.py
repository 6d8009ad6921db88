"""Results that several operations share. Sizes may be symbolic here, and options unchecked."""

from typing import Any

from dpsort.dtypes import FLOAT32, FLOAT64, DType
from dpsort.engine.definition import Result
from dpsort.ops import arguments
from dpsort.plans.layout import Operand


def along(model: Operand, given_axis: object, dtype: DType, length: Any = None) -> Result:
    """Like `model`, but with `length` items along the axis if that is given."""
    axis = arguments.axis_of(model, given_axis)
    length = model.length(axis) if length is None else length
    if axis is None:
        return Result(() if model.ndim == 0 and length == 1 else (length,), dtype)
    return Result((*model.shape[:axis], length, *model.shape[axis + 1 :]), dtype, (model, axis))


def without_axis(model: Operand, given_axis: object) -> tuple[int, ...]:
    axis = arguments.axis_of(model, given_axis)
    return () if axis is None else model.shape[:axis] + model.shape[axis + 1 :]


def widest_float(model: Operand) -> DType:
    return FLOAT64 if model.has_float64 else FLOAT32


def values_along(x: Operand, axis: object, **_: Any) -> Any:
    return along(x, axis, x.dtype)


def indices_along(x: Operand, axis: object, index_dtype: object, **_: Any) -> Any:
    return along(x, axis, arguments.index_type(index_dtype))
