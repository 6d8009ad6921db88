"""The distinct keys of an array, and the groups of items that share one."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from dpsort.engine.definition import Array, ArrayOrSequence, OptionalCount, Planner, Result
from dpsort.ops import arguments
from dpsort.ops.operation import operation
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.layout import Operand
from dpsort.plans.plan import Choice
from dpsort.plans.statistics.unique import plan_unique
from dpsort.plans.statistics.unique_results import UniqueResults
from dpsort.plans.tables.groups import plan_groups, plan_unique_slices
from dpsort.plans.tables.row_keys import MOST_ROWS

_MOST_COLUMNS = 4096
"""Of `group_by`, where each takes a launch."""


def result_names(
    return_index: object = False, return_inverse: object = False, return_counts: object = False, **_: Any
) -> list[str]:
    wanted = {"values": True, "firsts": return_index, "inverse": return_inverse, "counts": return_counts, "total": True}
    return [name for name in wanted if wanted[name]]


def _most_sets(x: Operand, equal_nan: object) -> int:
    """It may branch on the length, since a call with no `size` can't be traced anyway."""
    is_bounded = x.dtype.size <= 2 and (x.dtype.kind != "float" or equal_nan is True)
    return min(x.size, 1 << 8 * x.dtype.size) if is_bounded else x.size


def _sliced_axis(x: Operand, axis: object) -> int | None:
    """None where single keys are compared."""
    if axis is not None and x.ndim == 0:
        raise np.exceptions.AxisError(arguments.integer("axis", axis), 0)
    checked = arguments.axis_of(x, axis)
    return checked if x.ndim > 1 else None


def _results(
    x: Operand, size: Any, index_dtype: object, equal_nan: object, axis: object, **flags: Any
) -> tuple[Any, ...]:
    index_type, axis = arguments.index_type(index_dtype), _sliced_axis(x, axis)
    if axis is None:
        sets, shapes = (_most_sets(x, equal_nan) if size is None else size,), {"inverse": x.shape, "total": ()}
    else:
        sets = (x.shape[axis] if size is None else size,)
        shapes = {"values": (*x.shape[:axis], *sets, *x.shape[axis + 1 :]), "inverse": (x.shape[axis],), "total": ()}
    return tuple(
        Result(shapes.get(name, sets), x.dtype if name == "values" else index_type) for name in result_names(**flags)
    )


@operation(_results, batching=None)
def unique(
    x: Array,
    /,
    *,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    equal_nan: bool = True,
    axis: int | None = None,
    size: OptionalCount = None,
    index_dtype: Any = "int64",
    out: tuple[Any, ...] | None = None,
    workspace: Any = None,
) -> Planner:
    """Returns the sorted distinct keys of `x`, or a tuple of them and what else is asked for, as NumPy does.

    Args:
        x: A dpnp, CuPy, PyTorch, JAX or NumPy array of bools, integers, floats or complex numbers.
        return_index: Adds the index of each key's first occurrence, whose bits the key has.
        return_inverse: Adds each item's place among the keys, in the shape of `x`, or 1-D with an `axis`.
        return_counts: Adds how often each key occurs.
        equal_nan: Whether all NaNs are one key.
        axis: None flattens `x`. Otherwise each slice along it is a key, such as a row with `axis=0`, and slices are
            ordered by their items in turn. As in NumPy, a slice that holds a NaN equals no other.
        size: Without it the call waits for the number of keys. With it, the keys, indices and counts are cut or padded
            to this length, with 0, -1 and 0, and the true number is added last, as a 0-d array.
        index_dtype: int32 or int64, for all but the keys.
        out: With `size`, a tuple of arrays that take the results.
        workspace: A byte array of at least `explain(...).scratch_bytes`, used in place of allocated scratch.

    >>> import dpsort, numpy as np
    >>> dpsort.unique(np.array([7, 3, 7, 7]), return_counts=True)
    (array([3, 7]), array([1, 3]))
    >>> dpsort.unique(np.array([7, 3, 7, 7]), size=3)
    (array([3, 7, 0]), array(2))
    """
    axis = _sliced_axis(x, axis)
    arguments.key_type(x), arguments.index_type(index_dtype, x.length(axis) + 1)
    if axis is not None:
        arguments.integer("the length of axis", x.shape[axis], 0, MOST_ROWS)
        arguments.integer("the size of a slice", x.row_count(axis), 0, MOST_ROWS)
    given = {"return_index": return_index, "return_inverse": return_inverse, "return_counts": return_counts}
    names = result_names(**{name: arguments.flag(name, each) for name, each in given.items()})
    nans_are_equal = arguments.flag("equal_nan", equal_nan)
    if size is not None:
        arguments.integer("size", size, 0)

    def plan(builder: PlanBuilder, outputs: Sequence[Operand]) -> Choice:
        named, pads = dict(zip(names, outputs, strict=True)), size is not None
        if axis is not None:
            return plan_unique_slices(builder, x, axis, named, pads)
        return plan_unique(builder, x, UniqueResults.of(builder, named, outputs[0].size, pads), nans_are_equal)

    return plan


def _columns(keys: Any) -> tuple[Operand, ...]:
    columns = (keys,) if isinstance(keys, Operand) else tuple(keys)
    if not 1 <= len(columns) <= _MOST_COLUMNS:
        raise ValueError(f"keys holds {len(columns)} arrays; from 1 to {_MOST_COLUMNS} are accepted")
    return columns


def _groups(keys: Any, size: Any, index_dtype: object, **_: Any) -> tuple[Any, ...]:
    (first, *others), index_type = _columns(keys), arguments.index_type(index_dtype)
    groups = size if size is not None else first.size if others else _most_sets(first, equal_nan=True)
    return Result((first.size,), index_type), Result((groups + 1,), index_type), Result((), index_type)


@operation(_groups, batching=None)
def group_by(
    keys: ArrayOrSequence,
    /,
    *,
    size: OptionalCount = None,
    index_dtype: Any = "int64",
    out: tuple[Any, ...] | None = None,
    workspace: Any = None,
) -> Planner:
    """Returns `(order, offsets)`: the indices of the stable sort, and the bounds of each group of equal keys in it.

    Group g is the items `order[offsets[g] : offsets[g + 1]]`, so `offsets` is ready for `segments=`.

    Args:
        keys: A 1-D array, or a tuple of them with one length and any dtypes, the first the most significant. All NaNs
            of a column are equal.
        size: Without it the call waits for the number of groups. With it, `offsets` has `size + 1` items. They are cut,
            or padded with the keys' length, and the true number is added last, as a 0-d array.
        index_dtype: int32 or int64.
        out: With `size`, a tuple of arrays that take the three results.
        workspace: A byte array of at least `explain(...).scratch_bytes`, used in place of allocated scratch.

    >>> import dpsort, numpy as np
    >>> dpsort.group_by(np.array([7, 3, 7, 7]))
    (array([1, 0, 2, 3]), array([0, 1, 4]))
    """
    columns = _columns(keys)
    for column in columns:
        arguments.key_type(column)
        if column.ndim != 1:
            raise ValueError(f"{column.name} has shape {column.shape}; it must be 1-D. Pass several keys as a tuple")
        arguments.same_shape(column, columns[0])
    arguments.index_type(index_dtype, columns[0].size + 1)
    if len(columns) > 1:
        arguments.integer("the length of several keys", columns[0].size, 0, MOST_ROWS)
    if size is not None:
        arguments.integer("size", size, 0)
    return partial(plan_groups, columns, size is not None)
