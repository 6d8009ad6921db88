"""Launches the kernels in which a thread sorts a whole row. Mirrors sycl/statistics/short_rows.hpp."""

from dataclasses import replace
from typing import Any

from dpsort.plans.arguments import i64, u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.layout import Operand, Rows, simplified
from dpsort.plans.plan import Choice, Kernel, divide_up
from dpsort.plans.statistics.requested_ranks import launch_over_items
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.statistics import TABLE

_BATCHES_PER_THREAD = 4


def network_size(builder: PlanBuilder, x: Operand) -> int:
    """For rows along the last axis, or 0 if no network takes them."""
    tuning = row_for(TABLE, builder.facts)
    sizes = [size for size in tuning.network_sizes if size * max(x.dtype.size, 4) <= tuning.network_bytes]
    return next((size for size in sizes if 0 < x.shape[-1] <= size), 0)


def launch(builder: PlanBuilder, x: Operand, header: str, name: str, types: tuple[str, ...], **fields: Any) -> Choice:
    tuning, count, length = row_for(TABLE, builder.facts), x.row_count(x.ndim - 1), x.shape[-1]
    keys, step = _in_place(builder, x)
    parameters = (*types, tuning.threads, network_size(builder, x), tuning.network_batch)
    kernel, batches = Kernel(header, name, parameters, tuning.threads), divide_up(count, tuning.network_batch)
    fields["rows"] = {"keys": keys, "step": i64(step), "count": u64(count), "length": length}
    launch_over_items(builder, tuning, kernel, batches, _BATCHES_PER_THREAD, **simplified(fields))
    return Choice("network", f"a row of {length} keys fits a thread's registers")


def _in_place(builder: PlanBuilder, x: Operand) -> tuple[Rows, int]:
    """The rows' first keys, and the bytes from each key to the next."""
    rows = replace(x, shape=(*x.shape[:-1], 1)).as_rows(x.ndim - 1)
    if rows is None or x.access_unit < x.dtype.size or builder.is_overwritten(x.address):
        return builder.read_rows(x, x.ndim - 1, preserve=True), x.dtype.size
    return rows, x.strides[-1]
