"""Many groups to a row: the launches of sycl/select/split_select.hpp and split_band.hpp."""

import math
from typing import Any

from dpsort.plans import structs
from dpsort.plans.arguments import unsigned, unused
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.c_types import U32, U64, CType
from dpsort.plans.plan import Kernel, bits_type, divide_up, round_up
from dpsort.plans.select.task import Arrangement, RowSelect
from dpsort.plans.structs import SEARCH_BIN_BITS
from dpsort.plans.tuning.select import SelectTuning

_KEYS_PER_THREAD_STEP = 16
_BUFFER_SHARE_OF_INPUT = 0.2
_SAMPLES_OF_SLACK = 64
_SPAN_KERNELS = ("SplitCollectBand", "SplitTally", "SplitWriteInOrder")


def state_bytes(tuning: SelectTuning, task: RowSelect) -> int:
    """Scratch for each row's rounds."""
    return _rounds(task) * structs.round_state(task.order.radix_key, _index(tuning, task)).size


def launch_split(builder: PlanBuilder, tuning: SelectTuning, task: RowSelect, *, guesses: bool) -> None:
    facts, tile, index = builder.facts, tuning.split_tile, _index(tuning, task)
    if index.size == 8 and not facts.has_atomic64:
        raise ValueError(f"{facts.name} lacks the 64-bit atomics needed to select from rows of {task.columns} keys")

    resident_per_row = divide_up(facts.compute_units * tile.resident_groups, task.rows)
    columns = max(task.usual_length, 1)
    chunk_size = min(tile.size, round_up(divide_up(columns, resident_per_row), tile.threads * _KEYS_PER_THREAD_STEP))
    chunks = divide_up(columns, chunk_size)
    candidate_bytes = structs.candidate(index, task.order.radix_key).size
    capacity = _buffer_capacity(tuning, task, candidate_bytes) if guesses else 0
    keeps_band = guesses and (task.arrangement == Arrangement.BY_INDEX or capacity < min(1.5 * task.winners, columns))
    shared = {
        "task": task.arguments,
        "row_states": builder.scratch(task.rows * structs.row_state(task.order.radix_key, index).size),
        "round_states": builder.scratch(task.rows * state_bytes(tuning, task)),
        "candidates": builder.scratch(task.rows * capacity * candidate_bytes),
        "capacity": unsigned(index.size, capacity),
        "rounds": _rounds(task),
        "chunk_size": chunk_size,
    }

    def launch(name: str, groups_per_row: int, *more: int, threads: int = tile.threads, **fields: Any) -> None:
        parameters: tuple[str | int, ...] = (task.order.type_name, bits_type(index.size), threads, *more)
        resident = {"SplitCollect": tile.resident_groups, **dict.fromkeys(_SPAN_KERNELS, 2)}.get(name, 1)
        header = "select/split_band.hpp" if name in _SPAN_KERNELS else "select/split_select.hpp"
        kernel = Kernel(header, name, parameters, threads, resident_groups=resident)
        builder.launch(
            kernel, task.rows * groups_per_row, **shared, **unused("round") | fields, groups_per_row=groups_per_row
        )

    # Few groups make the rounds that end at once cheap. SplitTally needs a bin for each.
    striding = min(chunks, divide_up(2 * facts.compute_units, task.rows), 1 << SEARCH_BIN_BITS)
    tallies = builder.scratch(task.rows * striding * index.size)
    launch("SplitGuess", 1, tuning.sample_sizes[-1] * guesses, keeps_band, threads=tuning.few_rows_tile.threads)
    if keeps_band:
        launch("SplitCollectBand", striding, tallies=tallies)
    elif guesses:
        launch("SplitCollect", chunks)
    for number in range(_rounds(task)):
        launch("SplitRound", striding, round=number)
    if task.arrangement == Arrangement.BY_INDEX or (keeps_band and task.arrangement == Arrangement.ANY_ORDER):
        launch("SplitTally", striding, tallies=tallies)
        launch("SplitWriteInOrder", striding, tallies=tallies)
    else:
        launch("SplitWrite", striding)


def _index(tuning: SelectTuning, task: RowSelect) -> CType:
    return U32 if task.columns < tuning.narrow_index_limit else U64


def _rounds(task: RowSelect) -> int:
    return divide_up(8 * task.dtype.size, SEARCH_BIN_BITS) + divide_up(task.columns.bit_length(), SEARCH_BIN_BITS)


def _buffer_capacity(tuning: SelectTuning, task: RowSelect, candidate_bytes: int) -> int:
    """Twice the winners and the sample's uncertainty, as far as the limit on scratch allows."""
    useful = 2 * task.winners + _SAMPLES_OF_SLACK * divide_up(task.usual_length, tuning.sample_sizes[-1])
    affordable = (
        math.floor(_BUFFER_SHARE_OF_INPUT * task.usual_length * task.dtype.size) + tuning.buffer_allowance // task.rows
    )
    return min(useful, affordable // candidate_bytes, task.columns)
