"""What a public function hands to the planner once its arguments are checked."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from dpsort.dtypes import DType
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.layout import Operand
from dpsort.plans.plan import Plan


class Result(NamedTuple):
    shape: tuple[int, ...]
    dtype: DType
    innermost: int | None = None
    """The axis that gets unit stride in a new array; by default the last."""


class Problem(NamedTuple):
    results: tuple[Result, ...]
    plan: Callable[[PlanBuilder, Sequence[Operand]], Plan]
    """Plans the work, given the arrays that take the results. Not called if all results are empty."""
    may_overlap_out: frozenset[str] = frozenset()
    """Inputs that may share memory with the outputs in any way. The others must be the same view, or apart."""


def result_along(model: Operand, axis: int | None, length: int, dtype: DType) -> Result:
    """A result with `length` items along `axis`, which is innermost if it is in `model`, to spare a layout copy."""
    if axis is None:
        return Result(() if model.ndim == 0 and length == 1 else (length,), dtype)
    shape = (*model.shape[:axis], length, *model.shape[axis + 1 :])
    keeps_axis = model.shape[axis] > 1 and model.has_unit_stride(axis)
    return Result(shape, dtype, axis if keeps_axis else None)
