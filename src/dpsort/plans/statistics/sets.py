"""A sort, and the pass over its sets of equal keys that `unique`, `group_by` and `rankdata` share.

Mirrors sycl/statistics/sets.hpp.
"""

from typing import NamedTuple

from dpsort.dtypes import KEY_TYPES, DType
from dpsort.plans.arguments import u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.facts import LANES
from dpsort.plans.key_order import key_order
from dpsort.plans.layout import IndexRows, Rows, simplified
from dpsort.plans.plan import Choice, Kernel, bits_type, divide_up, round_up
from dpsort.plans.sort import plan_sort
from dpsort.plans.sort.task import RowSort
from dpsort.plans.statistics.unique_results import UniqueResults
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.statistics import TABLE

_HEADER = "statistics/sets.hpp"
_KEYS_PER_MARK_BYTE = 8
_RESIDENT_GROUPS = 4
_SET_STARTS_BYTES = 16
_LONGEST_STRETCH = 1 << 30
_ABSENT = IndexRows()


class SortedKeys(NamedTuple):
    """Rows that lie back to back in scratch, with NaNs last."""

    dtype: DType
    rows: int
    length: int
    keys: Rows
    indices: IndexRows


def sort_into_scratch(builder: PlanBuilder, task: RowSort, dtype: DType) -> tuple[SortedKeys, Choice]:
    """The indices go where the task says, if anywhere."""
    keys, choice = builder.scratch_rows(task.rows, task.length * dtype.size), Choice("none", "there are no keys")
    if task.length:
        with builder.passing_scratch():
            choice = plan_sort(builder, task._replace(sorted_keys=keys))
    return SortedKeys(dtype, task.rows, task.length, keys, task.indices or _ABSENT), choice


def number_sets(
    builder: PlanBuilder,
    found: SortedKeys,
    results: UniqueResults,
    *,
    equal_nan: bool = True,
    sorts_inverse: bool = False,
    starts: IndexRows = _ABSENT,
) -> None:
    """The sets are numbered through all the rows. With `sorts_inverse`, the inverse is in the sorted keys' order."""
    tuning, dtype, total = row_for(TABLE, builder.facts), found.dtype, found.rows * found.length
    threads, parts = tuning.unique_threads, 2 if dtype.kind == "complex" else 1
    order = key_order(KEY_TYPES[f"float{4 * dtype.size}"] if parts == 2 else dtype, descending=False)
    work, subgroups = max(total, results.size, 1), divide_up(threads, LANES)  # Groups past the last key only pad.
    most_groups = builder.facts.compute_units * tuning.unique_groups_per_unit
    group_length = min(round_up(divide_up(work, most_groups), threads * _KEYS_PER_MARK_BYTE), _LONGEST_STRETCH)
    groups = divide_up(work, group_length)
    shared = {
        "sorted": found.keys.base,
        "stretches": {
            "length": u64(total),
            "stretch_length": group_length // subgroups,
            "marks": builder.scratch(round_up(divide_up(total, _KEYS_PER_MARK_BYTE), LANES)),
            "of_stretches": builder.scratch(groups * subgroups * _SET_STARTS_BYTES),
            "of_groups": builder.scratch(groups * _SET_STARTS_BYTES),
        },
    }
    builder.launch(
        Kernel(_HEADER, "MarkSets", (order.type_name, parts, threads), threads),
        groups,
        order=order.arguments,
        nans_are_equal=equal_nan,
        row_length=u64(found.length if found.rows > 1 else 0),
        **shared,
    )
    builder.launch(
        Kernel(_HEADER, "NumberSets", (bits_type(dtype.size), threads), threads, resident_groups=_RESIDENT_GROUPS),
        groups,
        sorted_indices=simplified(found.indices),
        results=results,
        sorts_inverse=sorts_inverse,
        starts=simplified(starts),
        **shared,
    )
