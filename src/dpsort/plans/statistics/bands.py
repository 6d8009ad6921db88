"""The launches of sycl/statistics/bands.hpp."""

import math
from typing import Any

from dpsort.plans import structs
from dpsort.plans.arguments import UNUSED, unsigned
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.c_types import U32, U64
from dpsort.plans.plan import Address, Kernel, batch_starts, bits_type, divide_up, round_up
from dpsort.plans.sort.task import RowSort
from dpsort.plans.statistics.requested_ranks import RequestedRanks
from dpsort.plans.structs import SEARCH_BIN_BITS
from dpsort.plans.tuning.statistics import StatisticsTuning

_HEADER = "statistics/bands.hpp"
_MOST_BANDS = 4
_BUFFERS_SHARE = 0.24
_LEAST_STRIDE = 8
_LEAST_SEARCHED_SHARE = 1 << 14
_MOST_KEYS_PER_GROUP = 1 << 30


def why_sort(tuning: StatisticsTuning, builder: PlanBuilder, task: RowSort, count: int) -> str:
    """Empty if bands are the better way to `count` targets in each row."""
    if task.order.takes_two_words:
        return "the selection kernels take keys of up to 64 bits"
    if task.length < tuning.least_banded_row:
        return f"rows under {tuning.least_banded_row} keys are sorted sooner than searched"
    if not 0 < count <= tuning.most_reads * _bands_per_read(tuning):
        return f"{count} places would take more than {tuning.most_reads} reads"
    if task.length >= tuning.narrow_index_limit and not builder.facts.has_atomic64:
        return "the device has no 64-bit atomics"
    return ""


def launch_bands(
    builder: PlanBuilder, tuning: StatisticsTuning, task: RowSort, targets: RequestedRanks, *, wants_indices: bool
) -> Address:
    """Returns where the picks will be. `task` names the rows and their order."""
    picks = builder.scratch(2 * task.rows * targets.count * structs.ORDER_STATISTIC.size)
    index, key_size = U32 if task.length < tuning.narrow_index_limit else U64, task.order.key_size
    rounds = divide_up(8 * key_size, SEARCH_BIN_BITS)
    rounds += divide_up(task.length.bit_length(), SEARCH_BIN_BITS) if wants_indices else 0
    samples = min(tuning.sample.size, max(task.length // _LEAST_STRIDE, 1))
    capacity = round_up(min(math.floor(task.length * _band_share(tuning, samples)), task.length) + 1, 16)
    for first in batch_starts(targets.count, _bands_per_read(tuning)):
        per_row = int(min(targets.count - first, _bands_per_read(tuning)))
        bands = task.rows * per_row
        with builder.passing_scratch():
            fields = {
                "order": task.order.arguments,
                "keys": task.keys,
                "length": unsigned(index.size, task.length),
                "targets": targets,
                "first_target": first,
                "bands_per_row": per_row,
                "bands": builder.scratch(bands * structs.band(task.order.radix_key, index).size),
                "round_states": builder.scratch(
                    2 * bands * rounds * structs.round_state(task.order.radix_key, index).size
                ),
                "buffered_keys": builder.scratch(bands * capacity * key_size),
                "buffered_indices": builder.scratch(bands * capacity * index.size * wants_indices),
                "capacity": unsigned(index.size, capacity),
                "wants_indices": wants_indices,
                "deviations": tuning.deviations,
                "rounds": rounds,
                "picks": picks,
            }
            _launch_batch(builder, tuning, task, (task.order.type_name, bits_type(index.size)), fields)
    return picks


def _launch_batch(
    builder: PlanBuilder, tuning: StatisticsTuning, task: RowSort, types: tuple[str, str], fields: dict[str, Any]
) -> None:
    sample, tile, units = tuning.sample, tuning.collect_tile, builder.facts.compute_units
    bands, fewest = task.rows * fields["bands_per_row"], divide_up(task.length, _MOST_KEYS_PER_GROUP)

    guess = sample.kernel(_HEADER, "GuessBands", (*types, sample.threads, sample.size))
    builder.launch(guess, bands, **fields, round=UNUSED, groups_each=UNUSED)

    parameters = (*types, tile.threads, tile.items // 32, fields["bands_per_row"])
    groups = max(min(divide_up(task.length, tile.size), divide_up(2 * units * tile.resident_groups, task.rows)), fewest)
    collect = tile.kernel(_HEADER, "CollectBands", parameters)
    builder.launch(collect, task.rows * groups, **fields, round=UNUSED, groups_each=groups)

    search = Kernel(_HEADER, "SearchBands", (*types, tuning.search_threads), tuning.search_threads)
    groups = max(min(divide_up(fields["capacity"].value, _LEAST_SEARCHED_SHARE), divide_up(units, bands)), fewest)
    for number, each in enumerate([*[groups] * fields["rounds"], 1]):
        builder.launch(search, 2 * bands * each, **fields, round=number, groups_each=each)


def _band_share(tuning: StatisticsTuning, samples: int) -> Any:
    """Of a row, with room for chance: the widest band's samples, and as many deviations again of their number."""
    widest = 2.25 * tuning.deviations * (samples**0.5 / 2 + 2) + 2
    return (widest + tuning.deviations * widest**0.5) / samples


def _bands_per_read(tuning: StatisticsTuning) -> int:
    """As many as keep the buffers of a long row under a quarter of it."""
    return max(min(int(_BUFFERS_SHARE / _band_share(tuning, tuning.sample.size)), _MOST_BANDS), 1)
