"""Plans the selection behind PyTorch's medians and quantiles. Mirrors sycl/statistics/kth_or_nan.hpp."""

from collections.abc import Sequence

from dpsort.plans.arguments import u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.key_order import key_order
from dpsort.plans.layout import Operand
from dpsort.plans.plan import Choice
from dpsort.plans.select import plan_select
from dpsort.plans.select.gaps import one_of_each_row
from dpsort.plans.select.task import Client
from dpsort.plans.statistics import short_rows

_HEADER = "statistics/kth_or_nan.hpp"


def plan_kth_or_nan(
    x: Operand, axis: int | None, k: int | None, builder: PlanBuilder, outputs: Sequence[Operand]
) -> Choice:
    order, length = key_order(x.dtype, descending=False), x.length(axis)
    x = builder.with_axes_joined(x, range(x.ndim) if axis is None else [axis])
    rank = (length - 1) // 2 if k is None else k
    wanted = {"least_numbers": u64(1 if k is None else length), "rank": u64(rank), "omits_nan": k is None}
    if short_rows.network_size(builder, x):
        values, indices = (each.as_column() for each in outputs)
        return short_rows.launch(
            builder,
            x,
            _HEADER,
            "ShortKthOrNan",
            (order.type_name,),
            order=order.arguments,
            wanted=wanted,
            values=builder.write_rows(values, values.ndim - 1),
            indices=builder.write_indices(indices, indices.ndim - 1),
        )
    task = one_of_each_row(builder, x, x.ndim - 1, order, rank, outputs)
    client = Client(_HEADER, "KthOrNan", wanted) if x.dtype.kind == "float" else None  # Others have no NaNs.
    return plan_select(builder, task._replace(client=client), "auto")
