"""How a call's arrays lie in memory, and how kernels see them as rows."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from dpsort.dtypes import DType
from dpsort.plans.arguments import NULL, Pointer, i64, u64, unused
from dpsort.plans.plan import Address

WIDEST_ACCESS = 16


class Rows(NamedTuple):
    """Mirrors Rows in sycl/core/rows.hpp."""

    base: Pointer = NULL
    inner_stride: int = 0
    outer_stride: int = 0
    inner_count: int = 0

    @property
    def arguments(self) -> dict[str, Any]:
        strides = {"inner_stride": i64(self.inner_stride), "outer_stride": i64(self.outer_stride)}
        return {"base": self.base, **strides, "inner_count": u64(self.inner_count)}


class ItemMover(NamedTuple):
    """Mirrors ItemMover in sycl/core/items.hpp."""

    size: int = 0
    unit: int = 0


class IndexRows(NamedTuple):
    """Mirrors IndexRows in sycl/core/rows.hpp."""

    rows: Rows = Rows()
    wide: bool = False


class IntegerRows(NamedTuple):
    """Mirrors IntegerRows in sycl/core/rows.hpp."""

    rows: Rows = Rows()
    size: int = 0
    is_signed: bool = False
    shared_by: int = 1


def simplified(fields: Any) -> Any:
    """Leaves the second stride out of all `Rows` among these that need none, and so its division out of the kernel."""
    if isinstance(fields, Rows):
        return fields if fields.inner_count else fields.arguments | unused("outer_stride", "inner_count")
    if isinstance(fields, IndexRows | IntegerRows):
        fields = fields._asdict()
    return {name: simplified(each) for name, each in fields.items()} if isinstance(fields, dict) else fields


@dataclass(frozen=True)
class Operand:
    """One array of a call, or a part of its scratch. Strides are in bytes."""

    name: str
    address: Address
    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    misalignment: int = 0
    """The first item's address modulo 16."""
    has_float64: bool = True
    """Whether its device has, which may decide a result's type."""

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def access_unit(self) -> int:
        """The widest access, in bytes, by which every item can be moved."""
        unit = math.gcd(WIDEST_ACCESS, self.dtype.size, self.misalignment)
        return math.gcd(unit, *(step % unit for step, size in zip(self.strides, self.shape, strict=True) if size > 1))

    def length(self, axis: int | None) -> int:
        return self.size if axis is None else self.shape[axis]

    def row_count(self, axis: int | None) -> int:
        return 1 if axis is None else math.prod(self.shape[:axis] + self.shape[axis + 1 :])

    def has_unit_stride(self, axis: int | None) -> bool:
        along = self._merged(range(self.ndim) if axis is None else [axis])
        return [stride for _, stride in along] in ([], [self.dtype.size])

    def as_rows(self, axis: int | None) -> Rows | None:
        """The array as rows along `axis`, or None if kernels can't reach it in place."""
        across = self._merged(other for other in range(self.ndim) if axis is not None and other != axis)
        aligned = self.access_unit == row_item_mover(self.dtype).unit
        if not aligned or not self.has_unit_stride(axis) or len(across) > 2:
            return None
        if len(across) == 2:
            (_, outer_stride), (inner_count, inner_stride) = across
            return Rows(self.address, inner_stride, outer_stride, inner_count)
        return Rows(self.address, across[0][1] if across else 0)

    def as_column(self) -> "Operand":
        """Each item as a row of its own, along a new last axis."""
        return replace(self, shape=(*self.shape, 1), strides=(*self.strides, self.dtype.size))

    def with_axes_last(self, axes: Sequence[int]) -> "Operand":
        order = [*(axis for axis in range(self.ndim) if axis not in axes), *axes]
        return replace(self, shape=tuple(self.shape[i] for i in order), strides=tuple(self.strides[i] for i in order))

    def joined_from(self, first: int) -> "Operand | None":
        """With the axes from `first` on as one, if one stride reaches their items."""
        along = self._merged(range(first, self.ndim)) if self.size else []
        if len(along) > 1:
            return None
        shape, stride = (*self.shape[:first], math.prod(self.shape[first:])), along[0][1] if along else self.dtype.size
        return replace(self, shape=shape, strides=(*self.strides[:first], stride))

    def packed(self, address: Address, innermost: int | None = None) -> "Operand":
        """An array like this one, with no gaps, at an aligned address."""
        return replace(self, address=address, strides=dense_strides(self.shape, self.dtype, innermost), misalignment=0)

    def _merged(self, axes: Iterable[int]) -> list[tuple[int, int]]:
        dimensions = merge_dimensions([(self.shape[axis], self.strides[axis]) for axis in axes])
        return [(size, stride) for size, stride in dimensions]


def merge_dimensions(dimensions: Sequence[tuple[int, ...]]) -> list[tuple[int, ...]]:
    """Merges (size, stride, ...) entries, outermost first, wherever all their strides allow."""
    merged: list[tuple[int, ...]] = []
    for size, *strides in dimensions:
        if size == 1:
            continue
        if merged and merged[-1][1:] == tuple(size * stride for stride in strides):
            size *= merged.pop()[0]
        merged.append((size, *strides))
    return merged


def memory_order(ndim: int, innermost: int | None) -> tuple[int, ...]:
    """The axes from outermost to innermost: C order, but for `innermost`."""
    return tuple(sorted(range(ndim), key=lambda axis: axis == innermost))


def dense_strides(shape: tuple[int, ...], dtype: DType, innermost: int | None = None) -> tuple[int, ...]:
    strides, step = [0] * len(shape), dtype.size
    for axis in reversed(memory_order(len(shape), innermost)):
        strides[axis] = step
        step *= shape[axis]
    return tuple(strides)


def row_item_mover(dtype: DType) -> ItemMover:
    """Moves items between rows, which are aligned by `Operand.as_rows`."""
    return ItemMover(dtype.size, math.gcd(WIDEST_ACCESS, dtype.size))
