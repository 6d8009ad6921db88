"""Element types, described the same way for every array library."""

import sys
from typing import Any, Literal, NamedTuple

import numpy as np

Kind = Literal["bool", "signed", "unsigned", "float", "complex", "time", "other"]


class DType(NamedTuple):
    name: str
    size: int
    kind: Kind


REAL_TYPES = {
    dtype.name: dtype
    for dtype in (
        DType("bool", 1, "bool"),
        *(DType(f"int{8 * size}", size, "signed") for size in (1, 2, 4, 8)),
        *(DType(f"uint{8 * size}", size, "unsigned") for size in (1, 2, 4, 8)),
        DType("bfloat16", 2, "float"),
        *(DType(f"float{8 * size}", size, "float") for size in (2, 4, 8)),
    )
}
KEY_TYPES = REAL_TYPES | {f"complex{8 * size}": DType(f"complex{8 * size}", size, "complex") for size in (8, 16)}
FLOAT_FORMATS = ("float32", "float16", "bfloat16", "float64")
"""In the order of FloatFormat in sycl/core/float_formats.hpp."""
BOOL = KEY_TYPES["bool"]
FLOAT32 = KEY_TYPES["float32"]
FLOAT64 = KEY_TYPES["float64"]
INT32 = KEY_TYPES["int32"]
INT64 = KEY_TYPES["int64"]


def describe(native: Any) -> DType:
    """Describes a NumPy dtype, which CuPy, dpnp and JAX use too, or a PyTorch dtype."""
    if isinstance(native, DType):
        return native
    name = str(native.newbyteorder("=")) if isinstance(native, np.dtype) else str(native).removeprefix("torch.")
    is_time = isinstance(native, np.dtype) and native.kind in "mM"
    return KEY_TYPES.get(name) or DType(name, native.itemsize, "time" if is_time else "other")


def parse(spelling: object) -> DType | None:
    """The type that a string, a scalar type or a library's dtype names, if any."""
    if isinstance(spelling, str) and spelling in KEY_TYPES:  # NumPy may not know bfloat16.
        return KEY_TYPES[spelling]
    if isinstance(spelling, (DType, getattr(sys.modules.get("torch"), "dtype", DType))):
        return describe(spelling)
    try:
        return None if spelling is None else describe(np.dtype(spelling))  # type: ignore[call-overload]
    except (TypeError, ValueError):
        return None


def name_of(spelling: object) -> str:
    """For what names no type, a text that names none either."""
    dtype = parse(spelling)
    return dtype.name if dtype else repr(spelling)
