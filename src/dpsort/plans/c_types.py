"""Sizes and alignments of the kernels' types, by C's rules."""

from typing import NamedTuple

from dpsort.plans.plan import round_up


class CType(NamedTuple):
    size: int
    alignment: int


BOOL = U8 = CType(1, 1)
U16, U32, U64, BYTES16 = (CType(size, size) for size in (2, 4, 8, 16))
I32 = FLOAT = U32
NOTHING = CType(1, 1)
"""An empty struct takes a byte as a member."""

_SCALARS = {"u8": U8, "u16": U16, "u32": U32, "u64": U64, "Bytes16": BYTES16, "Nothing": NOTHING}
_KEYS_OF_ORDERS = {
    **{
        f"{order}<{bits}>": _SCALARS[bits]
        for order in ("IntegerOrder", "FloatOrder")
        for bits in ("u8", "u16", "u32", "u64")
    },
    "BoolOrder": U8,
    "TimeOrder": U64,
    "Complex64Order": U64,
}


def named(name: str) -> CType:
    """The type of a template parameter from `bits_type`."""
    return _SCALARS[name]


def key_of(order: str) -> CType:
    """`Order::Key` of sycl/core/key_order.hpp."""
    return _KEYS_OF_ORDERS[order]


def radix_key_of(order: str) -> CType:
    return U32 if key_of(order).size <= U32.size else U64


def array(item: CType, count: int) -> CType:
    return CType(item.size * count, item.alignment)


def aligned(alignment: int, member: CType) -> CType:
    """A member with `alignas`. Its size stays as it is."""
    return CType(member.size, max(member.alignment, alignment))


def struct(alignas: int = 1, /, **members: CType) -> CType:
    """The members come in the order of their declarations. A base class is the first."""
    size, alignment = 0, alignas
    for member in members.values():
        size, alignment = round_up(size, member.alignment) + member.size, max(alignment, member.alignment)
    return CType(round_up(size, alignment), alignment)


def union(**members: CType) -> CType:
    alignment = max(member.alignment for member in members.values())
    return CType(round_up(max(member.size for member in members.values()), alignment), alignment)
