"""Searches of sorted rows, and tests of membership."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, Literal, get_args

from dpsort.dtypes import BOOL
from dpsort.engine.definition import Array, Planner, Result, Role
from dpsort.ops import arguments, batching
from dpsort.ops.key_numbers import key_bits
from dpsort.ops.operation import operation
from dpsort.ops.options import NanOrder
from dpsort.plans.arguments import NULL
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.key_order import key_order
from dpsort.plans.layout import Operand
from dpsort.plans.plan import Choice
from dpsort.plans.tables.search import Search, plan_membership, plan_search

Side = Literal["left", "right"]
KeyOrArray = Annotated[Any, Role.ARRAY_OR_SCALAR, "key"]
"""A number here stands for a key of the first array's dtype, and so keeps every bit on its way."""


def _places(v: Any, index_dtype: object, **_: Any) -> Any:
    return Result(v.shape if isinstance(v, Operand) else (), arguments.index_type(index_dtype))


@operation(_places, batching=batching.SEARCHED_ROWS)
def searchsorted(
    a: Array,
    v: KeyOrArray,
    /,
    *,
    side: Side = "left",
    sorter: Array = None,
    descending: bool = False,
    nan: NanOrder = "last",
    index_dtype: Any = "int64",
    out: Any = None,
    workspace: Any = None,
) -> Planner:
    """Returns where each item of `v` would go in the sorted `a`, as NumPy does. The result has the shape of `v`.

    Args:
        a: Keys in the order that `sort` gives with the same options. It is 1-D, or has the leading axes of `v`, and
            then each row of `v` is sought in its own row. If it isn't sorted, the results are still within its length.
        v: An array with the dtype of `a`, or a Python number which that dtype holds exactly. Nothing is rounded.
        side: "left" gives the place before any equal keys, and "right" the place after them.
        sorter: Integers in the shape of `a` that sort it, as from `argsort`. One out of range is an error on the host,
            and is clamped on a device.
        descending: Whether `a` has the largest first.
        nan: Where `a` has its NaNs, as in `sort`.
        index_dtype: int32 or int64.
        out: The array that takes the result.
        workspace: A byte array of at least `explain(...).scratch_bytes`, used in place of allocated scratch.

    >>> import dpsort, numpy as np
    >>> dpsort.searchsorted(np.array([10, 20, 20, 30]), np.array([20, 25, 5]), side="right")
    array([3, 3, 0])
    """
    flags = {"descending": arguments.flag("descending", descending), "nan_largest": arguments.nan_is_largest(nan)}
    order, is_array = key_order(arguments.key_type(a), **flags, bits=None), isinstance(v, Operand)
    passes_equal = arguments.one_of("side", side, get_args(Side)) == "right"
    if a.ndim == 0:
        raise ValueError("a has shape (); it must have an axis to search along")
    if is_array:
        _same_dtype(v, a)
    shape, last = v.shape if is_array else (), a.ndim - 1
    if last and (len(shape) != a.ndim or shape[:-1] != a.shape[:-1]):
        raise ValueError(f"v has shape {shape}; with a of shape {a.shape}, only its last axis may differ")
    if sorter is not None:
        arguments.integer_array(sorter, a.shape)
    number = 0 if is_array else key_bits("v", v, a.dtype)
    arguments.index_type(index_dtype, a.shape[-1] + 1)

    def plan(builder: PlanBuilder, outputs: Sequence[Operand]) -> Choice:
        rows = a.row_count(last)
        task = Search(
            order,
            builder.read_rows(a, last, preserve=True),
            rows,
            a.shape[-1],
            outputs[0].size // rows,
            passes_equal,
            queries=builder.read_rows(v, None).base if is_array else NULL,
            number=number,
            sorter=sorter and builder.read_integers(sorter, last, preserve=True),
            places=builder.write_indices(outputs[0], None),
        )
        return plan_search(builder, task)

    return plan


def _flags(x: Operand, **_: Any) -> Any:
    return Result(x.shape, BOOL)


@operation(_flags, batching=batching.ITEMS)
def isin(x: Array, test: Array, /, *, invert: bool = False, out: Any = None, workspace: Any = None) -> Planner:
    """Returns whether each item of `x` equals some item of `test`, as NumPy does. A NaN equals nothing.

    Args:
        x: A dpnp, CuPy, PyTorch, JAX or NumPy array. The result has its shape.
        test: An array with the dtype of `x`, of any shape and in any order. It is sorted on each call.
        invert: Gives the opposite.
        out: The array of bools that takes the result.
        workspace: A byte array of at least `explain(...).scratch_bytes`, used in place of allocated scratch.

    >>> import dpsort, numpy as np
    >>> dpsort.isin(np.array([1, 2, 3]), np.array([3, 1, 8]))
    array([ True, False,  True])
    """
    arguments.key_type(x)
    _same_dtype(test, x)
    return partial(plan_membership, x, test, arguments.flag("invert", invert))


def _same_dtype(array: Operand, model: Operand) -> None:
    if array.dtype != model.dtype:
        raise TypeError(
            f"{array.name} has dtype {array.dtype.name}; it must have that of {model.name}, {model.dtype.name}, "
            "since converting either could round it"
        )
