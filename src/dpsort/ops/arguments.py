"""Checks of the public functions' arguments. Each error names the argument, what came and what is accepted."""

from collections.abc import Collection
from typing import Any, TypeVar, cast, get_args

import numpy as np

from dpsort import dtypes
from dpsort.dtypes import DType
from dpsort.ops.options import NanOrder
from dpsort.plans.layout import Operand
from dpsort.plans.variables import Variable, is_integer, is_real

_Text = TypeVar("_Text", bound=str)
MOST_SEGMENTS = 2**31
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def integer(name: str, value: Any, low: int | None = None, high: int | None = None) -> int:
    if not is_integer(value):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    return within(name, value if isinstance(value, Variable) else int(value), low, high)  # type: ignore[no-any-return]


def within(name: str, number: Any, low: int | None = None, high: int | None = None) -> Any:
    if (low is not None and not number >= low) or (high is not None and number > high):
        accepted = f"at least {low}" if high is None else f"from {low} to {high}"
        raise ValueError(f"{name} must be {accepted}, got {number}")
    return number


def fraction(name: str, value: Any) -> float:
    if not is_real(value):
        raise TypeError(f"{name} must be a real number, a flat sequence of them or an array, got {value!r}")
    within(name, value, 0, 1)
    return value if isinstance(value, Variable) else float(value)  # type: ignore[return-value]


def setting(name: str, value: Any, highest: int | None = None) -> Any:
    """Of sampling."""
    number = finite_number(name, value)
    within(name, value, 0, highest)
    return number


def finite_number(name: str, value: Any) -> Any:
    if not is_real(value):
        raise TypeError(f"{name} must be a real number, got {value!r}")
    if not value <= _LARGEST_FLOAT32 or value < -_LARGEST_FLOAT32:
        raise ValueError(f"{name} must be finite in float32, got {value!r}")
    return value * 1.0 if isinstance(value, Variable) else float(value)


def one_of(name: str, value: object, accepted: Collection[_Text]) -> _Text:
    if isinstance(value, str) and value in accepted:
        return cast(_Text, value)
    error = ValueError if isinstance(value, str) else TypeError
    raise error(f"{name} must be one of {', '.join(map(repr, accepted))}, got {value!r}")


def axis_of(array: Operand, value: object) -> int | None:
    """The axis counted from 0, or None for all axes at once. A 0-d array acts as one of length 1."""
    if value is None:
        return None
    axis, dimensions = integer("axis", value), max(array.ndim, 1)
    if not -dimensions <= axis < dimensions:
        raise np.exceptions.AxisError(axis, array.ndim)
    return axis % dimensions if array.ndim else None


def dtype_among(array: Operand, accepted: Collection[str]) -> None:
    if array.dtype.name not in accepted:
        raise TypeError(f"{array.name} has dtype {array.dtype.name}; it must be {' or '.join(accepted)}")


def key_type(array: Operand) -> DType:
    if array.dtype.kind == "other":
        accepted = ", ".join([*dtypes.KEY_TYPES, "datetime64", "timedelta64"])
        raise TypeError(f"{array.name} has dtype {array.dtype.name}; keys must be one of {accepted}")
    return array.dtype


def index_type(value: object, length: int = 0) -> DType:
    dtype = dtypes.parse(value)
    if dtype is None or dtype not in (dtypes.INT32, dtypes.INT64):
        raise TypeError(f"index_dtype must be int32 or int64, got {value!r}")
    if dtype == dtypes.INT32 and length > 2**31:
        raise ValueError(f"index_dtype int32 can't index a length of {length}; use int64")
    return dtype


def float_type(value: object) -> DType | None:
    dtype = dtypes.parse(value)
    if value is not None and dtype not in (dtypes.FLOAT32, dtypes.FLOAT64):
        raise TypeError(f"float_dtype must be float32, float64 or None, got {value!r}")
    return dtype


def nan_is_largest(value: object) -> bool:
    order: NanOrder = one_of("nan", value, get_args(NanOrder))
    return order == "largest"


def same_shape(array: Operand, model: Operand) -> None:
    if array.shape != model.shape:
        raise ValueError(f"{array.name} has shape {array.shape}; it must have the shape of {model.name}, {model.shape}")


def integer_array(array: Operand, *shapes: tuple[int | None, ...]) -> None:
    """None in a shape stands for any size."""
    if array.dtype.kind not in ("signed", "unsigned"):
        raise TypeError(f"{array.name} has dtype {array.dtype.name}; it must have an integer dtype")
    for shape in shapes:
        if len(shape) == array.ndim and all(size in (None, got) for size, got in zip(shape, array.shape, strict=True)):
            return
    accepted = " or ".join(dict.fromkeys(str(shape).replace("None", "any") for shape in shapes))
    raise ValueError(f"{array.name} has shape {array.shape}; it must have shape {accepted}")


def sequence(name: str, value: object, length: int, meaning: str) -> tuple[object, ...]:
    if not isinstance(value, tuple | list):
        raise TypeError(f"{name} must be {meaning}, got {type(value).__name__}")
    if len(value) != length:
        raise ValueError(f"{name} must be {meaning}, got {len(value)} items")
    return tuple(value)


def segments_of(keys: Operand, offsets: Operand) -> None:
    if keys.ndim != 1:
        raise ValueError(f"segments needs 1-D keys, but {keys.name} has shape {keys.shape}")
    integer_array(offsets, (None,))
    if offsets.size > MOST_SEGMENTS:
        raise ValueError(f"segments has {offsets.size} offsets; up to {MOST_SEGMENTS} are accepted")


def has_first_offset(offsets: Operand) -> None:
    """For a call that has a result for each segment."""
    if offsets.size == 0:
        raise ValueError("segments is empty; it must hold at least the first offset")
