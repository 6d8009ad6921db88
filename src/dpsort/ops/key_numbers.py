"""A Python number as a key of some dtype. A number that the dtype would round is refused."""

import math
import struct
import sys
from typing import Any

import numpy as np

from dpsort.dtypes import KEY_TYPES, DType
from dpsort.plans.variables import float32_bits, float64_bits, settled

_FLOAT32 = np.finfo(np.float32)
_SMALLEST_NORMAL, _LARGEST = float(_FLOAT32.smallest_normal), float(_FLOAT32.max)
_SPLITTER = 2.0 ** (53 - 24) + 1


def key_bits(name: str, number: Any, dtype: DType) -> Any:
    """The key's bits as an int64, or for a complex key those of its real part."""
    if dtype.kind == "time":
        raise TypeError(f"{name} must be an array of dtype {dtype.name}, got {number!r}")
    part = KEY_TYPES[f"float{4 * dtype.size}"] if dtype.kind == "complex" else dtype
    bits = _float_bits(number, part) if part.kind == "float" else _integer_bits(number, part)
    if bits is None:
        raise ValueError(f"{name} is {number!r}, which {dtype.name} can't hold exactly; round it to that type first")
    return bits - 2**64 if type(bits) is int and bits >= 2**63 else bits


def _integer_bits(number: Any, dtype: DType) -> Any:
    count = 2 if dtype.kind == "bool" else 1 << 8 * dtype.size
    lowest = -count // 2 if dtype.kind == "signed" else 0
    return math.floor(number) if lowest <= number < lowest + count and math.floor(number) == number else None


def _float_bits(number: Any, dtype: DType) -> Any:
    if isinstance(number, int) and (abs(number) > sys.float_info.max or number * 1.0 != number):
        return None
    number = number + 0.0 if number == number else math.nan  # One zero and one NaN, as in the keys' order.
    if dtype.size == 8:
        return float64_bits(number)
    if dtype.size == 4 and _SMALLEST_NORMAL <= abs(number) <= _LARGEST:
        # Veltkamp's split rounds to 24 bits with plain arithmetic, so that a new number needs no new plan.
        scaled = number * _SPLITTER
        return float32_bits(number) if scaled - (scaled - number) == number else None
    return _packed(settled(number), dtype)


def _packed(number: float, dtype: DType) -> int | None:
    code, dropped = {"float16": ("<e", 0), "bfloat16": ("<f", 16), "float32": ("<f", 0)}[dtype.name]
    try:
        packed = struct.pack(code, number)
    except OverflowError:
        return None
    bits, rest = divmod(int.from_bytes(packed, "little"), 1 << dropped)
    return bits if not rest and (math.isnan(number) or struct.unpack(code, packed)[0] == number) else None
