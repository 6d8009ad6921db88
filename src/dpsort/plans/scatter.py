"""Writes numbers that were made in sorted order back to their keys' places. Mirrors sycl/layout/scatter.hpp.

A stray write that misses the cache costs a read and a write of memory, which is more than a sort's pass does. So a
large target is written a part at a time, after a sort by the high bits of the indices.
"""

from typing import NamedTuple

from dpsort.dtypes import KEY_TYPES
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.key_order import key_order
from dpsort.plans.layout import IndexRows, Operand, Rows
from dpsort.plans.plan import Address, divide_up
from dpsort.plans.sort import plan_sort
from dpsort.plans.sort.task import Payload, RowSort
from dpsort.plans.structs import DIGIT_BITS
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.statistics import TABLE

_WORD = KEY_TYPES["uint32"]
_MOST_REREAD_BITS = 2
"""Up to four groups each read a whole part, where that spares the sort a pass."""


class NumberRows(NamedTuple):
    rows: IndexRows
    takes_halves: bool = False


def pays(builder: PlanBuilder, length: int, target: NumberRows) -> bool:
    """Whether a row of the target is too large for the cache, while twice a place in it fits 32 bits."""
    share, row_bytes = row_for(TABLE, builder.facts).scattered_l2_share, length * (8 if target.rows.wide else 4)
    return share is not None and row_bytes > share * builder.facts.l2_bytes and length < 1 << 31


def in_parts(builder: PlanBuilder, rows: int, length: int, indices: Rows, numbers: Address, target: NumberRows) -> None:
    """`indices` and `numbers` have 32 bits, and their rows lie back to back."""
    tile = row_for(TABLE, builder.facts).scatter_tile
    low = (tile.size - 1).bit_length()
    high = max(int((length - 1).bit_length()), low + 1)
    if high - low > DIGIT_BITS and (high - low) % DIGIT_BITS <= _MOST_REREAD_BITS:
        low += (high - low) % DIGIT_BITS

    grouped_indices, grouped_numbers = builder.scratch_rows(rows, 4 * length), builder.scratch(4 * rows * length)
    payload = Payload(
        *(Operand("numbers", each, _WORD, (rows, length), (4 * length, 4)) for each in (numbers, grouped_numbers))
    )
    order = key_order(_WORD, descending=False, bits=(low, high))
    plan_sort(builder, RowSort(order, rows, length, 1, indices, grouped_indices, payloads=(payload,)))
    builder.launch(
        tile.kernel("layout/scatter.hpp", "ScatterInParts", (tile.threads, tile.items)),
        rows * divide_up(length, tile.size),
        indices=grouped_indices.base,
        numbers=grouped_numbers,
        length=length,
        part_length=1 << low,
        target=target,
    )
