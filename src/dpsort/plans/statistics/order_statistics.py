"""Finds a call's order statistics: by the selection kernels, or where they are many, by sorting the rows."""

from typing import Any

from dpsort.plans import structs
from dpsort.plans.arguments import NULL, u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.key_order import key_order
from dpsort.plans.layout import IndexRows, Operand, Rows
from dpsort.plans.offsets import Offsets, raise_offsets
from dpsort.plans.plan import Choice, divide_up
from dpsort.plans.select import plan_select, rows
from dpsort.plans.select.dispatch import choose
from dpsort.plans.select.gaps import read_with_gaps, with_adjacent_keys
from dpsort.plans.select.task import Arrangement, Client, Gaps, RowSelect
from dpsort.plans.sort import plan_sort
from dpsort.plans.sort.columns import scratch_indices
from dpsort.plans.sort.task import RowSort
from dpsort.plans.statistics.requested_ranks import RequestedRanks
from dpsort.plans.tuning import row_for, select, statistics

CLIENTS_HEADER = "statistics/clients.hpp"
_MOST_WITHOUT_A_COPY = 8
"""The docs bound the scratch for so many ranks of one row, which rules out a sort."""


def selection_of(builder: PlanBuilder, x: Operand, axis: int | None, wanted: RequestedRanks) -> RowSelect:
    """Its client writes to scratch, for a later launch. That is set aside by `select_into_scratch`."""
    (keys, gap), length = read_with_gaps(builder, x, axis), x.length(axis)
    client = Client(CLIENTS_HEADER, "WriteOrderStatistics", {"targets": wanted}, wanted.count)
    order, middle = key_order(x.dtype, descending=False), length // 2 + 1
    task = RowSelect(x.dtype, order, keys, x.row_count(axis), length, middle, Arrangement.LAST_ONLY, IndexRows())
    return task._replace(gaps=Gaps(keys=gap), client=client)


def why_sort(builder: PlanBuilder, task: RowSelect) -> str:
    """Empty if selection is the better way."""
    facts, requests = builder.facts, task.any_client.requests
    tuning = row_for(statistics.TABLE, facts)
    if task.order.takes_two_words:
        return "the selection kernels take keys of up to 64 bits"
    if task.columns < tuning.least_searched_row:
        return f"rows under {tuning.least_searched_row} keys are sorted sooner than searched"
    if task.columns >= row_for(select.TABLE, facts).narrow_index_limit and not facts.has_atomic64:
        return "the device has no 64-bit atomics"
    if task.rows == 1 and 0 < requests <= _MOST_WITHOUT_A_COPY:
        return ""
    if not 0 < requests <= max(tuning.most_requests.values()):
        return f"{requests} ranks are found sooner by sorting"
    path = choose(row_for(select.TABLE, facts), facts, task, "auto").path
    is_quickly_sorted = path in rows.PATHS and task.columns <= tuning.quickly_sorted_row
    most = 1 if is_quickly_sorted else tuning.most_requests.get(path, 1)
    most = divide_up(most * min(task.dtype.size, 4), 4)  # Narrow keys take a sort fewer passes.
    run_side_by_side = is_quickly_sorted and task.jobs <= facts.compute_units
    return "" if run_side_by_side or requests <= most else f"{requests} ranks are found sooner by sorting"


def select_into_scratch(builder: PlanBuilder, task: RowSelect) -> tuple[dict[str, Any], Choice]:
    """Returns the fields of an OrderStatistics."""
    found, client = builder.scratch(2 * task.jobs * structs.ORDER_STATISTIC.size), task.any_client
    choice = plan_select(
        builder, task._replace(client=client._replace(fields=client.fields | {"found": found})), "auto"
    )
    return fields_of(task) | {"selected": found}, choice


def sort_into_scratch(
    builder: PlanBuilder, task: RowSelect, *, keys: bool, indices: bool, segments: Offsets | None = None
) -> dict[str, Any]:
    """The same."""
    sort = RowSort(task.order, task.rows, task.columns, None, with_adjacent_keys(builder, task).keys, segments=segments)
    sort = sort._replace(sorted_keys=builder.scratch_rows(task.rows, task.columns * task.dtype.size) if keys else None)
    sort = sort._replace(indices=scratch_indices(builder, sort) if indices else None)
    plan_sort(builder, sort)
    return fields_of(task) | {"sorted": sort.sorted_keys or Rows(), "sorted_indices": sort.indices or IndexRows()}


def sort_segments(
    builder: PlanBuilder, task: RowSelect, segments: Operand, *, indices: bool
) -> tuple[dict[str, Any], Choice]:
    """Returns the fields of an OrderStatistics whose rows are the segments of the task's one row."""
    offsets, fields = raise_offsets(builder, segments, task.columns), fields_of(task)
    if task.columns:
        fields = sort_into_scratch(builder, task, keys=True, indices=indices, segments=offsets)
        for name in ("sorted", "sorted_indices"):
            fields[name] = _for_every_row(fields[name])
    choice = Choice("sort", "one sort serves segments of all lengths")
    return fields | {"rows": u64(offsets.segments), "offsets": offsets.as_indices}, choice


def _for_every_row(one_row: Rows | IndexRows) -> Rows | IndexRows:
    return Rows(one_row.base) if isinstance(one_row, Rows) else one_row._replace(rows=Rows(one_row.rows.base))


def fields_of(task: RowSelect) -> dict[str, Any]:
    """Of an OrderStatistics that has found nothing."""
    sizes = {"rows": u64(task.rows), "length": u64(task.columns), "targets": task.any_client.fields["targets"]}
    absent = {"selected": NULL, "sorted": Rows(), "sorted_indices": IndexRows(), "offsets": IndexRows()}
    return {"order": task.order.arguments, **sizes, **absent}
