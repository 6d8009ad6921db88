"""Plans `rankdata`: a sort, the pass over its sets, and sycl/tables/rank.hpp."""

from typing import Literal, get_args

from dpsort.dtypes import DType
from dpsort.plans import scatter
from dpsort.plans.arguments import NULL, u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.facts import LANES
from dpsort.plans.layout import IndexRows, Rows
from dpsort.plans.plan import Choice, Kernel, bits_type
from dpsort.plans.scatter import NumberRows
from dpsort.plans.sort.columns import scratch_indices
from dpsort.plans.sort.task import RowSort
from dpsort.plans.statistics import sets
from dpsort.plans.statistics.requested_ranks import launch_over_items
from dpsort.plans.statistics.unique_results import UniqueResults
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.statistics import TABLE

Ties = Literal["average", "min", "max", "dense", "ordinal"]
TIES: tuple[Ties, ...] = get_args(Ties)
_KERNELS_TIES = (*TIES, "spread")


def plan_ranks(
    builder: PlanBuilder,
    task: RowSort,
    dtype: DType,
    target: NumberRows,
    ties: Ties | Literal["spread"],
    *,
    omits_nan: bool = False,
) -> Choice:
    """The target gets each key's rank, doubled or spread."""
    tuning, total = row_for(TABLE, builder.facts), task.rows * task.length
    found, choice = sets.sort_into_scratch(builder, task._replace(indices=scratch_indices(builder, task)), dtype)

    size = 4 if total < tuning.narrow_index_limit else 8

    def integers(count: int) -> IndexRows:
        return IndexRows(Rows(builder.scratch(count * size)), size == 8)

    numbers = builder.scratch(4 * total) if scatter.pays(builder, task.length, target) else None
    with builder.passing_scratch():
        set_of_key = integers(total) if ties != "ordinal" else IndexRows()
        starts = integers(total + 1) if ties in ("average", "min", "max") else IndexRows()
        if ties != "ordinal":
            results = UniqueResults(total, inverse=set_of_key, total=integers(1))
            sets.number_sets(builder, found, results, sorts_inverse=True, starts=starts)
        parameters = (task.order.whole_type_name, bits_type(size), tuning.threads, tuning.ranks_in_step)
        launch_over_items(
            builder,
            tuning,
            Kernel("tables/rank.hpp", "RankKeys", parameters, tuning.threads),
            total,
            1 if task.length < LANES * tuning.ranks_in_step else tuning.ranks_in_step,
            order=task.order.arguments,
            sorted=found.keys.base,
            rows=u64(task.rows),
            length=u64(task.length),
            sets=set_of_key.rows.base or NULL,
            starts=starts.rows.base or NULL,
            ties=_KERNELS_TIES.index(ties),
            omits_nan=omits_nan,
            sorted_indices=IndexRows() if numbers else found.indices,
            ranks=NumberRows(IndexRows(Rows(numbers, 4 * task.length))) if numbers else target,
        )
    if numbers:
        scatter.in_parts(builder, task.rows, task.length, found.indices.rows, numbers, target)
    return choice
