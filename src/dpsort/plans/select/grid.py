"""Many blocks to a row: the launches of sycl/select/grid_search.hpp."""

import math
from typing import Any

from dpsort.plans import structs
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.c_types import U32, U64, CType
from dpsort.plans.facts import LANES, DeviceFacts
from dpsort.plans.plan import Kernel, batch_starts, bits_type, divide_up
from dpsort.plans.select.task import Arrangement, RowSelect
from dpsort.plans.tuning.select import SelectTuning

PATHS = ("split_radix", "split_gvr")
_BITS_PER_ROUND = 9
_DEVIATIONS = 4.5
_CACHES_SHARE_OF_INPUT = 0.2
_LONGEST_PART = 1 << 30
_LEAST_SAMPLE_BITS, _USUAL_SAMPLE_BITS, _MOST_SAMPLE_BITS = 11, 13, 15
_LEAST_CAPACITY = 64
_NARROWING = 32
"""The fullest of a round's bins seldom has more than one in so many of its items."""


def launch(builder: PlanBuilder, tuning: SelectTuning, path: str, task: RowSelect) -> None:
    if _index(tuning, task).size == 8 and not builder.facts.has_atomic64:
        raise ValueError(
            f"{builder.facts.name} lacks the 64-bit atomics needed to select from rows of {task.columns} keys"
        )
    requests, guesses = task.any_client.requests, path == "split_gvr"
    sample_bits, affordable = _sample_bits(tuning, task) * guesses, _affordable_items(tuning, task)
    with_ahead = _admitted(task, sample_bits) + task.winners
    keeps_ahead = task.arrangement == Arrangement.ANY_ORDER and with_ahead <= affordable
    needed = with_ahead if keeps_ahead else _admitted(task, sample_bits)
    if counts_first := guesses and not keeps_ahead and _counts_first(tuning, task):
        sample_bits = min(sample_bits, _LEAST_SAMPLE_BITS)
        needed = _admitted(task, sample_bits) // _NARROWING
    items = max(min(needed, affordable), 1 << sample_bits)
    modes = {"keeps_ahead": keeps_ahead, "counts_first": counts_first}

    batch = int(max(min(affordable // items, requests), 1))
    for first in batch_starts(requests, batch):
        with builder.passing_scratch():
            fields = {"first_request": first, "requests": min(requests - first, batch), **modes}
            _launch_searches(builder, tuning, task, items, sample_bits, fields)


def _launch_searches(
    builder: PlanBuilder, tuning: SelectTuning, task: RowSelect, items: int, sample_bits: int, fields: dict[str, Any]
) -> None:
    """Each search's caches hold `items` in all."""
    tile, client, key, index = tuning.grid_tile, task.any_client, task.order.radix_key, _index(tuning, task)
    searches = task.rows * fields["requests"]
    blocks = _blocks(tuning, builder.facts, task, searches)
    capacity = min(divide_up(items, blocks) + _LEAST_CAPACITY, _LONGEST_PART)
    rounds = (sample_bits > 0) + divide_up(8 * task.dtype.size, _BITS_PER_ROUND)
    rounds += divide_up(task.columns.bit_length(), _BITS_PER_ROUND) if client.needs_indices else 0
    fields |= {
        "task": task.arguments,
        "client": client.fields,
        "rounds": rounds,
        "blocks": blocks,
        "capacity": capacity,
        "searches": builder.scratch(searches * structs.grid_search(key, index).size),
        "round_states": builder.scratch(searches * rounds * structs.grid_round(key, index).size),
        "block_states": builder.scratch(searches * blocks * structs.grid_block(key, index).size),
        "neighbours": builder.scratch(searches * blocks * structs.interval(key, index).size),
        "caches": builder.scratch(searches * blocks * capacity * structs.indexed_key(key, index).size),
    }

    def kernel(header: str, name: str, threads: int = tile.threads, resident_groups: int = 1) -> Kernel:
        parameters = (task.order.type_name, bits_type(index.size), client.type_name, threads)
        return Kernel(
            f"select/{header}.hpp",
            name,
            parameters,
            threads,
            resident_groups=resident_groups,
            includes=(client.header,),
        )

    guess = kernel("grid_guess", "GridGuess")
    builder.launch(guess, searches, **fields, sample_bits=sample_bits, salts_samples=tuning.salts_samples)
    for number in range(rounds + 1):
        builder.launch(
            kernel("grid_search", "GridRound", resident_groups=tile.resident_groups),
            searches * blocks,
            **fields,
            round=number,
        )
    if task.arrangement == Arrangement.LAST_ONLY:
        builder.launch(kernel("grid_select", "GridPut", min(tile.threads, LANES)), searches, **fields)
    else:
        builder.launch(
            kernel("grid_select", "GridWrite", resident_groups=tile.resident_groups), searches * blocks, **fields
        )


def _index(tuning: SelectTuning, task: RowSelect) -> CType:
    return U32 if task.columns < tuning.narrow_index_limit else U64


def _blocks(tuning: SelectTuning, facts: DeviceFacts, task: RowSelect, searches: int) -> int:
    """As many as run at once."""
    resident = facts.compute_units * tuning.grid_tile.resident_groups // searches
    return max(min(resident, task.usual_length // tuning.grid_tile.size), divide_up(task.columns + 1, _LONGEST_PART))


def _wants_few(task: RowSelect) -> bool:
    return task.client is None and task.winners * 1024 < task.usual_length


def _counts_first(tuning: SelectTuning, task: RowSelect) -> bool:
    """A second read costs less than a large sample and full caches, if it is short or there are several searches."""
    size, most = task.rows * task.usual_length * task.dtype.size, tuning.counted_bytes
    return tuning.grid_tile.threads > 1 and not _wants_few(task) and size // task.any_client.requests**2 <= most


def _sample_bits(tuning: SelectTuning, task: RowSelect) -> int:
    """The sample costs time by its size, and the interval by the inverse of that size's root."""
    length_bits = task.usual_length.bit_length()
    if _wants_few(task):
        bits = min(max(length_bits - 17, _LEAST_SAMPLE_BITS), _USUAL_SAMPLE_BITS)
    elif tuning.grid_tile.threads == 1:  # A CPU has no latencies to hide a small row's sample behind.
        bits = min(2 * (length_bits - 1) // 3, _MOST_SAMPLE_BITS)
    else:
        bits = min(max(2 * (length_bits - 7) // 3, _USUAL_SAMPLE_BITS), _MOST_SAMPLE_BITS)
    return min(bits, max(length_bits - 4, 1))


def _admitted(task: RowSelect, sample_bits: int) -> int:
    """By the interval of sycl/select/grid_guess.hpp, with as many deviations again for chance."""
    samples, length = 1 << sample_bits, max(task.usual_length, 1)
    ahead = min(task.winners / length, 0.5)
    inside = 2.25 * _DEVIATIONS * ((samples * ahead * (1 - ahead)) ** 0.5 + 2)
    return min(math.floor((inside + _DEVIATIONS * inside**0.5) / samples * length), length)


def _affordable_items(tuning: SelectTuning, task: RowSelect) -> int:
    """For each row."""
    share = math.floor(_CACHES_SHARE_OF_INPUT * task.usual_length * task.dtype.size)
    item = structs.indexed_key(task.order.radix_key, _index(tuning, task))
    return (share + tuning.cache_allowance // task.rows) // item.size
