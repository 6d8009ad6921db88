"""The steps of `dpsort.distributed` that no public function does."""

from functools import partial
from typing import Any

from dpsort.dtypes import INT64, KEY_TYPES, DType
from dpsort.engine.definition import Array, Count, Planner, Result
from dpsort.ops import arguments
from dpsort.ops.operation import operation
from dpsort.ops.options import NanOrder
from dpsort.plans.key_order import key_order
from dpsort.plans.layout import Operand
from dpsort.plans.sort.distributed_steps import plan_indices_in_whole, plan_rank_counts

WIDEST_DIGIT = 16


def _count_type(count_bytes: int) -> DType:
    return KEY_TYPES[f"int{8 * count_bytes}"]


def _counts(buckets: Operand, bits: int, count_bytes: int, **_: Any) -> Any:
    return Result((*buckets.shape[:2], 2**bits), _count_type(count_bytes))


@operation(_counts, batching=None)
def _count_ranks(
    x: Array,
    buckets: Array,
    /,
    shift: Count,
    bits: int,
    *,
    count_bytes: int = 8,
    descending: bool = False,
    nan: NanOrder = "last",
    out: Any = None,
    workspace: Any = None,
) -> Planner:
    """For each row, bucket and digit of `bits` bits at `shift`: the bucket's keys with that digit or a lower one.

    `x` is `[rows, n]` and sorted. `buckets` is `[rows, m, 4]`: the high and the low 64 bits of the prefix that
    its keys' ranks share, where it begins in the row, and its size.
    """
    flags = {"descending": arguments.flag("descending", descending), "nan_largest": arguments.nan_is_largest(nan)}
    order = key_order(arguments.key_type(x), **flags, bits=None)
    arguments.dtype_among(buckets, ("int64",))
    arguments.integer_array(buckets, (x.row_count(1), None, 4))
    shift, bits = arguments.integer("shift", shift, 0, 127), arguments.integer("bits", bits, 0, WIDEST_DIGIT)
    return partial(plan_rank_counts, order, x, buckets, shift, bits)


def _indices(order: Operand, **_: Any) -> Any:
    return Result(order.shape, INT64)


@operation(_indices, batching=None)
def _indices_in_whole(
    order: Array, indices_in_parts: Array, runs: Array, /, *, out: Any = None, workspace: Any = None
) -> Planner:
    """`indices_in_parts[order]`, each plus the start of its part. `order` must be a permutation.

    `indices_in_parts` has a run from each part. `runs` is `[parts, 2]`: where that ends, and where the part starts.
    """
    for indices in (order, indices_in_parts):
        arguments.dtype_among(indices, ("int32", "int64"))
        arguments.integer_array(indices, (order.size,))
    arguments.dtype_among(runs, ("int64",))
    arguments.integer_array(runs, (None, 2))
    return partial(plan_indices_in_whole, order, indices_in_parts, runs)
