"""Plans `unique` of single keys: by counting where it can, and otherwise as a sort and a pass over its sets."""

from dpsort.plans import scatter
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.key_order import key_order
from dpsort.plans.layout import IndexRows, Operand, Rows
from dpsort.plans.plan import Choice
from dpsort.plans.sort.columns import scratch_indices
from dpsort.plans.sort.task import RowSort
from dpsort.plans.statistics import sets, unique_by_counting
from dpsort.plans.statistics.unique_results import UniqueResults
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.statistics import TABLE


def plan_unique(builder: PlanBuilder, x: Operand, results: UniqueResults, equal_nan: bool) -> Choice:
    if unique_by_counting.serves(x, results, equal_nan):
        return unique_by_counting.plan(builder, row_for(TABLE, builder.facts), x, results)

    task = RowSort(key_order(x.dtype, descending=False), 1, x.size, None, builder.read_rows(x, None))
    if results.has_firsts or results.has_inverse:
        task = task._replace(indices=scratch_indices(builder, task))
    found, choice = sets.sort_into_scratch(builder, task, x.dtype)

    inverse = scatter.NumberRows(results.inverse)
    if results.has_inverse and scatter.pays(builder, x.size, inverse):
        numbers = builder.scratch(4 * x.size)
        in_sorted_order = results._replace(inverse=IndexRows(Rows(numbers)))
        sets.number_sets(builder, found, in_sorted_order, equal_nan=equal_nan, sorts_inverse=True)
        scatter.in_parts(builder, 1, x.size, found.indices.rows, numbers, inverse)
    else:
        sets.number_sets(builder, found, results, equal_nan=equal_nan)
    return choice
