"""`lexsort`: an argsort by several keys."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from dpsort.engine.definition import ArrayOrSequence, Planner
from dpsort.ops import arguments, batching
from dpsort.ops.operation import operation
from dpsort.ops.options import NanOrder
from dpsort.ops.shapes import along
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.key_order import key_order
from dpsort.plans.layout import WIDEST_ACCESS, Operand
from dpsort.plans.plan import Choice
from dpsort.plans.sort import lexical, plan_sort
from dpsort.plans.sort.task import RowSort

_MOST_KEYS = 4096
"""Each key is a sort of its own, which takes about a millisecond to plan."""


def _indices(keys: Any, axis: object, index_dtype: object, **_: Any) -> Any:
    return along(keys[0] if isinstance(keys, tuple) else _key_of(keys, 0), axis, arguments.index_type(index_dtype))


@operation(_indices, batching=batching.ROWS)
def lexsort(
    keys: ArrayOrSequence,
    /,
    *,
    axis: int | None = -1,
    descending: bool | Sequence[bool] = False,
    nan: NanOrder = "last",
    index_dtype: Any = "int64",
    out: Any = None,
    workspace: Any = None,
) -> Planner:
    """Returns the indices that sort by the last key, then where that ties by the one before it, and so on.

    `keys` is a tuple or list of arrays of one shape, or one array whose first axis runs over the keys. There may be
    up to 4,096. `descending` is one flag for all of them, or one for each. The other arguments are those of `argsort`.

    >>> import dpsort, numpy as np
    >>> dpsort.lexsort((np.array([0.5, 0.7, 0.1]), np.array([2, 1, 2])))
    array([1, 2, 0])
    """
    keys = _unstacked(keys) if isinstance(keys, Operand) else keys
    if not keys:
        raise ValueError(f"keys must hold at least one array, got an empty {type(keys).__name__}")
    if len(keys) > _MOST_KEYS:
        raise ValueError(f"keys holds {len(keys)} arrays; up to {_MOST_KEYS} are accepted")
    flags = descending if isinstance(descending, tuple | list) else (descending,) * len(keys)
    arguments.sequence("descending", flags, len(keys), f"one flag, or one for each of the {len(keys)} keys")
    order_of = partial(key_order, nan_largest=arguments.nan_is_largest(nan))
    orders = [
        order_of(arguments.key_type(key), descending=arguments.flag("descending", flag))
        for key, flag in zip(keys, flags, strict=True)
    ]
    for key in keys:
        arguments.same_shape(key, keys[0])
    axis = arguments.axis_of(keys[0], axis)
    rows, length = keys[0].row_count(axis), keys[0].length(axis)
    arguments.index_type(index_dtype, length)

    def plan(builder: PlanBuilder, outputs: Sequence[Operand]) -> Choice:
        indices = builder.write_indices(outputs[0], axis)
        tasks = [
            RowSort(order, rows, length, axis, builder.read_rows(key, axis), indices=indices)
            for key, order in zip(keys, orders, strict=True)
        ]
        narrow = [each for task in tasks for each in lexical.narrow_keys(builder, task)]
        return lexical.argsort_by(builder, tasks[0], narrow, partial(plan_sort, builder))

    return plan


def _unstacked(stack: Operand) -> list[Operand]:
    if stack.ndim == 0 or stack.shape[0] == 0:
        raise ValueError(f"keys has shape {stack.shape}; its first axis must run over at least one key")
    if stack.shape[0] > _MOST_KEYS:
        raise ValueError(
            f"keys has shape {stack.shape}; its first axis runs over the keys, of which up to {_MOST_KEYS} are "
            "accepted. To sort the rows of a matrix, pass its transpose"
        )
    return [_key_of(stack, number * stack.strides[0]) for number in range(stack.shape[0])]


def _key_of(stack: Operand, offset: int) -> Operand:
    return replace(
        stack,
        address=stack.address.plus(offset),
        shape=stack.shape[1:],
        strides=stack.strides[1:],
        misalignment=(stack.misalignment + offset) % WIDEST_ACCESS,
    )
