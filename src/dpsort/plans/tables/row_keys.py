"""Gives each row of a table one 64-bit key that orders as the row does, by its columns from the first to the last.

The columns' radix keys are packed into words (sycl/tables/pack.hpp). While a row has several, each word is replaced
by its dense rank in its column. That takes 32 bits, so packing again halves the words. One sort of many rows ranks
all columns, so m of them take about log2(m) sorts, and twice the work of sorting the table's words.
"""

from collections.abc import Sequence

from dpsort.dtypes import KEY_TYPES
from dpsort.plans.arguments import i64, u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.counters import launch_zero
from dpsort.plans.key_order import key_order
from dpsort.plans.layout import IndexRows, Operand, Rows
from dpsort.plans.plan import Address, Kernel, divide_up, round_up
from dpsort.plans.scatter import NumberRows
from dpsort.plans.sort.task import RowSort
from dpsort.plans.statistics.requested_ranks import launch_over_items
from dpsort.plans.tables.ranks import plan_ranks
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.statistics import TABLE

MOST_ROWS = 2**31 - 1
"""A rank must fit 32 bits."""

_WORD, _RANK = KEY_TYPES["uint64"], KEY_TYPES["uint32"]


def row_keys(builder: PlanBuilder, parts: Sequence[Operand], *, equal_nan: bool) -> Operand:
    """`parts` are `[rows, columns]` and aligned, and all but the first have one column.

    Without `equal_nan`, a row that holds a NaN gets a key that no other row has.
    """
    rows = parts[0].shape[0]
    address, words = _pack(builder, parts, equal_nan)
    while words > 1:
        ranks = builder.scratch(words * rows * _RANK.size)
        with builder.passing_scratch():
            task = RowSort(key_order(_WORD, descending=False), words, rows, None, Rows(address, rows * _WORD.size))
            target = NumberRows(IndexRows(Rows(ranks, rows * _RANK.size)))
            plan_ranks(builder, task, _WORD, target, "spread")
        table = Operand("ranks", ranks, _RANK, (rows, words), (_RANK.size, rows * _RANK.size))
        address, words = _pack(builder, [table], equal_nan)
    return Operand("keys", address, _WORD, (rows,), (_WORD.size,))


def _pack(builder: PlanBuilder, parts: Sequence[Operand], equal_nan: bool) -> tuple[Address, int]:
    """Returns the words, which are `[word, row]`, and how many a row has."""
    rows, first_bytes, end = parts[0].shape[0], [], 0
    for part in parts:
        first_bytes.append(round_up(end, min(part.dtype.size, _WORD.size)))
        end = first_bytes[-1] + part.shape[1] * part.dtype.size
    may_hold_nan = any(part.dtype.kind in ("float", "complex", "time") for part in parts)
    nan_byte = round_up(end, _RANK.size) if may_hold_nan and not equal_nan else 0
    words = max(divide_up(nan_byte + _RANK.size if nan_byte else end, _WORD.size), 1)

    tuning, address = row_for(TABLE, builder.facts), builder.scratch(words * rows * _WORD.size)
    launch_zero(builder, address, words * rows * _WORD.size)
    for part, first_byte in zip(parts, first_bytes, strict=True):
        order = key_order(part.dtype, descending=False)
        launch_over_items(
            builder,
            tuning,
            Kernel("tables/pack.hpp", "PackColumns", (order.whole_type_name, tuning.threads), tuning.threads),
            rows * divide_up(part.shape[1], max(_WORD.size // part.dtype.size, 1)),
            order=order.arguments,
            keys=part.address,
            row_stride=i64(part.strides[0]),
            column_stride=i64(part.strides[1]),
            rows=u64(rows),
            columns=u64(part.shape[1]),
            words=address,
            first_byte=u64(first_byte),
            nan_byte=u64(nan_byte),
        )
    return address, words
