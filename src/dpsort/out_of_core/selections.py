"""Top-k and the k-th value of one row that doesn't fit."""

from typing import Any

import numpy as np

from dpsort.backends.staging import Pieces
from dpsort.ops import selection, sorting
from dpsort.out_of_core.calls import Call
from dpsort.out_of_core.job import Job
from dpsort.out_of_core.runs import SortedRuns
from dpsort.out_of_core.temporaries import add_to_indices, copy, gather


def top_k(job: Job, call: Call) -> None:
    """k may exceed the row's length, as with `lengths` and `segments`."""
    x, (values, indices) = job.flat_columns(call)[0][: call.row_length], (each.reshape(-1) for each in call.outputs)
    options, k = call.options("mode", "nan", "index_dtype"), min(len(values), len(x))
    if k < len(values):
        _pad(job, values[k:], indices[k:], options)
    if not k:
        return

    def candidates_of(part: slice, outputs: list[Any]) -> Call:
        """By index, so that their positions break ties as the indices do."""
        return Call.of(selection.top_k, outputs, x[part], outputs[0].shape[0], sorted="index", **options)

    def calls_of(part: slice) -> list[Call]:
        return [candidates_of(part, [Pieces((min(k, part.stop),), each.dtype) for each in (values, indices)])]

    parts, arrangement = job.parts(len(x), calls_of), call.arguments["sorted"]
    if len(x) // len(parts) < 2 * k:
        return _top_k_by_sorting(job, x, values[:k], indices[:k], _order_of(call), arrangement == "index")
    candidates = [job.temporaries.empty((len(parts), k), each.dtype) for each in (values, indices)]
    with job.portion(1 - k * len(parts) / len(x)):
        for number in job.steps(len(parts)):
            job.run(candidates_of(parts[number], [each[number] for each in candidates]))
            add_to_indices(candidates[1][number], parts[number].start)
    winners = job.temporaries.like(indices[:k])
    job.serve(Call.of(selection.top_k, [values[:k], winners], candidates[0].ravel(), k, sorted=arrangement, **options))
    gather(indices[:k], candidates[1].ravel(), winners)


def kth_value(job: Job, call: Call) -> None:
    """The runs tell which part has the item, and at which place. That part's own selection then gives its index."""
    (x,), (value, index) = job.flat_columns(call), call.outputs
    options = call.options("mode", "nan", "index_dtype")

    def in_part(part: slice, place: int = 0) -> Call:
        return Call.of(selection.kth_value, [value, index], x[part], place, **options)

    with job.portion(9 / 10):
        runs = SortedRuns(job, [x], _order_of(call), also=lambda part: [in_part(part)])
    position = int(runs.positions_of(np.array([call.arguments["k"]]))[0])
    part = next(part for part in runs.parts if position < part.stop)
    job.run(in_part(part, position - part.start))
    index += part.start


def _order_of(call: Call) -> dict[str, Any]:
    return {"descending": call.arguments["mode"] == "largest", "nan": call.arguments["nan"]}


def _top_k_by_sorting(
    job: Job, x: np.ndarray, values: np.ndarray, indices: np.ndarray, order: dict[str, Any], by_index: bool
) -> None:
    """For a k so large that the parts' winners would be most of the row."""
    with job.portion(1 / 2):
        runs = SortedRuns(job, [x], order, indices.dtype)
    if not by_index:
        return runs.merge([values, indices])
    with job.portion(1 / 2):
        runs.merge([None, best_first := job.temporaries.like(indices)])
    job.serve(Call.of(sorting.sort, [indices], best_first))
    gather(values, x, indices)


def _pad(job: Job, values: np.ndarray, indices: np.ndarray, options: dict[str, Any]) -> None:
    """With what the device gives a row that has no keys."""
    outputs, no_keys = [values[:1], indices[:1]], np.zeros(1, np.int64)
    job.run(Call.of(selection.top_k, outputs, np.zeros(1, values.dtype), 1, lengths=no_keys, **options))
    for each in (values, indices):
        copy(each, np.broadcast_to(each[:1].copy(), each.shape))
