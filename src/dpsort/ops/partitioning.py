"""Partitions around the items at given places."""

from functools import partial
from typing import Any

from dpsort.engine.definition import Array, Counts, Planner
from dpsort.ops import arguments, batching
from dpsort.ops.gradients import Reordering
from dpsort.ops.operation import operation
from dpsort.ops.options import NanOrder
from dpsort.ops.shapes import indices_along, values_along
from dpsort.plans.layout import Operand
from dpsort.plans.statistics.partition import plan_partition
from dpsort.plans.variables import ascending


@operation(indices_along, batching=batching.ROWS)
def argpartition(
    x: Array,
    /,
    kth: Counts,
    *,
    axis: int | None = -1,
    nan: NanOrder = "last",
    index_dtype: Any = "int64",
    out: Any = None,
    workspace: Any = None,
) -> Planner:
    """Returns the indices that partition `x`, as `index_dtype` (int32 or int64). The rest is as for `partition`.

    >>> import dpsort, numpy as np
    >>> dpsort.argpartition(np.array([9, 1, 5, 7, 0]), 2)
    array([1, 4, 2, 0, 3])
    """
    planner = _planner(x, kth, axis, nan, gives_indices=True)
    arguments.index_type(index_dtype, x.length(arguments.axis_of(x, axis)))
    return planner


@operation(values_along, batching=batching.ROWS, gradient=Reordering(("x",), argpartition))
def partition(
    x: Array, /, kth: Counts, *, axis: int | None = -1, nan: NanOrder = "last", out: Any = None, workspace: Any = None
) -> Planner:
    """Returns `x` with the stable sort's item at each place of `kth`.

    Each stretch between those places holds the items that the sort would put there, in their input order.

    Args:
        x: A dpnp, CuPy, PyTorch, JAX or NumPy array of bools, integers, floats or complex numbers.
        kth: A place, or a sequence of up to 131,072. Negative ones count from the end.
        axis: The axis to partition along. None flattens `x`.
        nan: "last" or "largest". In ascending order they agree.
        out: The array that takes the result. `out=x` partitions in place.
        workspace: A byte array of at least `explain(...).scratch_bytes`, used in place of allocated scratch.

    >>> import dpsort, numpy as np
    >>> dpsort.partition(np.array([9, 1, 5, 7, 0]), 2)
    array([1, 0, 5, 9, 7])
    """
    return _planner(x, kth, axis, nan, gives_indices=False)


def _planner(x: Operand, kth: Any, given_axis: object, nan: object, *, gives_indices: bool) -> Planner:
    arguments.key_type(x), arguments.nan_is_largest(nan)
    axis = arguments.axis_of(x, given_axis)
    length, given = x.length(axis), kth if isinstance(kth, tuple | list) else [kth]
    bounds = (-length, length - 1) if x.size else ()  # NumPy takes any place in an empty array.
    places = ascending([arguments.integer("kth", each) for each in given])
    for extreme in places[:1] + places[-1:]:
        arguments.within("kth", extreme, *bounds)
    # A place that is given twice stays twice, so that the plan depends on their number alone.
    period = max(length, 1)
    return partial(plan_partition, x, axis, ascending([each % period for each in places]), gives_indices)
