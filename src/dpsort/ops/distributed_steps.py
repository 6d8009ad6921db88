"""The steps of `dpsort.distributed` that no public function does."""

from functools import partial
from typing import Any

from dpsort.dtypes import INT64
from dpsort.engine.definition import Array, Count, Planner, Result
from dpsort.ops import arguments
from dpsort.ops.operation import operation
from dpsort.plans.key_order import key_order
from dpsort.plans.layout import Operand
from dpsort.plans.sort.distributed_steps import plan_indices_in_whole, plan_rank_counts

WIDEST_DIGIT = 16


def _counts(prefixes: Operand, bits: int, **_: Any) -> Any:
    return Result((*prefixes.shape[:2], 2**bits), INT64)


@operation(_counts, batching=None)
def _count_ranks(
    x: Array,
    prefixes: Array,
    /,
    shift: Count,
    bits: int,
    *,
    descending: bool = False,
    nan: str = "last",
    out: Any = None,
    workspace: Any = None,
) -> Planner:
    """For each row, prefix and digit of `bits` bits at `shift`: the keys whose ranks start with no more than those.

    `x` is `[rows, n]` and sorted. `prefixes` is `[rows, m, 2]`: the high and the low 64 bits of each.
    """
    flags = {"descending": arguments.flag("descending", descending), "nan_largest": arguments.nan_is_largest(nan)}
    order = key_order(arguments.key_type(x), **flags, bits=None)
    arguments.dtype_among(prefixes, ("int64",))
    arguments.integer_array(prefixes, (x.row_count(1), None, 2))
    shift, bits = arguments.integer("shift", shift, 0, 127), arguments.integer("bits", bits, 0, WIDEST_DIGIT)
    return partial(plan_rank_counts, order, x, prefixes, shift, bits)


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
