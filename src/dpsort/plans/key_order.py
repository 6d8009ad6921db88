"""Arguments for the key orders of sycl/core/key_order.hpp."""

from typing import Any, NamedTuple

from dpsort.dtypes import KEY_TYPES, DType
from dpsort.plans.arguments import unsigned
from dpsort.plans.c_types import CType, radix_key_of
from dpsort.plans.plan import bits_type

_INFINITY = {"float16": 0x7C00, "bfloat16": 0x7F80, "float32": 0x7F80_0000, "float64": 0x7FF0 << 48}


class KeyOrder(NamedTuple):
    type_name: str
    arguments: dict[str, Any]
    key_size: int
    first_bit: int
    bit_count: int
    """Radix keys differ only in `bit_count` bits from `first_bit` up."""
    worst_number: int = 0
    """The bits of the last key in the order, NaN aside. For complex128, those of each part."""
    worst_key: int = 0

    @property
    def radix_key(self) -> CType:
        return radix_key_of(self.type_name)

    @property
    def takes_two_words(self) -> bool:
        return self.key_size > 8

    @property
    def whole_type_name(self) -> str:
        """For the kernels that compare complex128 keys whole: see sycl/core/any_key.hpp."""
        return "Complex128Order" if self.takes_two_words else self.type_name


def key_order(
    dtype: DType, *, descending: bool, nan_largest: bool = False, bits: tuple[int, int] | None = None
) -> KeyOrder:
    def words(**fields: int) -> dict[str, Any]:
        return {name: unsigned(max(dtype.size, 4), value) for name, value in fields.items()}

    width = 8 * dtype.size
    if dtype.kind == "bool":
        return KeyOrder("BoolOrder", {"flip": int(descending)}, 1, 0, 1, int(not descending), int(not descending))
    if dtype.kind == "complex":
        part = key_order(KEY_TYPES[f"float{width // 2}"], descending=descending, nan_largest=nan_largest)
        name, both = ("Complex64Order", 1 << 32 | 1) if width == 64 else ("ComplexOrder<u64>", 1)
        return KeyOrder(
            name, {"parts": part.arguments}, dtype.size, 0, width, both * part.worst_number, both * part.worst_key
        )
    ones = (1 << width) - 1
    flip = (0 if dtype.kind == "unsigned" or bits else 1 << (width - 1)) ^ (ones if descending else 0)
    if dtype.kind == "time":
        shift = int(nan_largest or not descending)
        latest, earliest = ones >> 1, (1 << 63) + 1
        arguments = words(flip=flip, shift=shift)
        return KeyOrder("TimeOrder", arguments, 8, 0, width, earliest if descending else latest, (ones ^ flip) + shift)
    if dtype.kind == "float":
        nan_key = 0 if nan_largest and descending else ones
        arguments = words(flip=flip, infinity=_INFINITY[dtype.name], nan_key=nan_key)
        worst_number = _INFINITY[dtype.name] | descending << (width - 1)
        worst_key = ones if nan_key else worst_number
        return KeyOrder(
            f"FloatOrder<{bits_type(dtype.size)}>", arguments, dtype.size, 0, width, worst_number, worst_key
        )
    begin, end = bits or (0, width)
    arguments = words(flip=flip, mask=(1 << end) - (1 << begin))
    first_bit = begin if end > begin else 0
    name, worst = f"IntegerOrder<{bits_type(dtype.size)}>", ones ^ flip
    return KeyOrder(name, arguments, dtype.size, first_bit, end - begin, worst, worst)
