"""Cuts a call between its segments."""

import itertools
from collections.abc import Callable

import numpy as np

from dpsort.out_of_core.calls import Call
from dpsort.out_of_core.job import Job
from dpsort.out_of_core.sorts import leave_in_place
from dpsort.out_of_core.temporaries import add_to_indices
from dpsort.plans.plan import divide_up


def cut_between_segments(job: Job, call: Call, one_row: Callable[[Job, Call], None]) -> None:
    """Into groups of about equal weight. One that is still too large is cut again."""
    offsets = _clamped(call.arguments["segments"], len(call.keys))
    count = len(offsets) - 1
    if not _has_a_result_per_segment(call):
        first, last = (offsets[0], offsets[-1]) if len(offsets) else (0, 0)
        for outside in (slice(0, first), slice(last, len(call.keys))):
            leave_in_place(list(call.columns.values()), call, call.outputs, outside)
    if count < 1:
        return

    weights = offsets - offsets[0] + np.arange(count + 1)  # An empty segment has a cost too.
    shares = np.linspace(0, weights[-1], min(divide_up(job.needs(call), job.budget or 1), count) + 1)[1:-1]
    borders = dict.fromkeys([0, *weights.searchsorted(shares).clip(1, count - 1).tolist(), count])
    for first, last in itertools.pairwise(borders):
        with job.portion((weights[last] - weights[first]) / (weights[-1] - weights[first])):
            part = _group(call, offsets, first, last)
            if count > 1:
                job.serve(part)
            elif not job.run_if_it_fits(part):
                one_row(job, part.changed(part.outputs, {}, segments=None))
            if call.gives_indices:
                add_to_indices(part.outputs[-1], int(offsets[first]))


def _has_a_result_per_segment(call: Call) -> bool:
    return call.is_quantile or call.operation.name == "top_k"


def _clamped(offsets: np.ndarray, length: int) -> np.ndarray:
    return offsets.clip(0, min(length, np.iinfo(offsets.dtype).max)).astype(np.int64)


def _group(call: Call, offsets: np.ndarray, first: int, last: int) -> Call:
    """The call on the segments from `first` up to `last` alone."""
    items = slice(offsets[first], offsets[last])
    own = (*[slice(None)] * len(call.q_shape), slice(first, last)) if _has_a_result_per_segment(call) else items
    arrays = {name: array[items] for name, array in call.columns.items()}
    arrays["segments"] = offsets[first : last + 1] - offsets[first]
    return call.changed([each[own] for each in call.outputs], arrays)
