"""`lexsort`: an argsort by several keys."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from dpsort import arguments
from dpsort.calls import Request, only
from dpsort.dispatch import operation
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.key_order import key_order
from dpsort.plans.layout import WIDEST_ACCESS, Operand
from dpsort.plans.plan import Plan
from dpsort.plans.problem import Problem, result_along
from dpsort.plans.sort import lexical, plan_sort
from dpsort.plans.sort.task import RowSort


@operation
def lexsort(
    keys: Any,
    /,
    *,
    axis: int | None = -1,
    descending: bool | Sequence[bool] = False,
    nan: str = "last",
    index_dtype: Any = "int64",
    out: Any = None,
    workspace: Any = None,
) -> Request[Any]:
    """Returns the indices that sort by the last key, then where that ties by the one before it, and so on.

    `keys` is a tuple or list of arrays of one shape, or one array whose first axis runs over the keys. `descending` is
    one flag for all of them, or one for each. The other arguments are those of `argsort`.

    >>> import dpsort, numpy as np
    >>> dpsort.lexsort((np.array([0.5, 0.7, 0.1]), np.array([2, 1, 2])))
    array([1, 2, 0])
    """
    if not isinstance(keys, tuple | list):
        names, inputs = ("keys",), (keys,)
    elif keys:
        names, inputs = tuple(f"keys[{index}]" for index in range(len(keys))), tuple(keys)  # type: ignore[assignment]
    else:
        raise ValueError(f"keys must hold at least one array, got an empty {type(keys).__name__}")
    has_flag_each = isinstance(descending, tuple | list)
    flags = descending if isinstance(descending, tuple | list) else (descending,)
    options = (axis, nan, index_dtype, has_flag_each, *flags)
    return Request(_state, options, names, inputs, None if out is None else (out,), workspace, only)


def _state(
    inputs: Sequence[Operand], given_axis: object, nan: object, index_dtype: object, has_flag_each: bool, *flags: object
) -> Problem:
    keys = _unstacked(inputs[0]) if inputs[0].name == "keys" else inputs
    flags = flags if has_flag_each else flags * len(keys)
    arguments.sequence("descending", flags, len(keys), f"one flag, or one for each of the {len(keys)} keys")
    order_of = partial(key_order, nan_largest=arguments.nan_is_largest(nan))
    orders = [
        order_of(arguments.key_type(key), descending=arguments.flag("descending", flag))
        for key, flag in zip(keys, flags, strict=True)
    ]
    for key in keys:
        arguments.same_shape(key, keys[0])
    axis = arguments.axis_of(keys[0], given_axis)
    rows, length = keys[0].row_count(axis), keys[0].length(axis)

    def plan(builder: PlanBuilder, outputs: Sequence[Operand]) -> Plan:
        indices = builder.write_indices(outputs[0], axis)
        tasks = [
            RowSort(order, rows, length, axis, builder.read_rows(key, axis), indices=indices)
            for key, order in zip(keys, orders, strict=True)
        ]
        narrow = [each for task in tasks for each in lexical.narrow_keys(builder, task)]
        return builder.finish(*lexical.argsort_by(builder, tasks[0], narrow, partial(plan_sort, builder)))

    return Problem((result_along(keys[0], axis, length, arguments.index_type(index_dtype, length)),), plan)


def _unstacked(stack: Operand) -> list[Operand]:
    if stack.ndim == 0 or stack.shape[0] == 0:
        raise ValueError(f"keys has shape {stack.shape}; its first axis must run over at least one key")
    return [
        replace(
            stack,
            address=stack.address.plus(offset),
            shape=stack.shape[1:],
            strides=stack.strides[1:],
            misalignment=(stack.misalignment + offset) % WIDEST_ACCESS,
        )
        for offset in (number * stack.strides[0] for number in range(stack.shape[0]))
    ]
