"""Plans quantiles and their gradient."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from dpsort.dtypes import FLOAT32, FLOAT64, FLOAT_FORMATS, KEY_TYPES, DType
from dpsort.plans.arguments import u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.counters import launch_zero
from dpsort.plans.key_order import key_order
from dpsort.plans.layout import IndexRows, Operand, Rows, dense_strides
from dpsort.plans.plan import Choice, Kernel
from dpsort.plans.select import plan_select
from dpsort.plans.select.task import Client, RowSelect
from dpsort.plans.sort import plan_sort
from dpsort.plans.sort.task import Payload, RowSort
from dpsort.plans.statistics import order_statistics, requested_ranks, short_rows
from dpsort.plans.statistics.requested_ranks import launch_over_items
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.statistics import TABLE

_HEADER = "statistics/quantiles.hpp"
_GRADIENT_HEADER = "statistics/quantile_gradient.hpp"
_TERMS_PER_SUM = 64


class Quantiles(NamedTuple):
    x: Operand
    axes: tuple[int, ...]
    """Ascending."""
    q: Operand | Sequence[float]
    interpolation: str
    omits_nan: bool
    segments: Operand | None
    takes_mean: bool = False
    """See Blend in sycl/statistics/blend.hpp."""


def plan_quantiles(task: Quantiles, builder: PlanBuilder, outputs: Sequence[Operand]) -> Choice:
    tuning, (output,) = row_for(TABLE, builder.facts), outputs
    order, x = key_order(task.x.dtype, descending=False), builder.with_axes_joined(task.x, task.axes)
    wanted = requested_ranks.quantiles(builder, task.q, task.interpolation, task.omits_nan)
    steps_in_time = x.dtype.kind == "time" and task.interpolation in ("linear", "midpoint") and not task.takes_mean
    types = (order.type_name, _arithmetic(builder, x.dtype, FLOAT64 if steps_in_time else output.dtype))
    fields: dict[str, Any] = {
        "results": builder.write_rows(output.as_column(), output.ndim),
        "blend": {
            "order": order.arguments,
            "key_format": _format(x.dtype),
            "is_signed": x.dtype.kind == "signed",
            "gives_integers": output.dtype.kind != "float",
            "result_format": _format(output.dtype),
            "takes_mean": task.takes_mean,
        },
    }
    if not task.segments and short_rows.network_size(builder, x):
        header = "statistics/short_quantiles.hpp"
        return short_rows.launch(builder, x, header, "ShortQuantiles", types, targets=wanted, **fields)
    selection = order_statistics.selection_of(builder, x, x.ndim - 1, wanted)
    writer = f"WriteQuantiles<{', '.join(types)}>"
    client = Client(
        order_statistics.CLIENTS_HEADER, writer, fields | {"targets": wanted}, wanted.count, needs_indices=False
    )
    selection = selection._replace(client=client)
    if not task.segments and x.shape[-1] and not order_statistics.why_sort(builder, selection):
        return plan_select(builder, selection, "auto")
    found, choice = _find(builder, selection, task.segments, wants_indices=False)
    kernel = Kernel(_HEADER, "Interpolate", (*types, tuning.threads), tuning.threads)
    launch_over_items(builder, tuning, kernel, output.size, found=found, **fields)
    return choice


def plan_gradient(task: Quantiles, grad: Operand, builder: PlanBuilder, outputs: Sequence[Operand]) -> Choice:
    tuning, x = row_for(TABLE, builder.facts), builder.with_axes_joined(task.x, task.axes)
    grads = builder.read_rows(grad.as_column(), grad.ndim, preserve=True)
    output = builder.with_axes_joined(outputs[0], task.axes, is_output=True, dense=True)
    wanted = requested_ranks.quantiles(builder, task.q, task.interpolation, task.omits_nan)
    rows, length, count = x.row_count(x.ndim - 1), x.shape[-1], 2 * wanted.count
    if task.segments:
        rows = task.segments.size - 1
    real = _arithmetic(builder, x.dtype)
    types = (
        KEY_TYPES["uint32" if length < tuning.narrow_index_limit else "uint64"],
        FLOAT32 if real == "float" else FLOAT64,
    )
    terms = _GradientTerms.in_scratch(builder, (rows, count), *types)
    with builder.passing_scratch():
        found, choice = _find(
            builder, order_statistics.selection_of(builder, x, x.ndim - 1, wanted), task.segments, wants_indices=True
        )
        parameters = (key_order(x.dtype, descending=False).type_name, real, tuning.threads)
        kernel = Kernel(_GRADIENT_HEADER, "ListGradientTerms", parameters, tuning.threads)
        fields: dict[str, Any] = {"found": found, "grads": grads, "grad_format": _format(grad.dtype)}
        launch_over_items(builder, tuning, kernel, grad.size, terms=terms.arguments, **fields)
    if wanted.count > 1 and rows:  # One quantile's two terms are for different items.
        terms = terms.sorted_by_item(builder)
    _fill_with_zeros(builder, output)
    kernel = Kernel(_GRADIENT_HEADER, "AddGradientTerms", (real, tuning.threads), tuning.threads)
    fields = {
        "terms": terms.arguments,
        "rows": u64(rows),
        "count": u64(count),
        "length": u64(length),
        "format": _format(x.dtype),
    }
    # The segments of a row all add to it, since the strides of a lone row are 0.
    fields |= {"sums": builder.write_rows(output, output.ndim - 1), "item_bytes": x.dtype.size}
    step = 1
    while step < count:
        launch_over_items(
            builder, tuning, kernel, rows * count, step=u64(step), span=u64(step * _TERMS_PER_SUM), **fields
        )
        step *= _TERMS_PER_SUM
    return choice


class _GradientTerms(NamedTuple):
    """Mirrors GradientTerms in sycl/statistics/quantile_gradient.hpp."""

    items: Operand
    amounts: Operand

    @classmethod
    def in_scratch(cls, builder: PlanBuilder, shape: tuple[int, ...], *types: DType) -> "_GradientTerms":
        size = math.prod(shape)
        return cls(
            *(
                Operand("terms", builder.scratch(size * each.size), each, shape, dense_strides(shape, each))
                for each in types
            )
        )

    @property
    def arguments(self) -> dict[str, Any]:
        items, amounts = (each.as_rows(1) or Rows() for each in self)
        return {"items": IndexRows(items, wide=self.items.dtype.size == 8), "amounts": amounts}

    def sorted_by_item(self, builder: PlanBuilder) -> "_GradientTerms":
        (rows, count), order = self.items.shape, key_order(self.items.dtype, descending=False)
        result = self.in_scratch(builder, self.items.shape, self.items.dtype, self.amounts.dtype)
        keys, sorted_keys = builder.read_rows(self.items, 1), builder.write_rows(result.items, 1)
        payload = Payload(self.amounts, result.amounts)
        plan_sort(builder, RowSort(order, rows, count, 1, keys, sorted_keys, payloads=(payload,)))
        return result


def _find(
    builder: PlanBuilder, task: RowSelect, segments: Operand | None, *, wants_indices: bool
) -> tuple[dict[str, Any], Choice]:
    """Returns the fields of an OrderStatistics. Its launches end before any output is written."""
    if segments:
        return order_statistics.sort_segments(builder, task, segments, indices=wants_indices)
    if task.columns == 0:
        return order_statistics.fields_of(task), Choice("none", "the rows are empty")
    if reason := order_statistics.why_sort(builder, task):
        return order_statistics.sort_into_scratch(builder, task, keys=True, indices=wants_indices), Choice(
            "sort", reason
        )
    return order_statistics.select_into_scratch(builder, task)


def _fill_with_zeros(builder: PlanBuilder, output: Operand) -> None:
    zero = builder.scratch(output.dtype.size)
    launch_zero(builder, zero, output.dtype.size)
    builder.copy(replace(output.packed(zero), strides=(0,) * output.ndim), output)


def _arithmetic(builder: PlanBuilder, *dtypes: DType) -> str:
    if all(each.name != "float64" for each in dtypes):
        return "float"
    if not builder.facts.has_float64:
        raise ValueError(f"{builder.facts.name} has no float64 arithmetic, which a float64 quantile needs")
    return "double"


def _format(dtype: DType) -> int:
    return FLOAT_FORMATS.index(dtype.name) if dtype.kind == "float" else 0
