"""Argument checks that `top_k`, `kth_value` and the attention functions share."""

from typing import get_args

import numpy as np

from dpsort.ops import arguments
from dpsort.ops.options import Mode
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.key_order import KeyOrder, key_order
from dpsort.plans.layout import IntegerRows, Operand
from dpsort.plans.select.task import Arrangement, RowSelect


def order_of(keys: Operand, mode: object, nan: object) -> KeyOrder:
    largest = arguments.one_of("mode", mode, get_args(Mode)) == "largest"
    return key_order(arguments.key_type(keys), descending=largest, nan_largest=arguments.nan_is_largest(nan))


def arrangement_of(value: object) -> Arrangement:
    if isinstance(value, bool | np.bool_):
        return Arrangement.BEST_FIRST if value else Arrangement.ANY_ORDER
    if isinstance(value, str) and value == "index":
        return Arrangement.BY_INDEX
    raise (ValueError if isinstance(value, str) else TypeError)(f"sorted must be True, False or 'index', got {value!r}")


def read_bounds(builder: PlanBuilder, array: Operand | None, shared_by: int = 1) -> IntegerRows:
    """One integer for each row, or for each `shared_by` rows."""
    if array is None:
        return IntegerRows()
    return builder.read_integers(array.as_column(), array.ndim, preserve=True, shared_by=shared_by)


def with_hints(
    builder: PlanBuilder, task: RowSelect, array: Operand | None, axis: int | None, method: str, shared_by: int = 1
) -> RowSelect:
    """`auto` reads none: a sample guesses as well, and reading hints takes time.

    Results may overwrite hints while a lone block reads them, since no hint can change a result. A cluster's blocks
    each read them, and must all make the same guess.
    """
    if array is None or method not in ("gvr", "team"):
        return task
    hints = builder.read_integers(array, axis, preserve=method == "team", shared_by=shared_by)
    return task._replace(hints=hints, hint_count=min(array.length(axis), 2**31))
