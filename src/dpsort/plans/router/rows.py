"""A call's arrays as the router's kernels see them: one row for each token."""

from typing import Any, NamedTuple

from dpsort import dtypes
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.facts import LANES
from dpsort.plans.layout import IndexRows, Operand, Rows
from dpsort.plans.plan import Address

FLOAT_FORMATS = dtypes.FLOAT_FORMATS[:3]
QUAD = 4
STRIPE = QUAD * LANES


class FloatRows(NamedTuple):
    """Mirrors FloatRows in sycl/router/tiles.hpp."""

    rows: Rows = Rows()
    length: int = 0
    format: int = 0
    in_quads: bool = False


class MaskRows(NamedTuple):
    """Mirrors MaskRows in sycl/router/masks.hpp."""

    rows: Rows
    length: int
    in_quads: bool


def token_count(operand: Operand) -> int:
    return operand.row_count(operand.ndim - 1)


def read(builder: PlanBuilder, operand: Operand) -> Any:
    """An input, as FloatRows, MaskRows or IndexRows. The kernels read some items again after they start writing."""
    return _typed(operand, builder.read_rows(operand, operand.ndim - 1, preserve=True))


def write(builder: PlanBuilder, operand: Operand) -> Any:
    """An output, as FloatRows, MaskRows or IndexRows."""
    return _typed(operand, builder.write_rows(operand, operand.ndim - 1))


def _typed(operand: Operand, rows: Rows) -> FloatRows | MaskRows | IndexRows:
    dtype, length = operand.dtype, operand.shape[-1]
    if dtype.kind == "signed":
        return IndexRows(rows, wide=dtype.size == 8)
    is_in_place = isinstance(rows.base, Address) and rows.base.slot == operand.address.slot
    offsets = (operand.misalignment * is_in_place, rows.inner_stride, rows.outer_stride, length * dtype.size)
    in_quads = all(offset % (QUAD * dtype.size) == 0 for offset in offsets)
    if dtype.kind == "bool":
        return MaskRows(rows, length, in_quads)
    return FloatRows(rows, length, FLOAT_FORMATS.index(dtype.name), in_quads)
