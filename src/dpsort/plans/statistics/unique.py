"""Plans `unique`: by counting where it can, and otherwise as a sort and the launches of sycl/statistics/unique.hpp."""

from dpsort.dtypes import KEY_TYPES
from dpsort.plans.arguments import NULL, Pointer, u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.facts import LANES
from dpsort.plans.key_order import key_order
from dpsort.plans.layout import IndexRows, Operand, Rows, simplified
from dpsort.plans.plan import Address, Choice, Kernel, bits_type, divide_up, round_up
from dpsort.plans.sort import plan_sort
from dpsort.plans.sort.columns import scratch_indices
from dpsort.plans.sort.task import Payload, RowSort
from dpsort.plans.statistics import unique_by_counting
from dpsort.plans.statistics.unique_results import UniqueResults
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.statistics import TABLE, StatisticsTuning

_HEADER = "statistics/unique.hpp"
_KEYS_PER_MARK_BYTE = 8
_RESIDENT_GROUPS = 4
_SET_STARTS_BYTES = 16
_LONGEST_STRETCH = 1 << 30
_MOST_SCATTERED_IN_PARTS = 1 << 31


def plan_unique(builder: PlanBuilder, x: Operand, outputs: dict[str, Operand], equal_nan: bool, pads: bool) -> Choice:
    tuning, results = row_for(TABLE, builder.facts), UniqueResults.of(builder, outputs, pads)
    if unique_by_counting.serves(x, results, equal_nan):
        return unique_by_counting.plan(builder, tuning, x, results)

    task = RowSort(key_order(x.dtype, descending=False), 1, x.size, None, builder.read_rows(x, None))
    sorted_keys = builder.scratch_rows(1, x.size * x.dtype.size)
    indices = scratch_indices(builder, task) if results.has_firsts or results.has_inverse else None
    choice = Choice("none", "there are no keys")
    if x.size:
        with builder.passing_scratch():
            choice = plan_sort(builder, task._replace(sorted_keys=sorted_keys, indices=indices))

    if indices and _scatters_in_parts(builder, tuning, x.size, results):
        numbers = builder.scratch(4 * x.size)
        _number_sets(builder, tuning, x, sorted_keys, indices, results, equal_nan, numbers)
        _scatter_in_parts(builder, tuning, x.size, indices.rows, numbers, results.inverse)
    else:
        _number_sets(builder, tuning, x, sorted_keys, indices or IndexRows(), results, equal_nan, NULL)
    return choice


def _number_sets(
    builder: PlanBuilder,
    tuning: StatisticsTuning,
    x: Operand,
    sorted_keys: Rows,
    indices: IndexRows,
    results: UniqueResults,
    equal_nan: bool,
    numbers: Pointer,
) -> None:
    threads, parts = tuning.unique_threads, 2 if x.dtype.kind == "complex" else 1
    order = key_order(KEY_TYPES[f"float{4 * x.dtype.size}"] if parts == 2 else x.dtype, descending=False)
    work, subgroups = max(x.size, results.size, 1), divide_up(threads, LANES)  # Groups past the last key only pad.
    most_groups = builder.facts.compute_units * tuning.unique_groups_per_unit
    group_length = min(round_up(divide_up(work, most_groups), threads * _KEYS_PER_MARK_BYTE), _LONGEST_STRETCH)
    groups = divide_up(work, group_length)
    shared = {
        "sorted": sorted_keys.base,
        "stretches": {
            "length": u64(x.size),
            "stretch_length": group_length // subgroups,
            "marks": builder.scratch(round_up(divide_up(x.size, _KEYS_PER_MARK_BYTE), LANES)),
            "of_stretches": builder.scratch(groups * subgroups * _SET_STARTS_BYTES),
            "of_groups": builder.scratch(groups * _SET_STARTS_BYTES),
        },
    }
    mark = Kernel(_HEADER, "MarkSets", (order.type_name, parts, threads), threads)
    builder.launch(mark, groups, order=order.arguments, nans_are_equal=equal_nan, **shared)
    number = Kernel(
        _HEADER, "NumberSets", (bits_type(x.dtype.size), threads), threads, resident_groups=_RESIDENT_GROUPS
    )
    builder.launch(number, groups, sorted_indices=simplified(indices), results=results, numbers=numbers, **shared)


def _scatters_in_parts(builder: PlanBuilder, tuning: StatisticsTuning, length: int, results: UniqueResults) -> bool:
    share, inverse_bytes = tuning.scattered_l2_share, length * (8 if results.inverse.wide else 4)
    is_uncached = share is not None and inverse_bytes > share * builder.facts.l2_bytes
    return results.has_inverse and is_uncached and length <= _MOST_SCATTERED_IN_PARTS


def _scatter_in_parts(
    builder: PlanBuilder, tuning: StatisticsTuning, length: int, indices: Rows, numbers: Address, inverse: IndexRows
) -> None:
    """A stray write that misses the cache costs a read and a write of memory, which is more than a sort's passes do."""
    tile, word = tuning.scatter_tile, KEY_TYPES["uint32"]
    grouped_indices, grouped_numbers = builder.scratch(4 * length), builder.scratch(4 * length)
    payload = Payload(*(Operand("sets", each, word, (length,), (4,)) for each in (numbers, grouped_numbers)))
    low = (tile.size - 1).bit_length()
    order = key_order(word, descending=False, bits=(low, max(int((length - 1).bit_length()), low + 1)))
    plan_sort(builder, RowSort(order, 1, length, None, indices, Rows(grouped_indices), payloads=(payload,)))
    builder.launch(
        tile.kernel(_HEADER, "ScatterSets", (tile.threads, tile.items)),
        divide_up(length, tile.size),
        indices=grouped_indices,
        numbers=grouped_numbers,
        length=length,
        inverse=simplified(inverse),
    )
