"""Reads a DLPack capsule, which stays unconsumed, so that its producer frees it."""

import ctypes
import math
from typing import Any


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_uint64),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("dtype", ctypes.c_uint32),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


_contents_of = ctypes.PYFUNCTYPE(ctypes.POINTER(_Tensor), ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def address_and_strides(capsule: Any) -> tuple[int, tuple[int, ...]]:
    """Strides are in items."""
    tensor = _contents_of(capsule, b"dltensor").contents
    shape = tensor.shape[: tensor.ndim] if tensor.ndim else []
    strides = (
        tensor.strides[: tensor.ndim]
        if tensor.strides
        else [math.prod(shape[1 + axis :]) for axis in range(len(shape))]
    )
    return tensor.data + tensor.byte_offset, tuple(strides)
