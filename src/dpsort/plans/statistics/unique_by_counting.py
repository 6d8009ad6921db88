"""The launches of sycl/statistics/unique_by_counting.hpp."""

from typing import Any

from dpsort.plans.arguments import NULL
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.facts import LANES
from dpsort.plans.key_order import KeyOrder, key_order
from dpsort.plans.layout import Operand, simplified
from dpsort.plans.plan import Address, Choice, Kernel, divide_up, round_up
from dpsort.plans.statistics.unique_results import UniqueResults
from dpsort.plans.structs import DIGIT_VALUES
from dpsort.plans.tuning.sort import TileShape
from dpsort.plans.tuning.statistics import StatisticsTuning

_HEADER = "statistics/unique_by_counting.hpp"
_MOST_KEYS = 1 << 31
_BINS_PER_KEY = 8  # With more, a sort has less to do than the scan of the bins.
_AMBIGUOUS_KEYS = 2
_PADDING_PER_GROUP = 4096
_LOOK_UPS_IN_FLIGHT = 8


def serves(x: Operand, results: UniqueResults, equal_nan: bool) -> bool:
    """A histogram knows no indices, and can't tell NaNs apart."""
    if x.dtype.size > 2 or results.has_firsts or (x.dtype.kind == "float" and not equal_nan):
        return False
    return (1 << 8 * x.dtype.size) // _BINS_PER_KEY <= x.size <= _MOST_KEYS


def plan(builder: PlanBuilder, tuning: StatisticsTuning, x: Operand, results: UniqueResults) -> Choice:
    order, bins = key_order(x.dtype, descending=False), 1 << 8 * x.dtype.size
    keys = {"order": order.arguments, "keys": builder.read_rows(x, None, preserve=True).base, "length": x.size}
    histograms = _count_parts(builder, tuning, order, keys)
    numbers = builder.scratch(2 * bins) if results.has_inverse else NULL

    most_groups = builder.facts.compute_units * tuning.unique_groups_per_unit
    bin_groups = bins // DIGIT_VALUES
    groups = max(bin_groups, min(divide_up(results.size, _PADDING_PER_GROUP), most_groups) if results.pads else 0)
    kernel = Kernel(_HEADER, "NumberBins", (order.type_name, tuning.threads), tuning.threads)
    fields = {"histograms": histograms, "results": results, "numbers": numbers}
    sets_of_groups = builder.scratch(4 * bin_groups) if groups > 1 else NULL
    if groups > 1:
        builder.launch(kernel, bin_groups, only_counts=True, sets_of_groups=sets_of_groups, **fields)
    builder.launch(kernel, groups, only_counts=False, sets_of_groups=sets_of_groups, **fields)

    if isinstance(numbers, Address):
        tile = TileShape(tuning.unique_threads, _LOOK_UPS_IN_FLIGHT)
        part_length = round_up(divide_up(x.size, most_groups), tile.size)
        builder.launch(
            tile.kernel(_HEADER, "LookUpSets", (order.type_name, tile.threads, tile.items)),
            divide_up(x.size, part_length),
            **keys,
            part_length=part_length,
            numbers=numbers,
            inverse=simplified(results.inverse),
        )
    return Choice("counting", f"a histogram of all {bins} possible keys takes the place of a sort")


def _count_parts(
    builder: PlanBuilder, tuning: StatisticsTuning, order: KeyOrder, keys: dict[str, Any]
) -> dict[str, Any]:
    """Returns a PartHistograms."""
    facts, bins, length = builder.facts, 1 << 8 * order.key_size, keys["length"]
    threads = min(tuning.counting_threads, facts.max_threads)
    most_counters = facts.local_bytes // 4 - _AMBIGUOUS_KEYS * LANES - 1
    slice_size = bins if threads == 1 else min(bins, 1 << most_counters.bit_length() - 1)
    most_parts = max(facts.compute_units // (bins // slice_size), 1)
    part_length = max(round_up(divide_up(length, most_parts), 16), tuning.least_counted_part)
    parts = divide_up(length, part_length)
    histograms = keys | {
        "part_length": part_length,
        "parts": parts,
        "counts": builder.scratch(4 * parts * bins),
        "firsts": builder.scratch(4 * parts * _AMBIGUOUS_KEYS),
    }
    if threads == 1:
        kernel = Kernel(_HEADER, "SerialCountParts", (order.type_name,), threads)
        builder.launch(kernel, parts, histograms=histograms, counts_by_bits=builder.scratch(4 * parts * bins))
    else:
        copies = min(LANES, most_counters // bins) if bins == DIGIT_VALUES else 1
        kernel = Kernel(_HEADER, "CountParts", (order.type_name, threads, slice_size, copies), threads)
        builder.launch(kernel, parts * (bins // slice_size), histograms=histograms)
    return histograms
