"""`rankdata`."""

from collections.abc import Sequence
from typing import Any, get_args

from dpsort.dtypes import FLOAT32, DType
from dpsort.engine.definition import Array, Planner
from dpsort.ops import arguments, batching
from dpsort.ops.operation import operation
from dpsort.ops.options import NanPolicy
from dpsort.ops.shapes import along, widest_float
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.key_order import key_order
from dpsort.plans.layout import Operand
from dpsort.plans.plan import Choice
from dpsort.plans.scatter import NumberRows
from dpsort.plans.sort.task import RowSort
from dpsort.plans.tables.ranks import TIES, Ties, plan_ranks

_EXACT_IN_FLOAT32 = 2**24


def _result_type(x: Operand, float_dtype: object) -> DType:
    return arguments.float_type(float_dtype) or widest_float(x)


def _ranks(x: Operand, axis: object, float_dtype: object, **_: Any) -> Any:
    return along(x, axis, _result_type(x, float_dtype))


@operation(_ranks, batching=batching.ROWS)
def rankdata(
    x: Array,
    /,
    *,
    axis: int | None = -1,
    ties: Ties = "average",
    descending: bool = False,
    nan: NanPolicy = "propagate",
    float_dtype: Any = None,
    out: Any = None,
    workspace: Any = None,
) -> Planner:
    """Returns each item's rank along `axis`, counting from 1, as SciPy does. The ranks are floats.

    Args:
        x: A dpnp, CuPy, PyTorch, JAX or NumPy array of bools, integers, floats or complex numbers.
        axis: The axis to rank along. None flattens `x`.
        ties: What equal items get: the "average", "min" or "max" of their ranks; "dense", which leaves no gap after
            them; or "ordinal", a rank each in their input order.
        descending: The largest item gets rank 1.
        nan: "propagate" gives NaN to all of a row that holds one; "omit" gives it to the NaNs alone.
        float_dtype: float32 or float64. By default it is float64 where the device has that. float32 is refused for
            rows of over 2^24 items, or 2^23 with "average", since it would round their ranks.
        out: The array that takes the result.
        workspace: A byte array of at least `explain(...).scratch_bytes`, used in place of allocated scratch.

    >>> import dpsort, numpy as np
    >>> dpsort.rankdata(np.array([30, 10, 30, 20]))
    array([3.5, 1. , 3.5, 2. ])
    """
    order = key_order(arguments.key_type(x), descending=arguments.flag("descending", descending))
    ties, axis = arguments.one_of("ties", ties, TIES), arguments.axis_of(x, axis)
    omits_nan = arguments.one_of("nan", nan, get_args(NanPolicy)) == "omit"
    length, longest = x.length(axis), _EXACT_IN_FLOAT32 // (2 if ties == "average" else 1)
    if _result_type(x, float_dtype) == FLOAT32 and length > longest:
        raise ValueError(
            f"x has rows of {length} items, but float32 holds {ties} ranks exactly only up to {longest}; "
            "that takes float64 results, which in JAX need jax_enable_x64"
        )

    def plan(builder: PlanBuilder, outputs: Sequence[Operand]) -> Choice:
        task = RowSort(order, x.row_count(axis), length, axis, builder.read_rows(x, axis))
        target = NumberRows(builder.write_indices(outputs[0], axis), takes_halves=True)
        return plan_ranks(builder, task, x.dtype, target, ties, omits_nan=omits_nan)

    return plan
