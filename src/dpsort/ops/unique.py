"""The distinct keys of an array."""

from collections.abc import Sequence
from typing import Any

from dpsort.engine.definition import Array, OptionalCount, Planner, Result
from dpsort.ops import arguments
from dpsort.ops.operation import operation
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.layout import Operand
from dpsort.plans.plan import Choice
from dpsort.plans.statistics.unique import plan_unique


def result_names(
    return_index: object = False, return_inverse: object = False, return_counts: object = False, **_: Any
) -> list[str]:
    wanted = {"values": True, "firsts": return_index, "inverse": return_inverse, "counts": return_counts, "total": True}
    return [name for name in wanted if wanted[name]]


def _most_sets(x: Operand, equal_nan: object) -> int:
    """It may branch on the length, since a call with no `size` can't be traced anyway."""
    is_bounded = x.dtype.size <= 2 and (x.dtype.kind != "float" or equal_nan is True)
    return min(x.size, 1 << 8 * x.dtype.size) if is_bounded else x.size


def _results(x: Operand, size: Any, index_dtype: object, equal_nan: object, **flags: Any) -> tuple[Any, ...]:
    sets, index_type = (_most_sets(x, equal_nan) if size is None else size,), arguments.index_type(index_dtype)
    shapes = {"inverse": x.shape, "total": ()}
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
    size: OptionalCount = None,
    index_dtype: Any = "int64",
    out: tuple[Any, ...] | None = None,
    workspace: Any = None,
) -> Planner:
    """Returns the sorted distinct keys of `x`, or a tuple of them and what else is asked for, as NumPy does.

    Args:
        x: A dpnp, CuPy, PyTorch, JAX or NumPy array of bools, integers, floats or complex numbers. It is flattened.
        return_index: Adds the index of each key's first occurrence, whose bits the key has.
        return_inverse: Adds each item's place among the keys, in the shape of `x`.
        return_counts: Adds how often each key occurs.
        equal_nan: Whether all NaNs are one key.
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
    arguments.key_type(x), arguments.index_type(index_dtype, x.size + 1)
    given = {"return_index": return_index, "return_inverse": return_inverse, "return_counts": return_counts}
    names = result_names(**{name: arguments.flag(name, each) for name, each in given.items()})
    nans_are_equal = arguments.flag("equal_nan", equal_nan)
    if size is not None:
        arguments.integer("size", size, 0)

    def plan(builder: PlanBuilder, outputs: Sequence[Operand]) -> Choice:
        return plan_unique(builder, x, dict(zip(names, outputs, strict=True)), nans_are_equal, pads=size is not None)

    return plan
