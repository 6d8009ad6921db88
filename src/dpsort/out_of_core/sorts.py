"""The sorts and partitions of one row that doesn't fit."""

from collections.abc import Sequence

import numpy as np

from dpsort.ops import sorting
from dpsort.out_of_core.calls import Call
from dpsort.out_of_core.job import Job
from dpsort.out_of_core.runs import SortedRuns
from dpsort.out_of_core.temporaries import copy, gather, in_blocks


def sort(job: Job, call: Call) -> None:
    """Also `argsort`, `sort_with_indices` and `sort_by_key`."""
    columns, outputs, length = job.flat_columns(call), _flat_outputs(call), call.row_length
    leave_in_place(columns, call, outputs, slice(length, len(columns[0])))
    if not length:
        return
    order, index_dtype = call.options("descending", "nan", "bits"), outputs[-1].dtype if call.gives_indices else None
    with job.portion(1 / 2):
        runs = SortedRuns(job, [each[:length] for each in columns], order, index_dtype)
    unwanted = [None] * (call.operation is sorting.argsort)
    runs.merge([*unwanted, *(each[:length] for each in outputs)])


def lexsort(job: Job, call: Call) -> None:
    """A stable sort for each key, which takes its keys in the order that the one before has left."""
    keys, (result,), nan = job.flat_columns(call), _flat_outputs(call), call.arguments["nan"]
    flags = np.broadcast_to(call.arguments["descending"], len(keys)).tolist()
    for number in job.steps(len(keys)):
        order = {"descending": flags[number], "nan": nan}
        if not number:
            job.serve(Call.of(sorting.argsort, [result], keys[0], index_dtype=result.dtype.name, **order))
            continue
        with job.portion(1 / 2):
            gather(ordered := job.temporaries.like(keys[number]), keys[number], result)
            runs = SortedRuns(job, [ordered, result], order)
        runs.merge([None, result])


def partition(job: Job, call: Call) -> None:
    """Also `argpartition`. As on a device: number each key's stretch of the sorted row, and sort by those numbers."""
    (x,), (result,) = job.flat_columns(call), _flat_outputs(call)
    places = sorted({int(each) % len(x) for each in np.ravel(call.arguments["kth"])})
    edges = [0, *(place + side for place in places for side in (0, 1)), len(x)]
    order, numbers = job.temporaries.empty(x.shape, np.int64), job.temporaries.empty(x.shape, np.int32)
    with job.portion(1 / 2):
        job.serve(Call.of(sorting.argsort, [order], x, nan=call.arguments["nan"]))
        for number in range(len(edges) - 1):
            _scatter(numbers, order[edges[number] : edges[number + 1]], number)
    if call.gives_indices:
        job.serve(Call.of(sorting.argsort, [result], numbers, index_dtype=result.dtype.name))
    else:
        with job.portion(1 / 2):
            runs = SortedRuns(job, [numbers, x], {})
        runs.merge([None, result])


def leave_in_place(columns: Sequence[np.ndarray], call: Call, outputs: Sequence[np.ndarray], items: slice) -> None:
    """Gives a sort's flat outputs the items that take no part in it, and their own indices."""
    for output, column in zip(outputs[: len(outputs) - call.gives_indices], columns, strict=False):
        copy(output[items], column[items])
    if call.gives_indices:
        indices, first = outputs[-1][items], items.start
        in_blocks(indices, lambda own: np.copyto(indices[own], np.arange(first + own.start, first + own.stop)))


def _flat_outputs(call: Call) -> list[np.ndarray]:
    """Views, since all but one of a row's axes have length 1. Values keep their further axes."""
    further = [each.shape[call.keys.ndim :] for each in call.columns.values()] + [()]
    return [each.reshape(call.keys.size, *axes) for each, axes in zip(call.outputs, further, strict=False)]


def _scatter(target: np.ndarray, indices: np.ndarray, value: int) -> None:
    in_blocks(indices, lambda own: target.put(indices[own], value))
