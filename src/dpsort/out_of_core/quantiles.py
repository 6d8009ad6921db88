"""The quantiles of one row that doesn't fit."""

import bisect

import numpy as np

from dpsort import dtypes
from dpsort.arrays.numpy import as_numbers, described
from dpsort.distributed.interpolation import as_kernels_take, between_a_pair, blend, places_around
from dpsort.ops import quantiles
from dpsort.out_of_core.calls import Call
from dpsort.out_of_core.job import Job, PartTooLargeError
from dpsort.out_of_core.runs import SortedRuns


def quantile(job: Job, call: Call) -> None:
    """Also `median`, which is that of the two items around the middle."""
    (x,), (result,) = job.flat_columns(call), call.outputs
    if not len(x):
        raise PartTooLargeError(job.needs(call), job.budget)
    q, interpolation = call.arguments.get("q", 0.5), call.arguments.get("interpolation", "linear")
    exact, dtype = (as_numbers(q), described(q.dtype)) if isinstance(q, np.ndarray) else (q, dtypes.FLOAT64)
    fractions = as_kernels_take(np.array(exact, np.float64).ravel(), dtype)
    with job.portion(2 / 3):
        runs = SortedRuns(job, [x], {})
    numbers = sum(_count_numbers(runs.keys[part]) for part in runs.parts)
    (places,), (shares,) = places_around(fractions, np.array([numbers]), len(x), interpolation, call.arguments["nan"])

    def quantiles_of(pairs: np.ndarray, own: np.ndarray) -> np.ndarray:
        found = np.empty((len(own), len(own)), result.dtype)
        options = {"axis": 1, **call.options("float_dtype")}
        if call.operation is quantiles.quantile:
            options |= {"q": own.tolist(), "interpolation": between_a_pair(interpolation)}
        rows = Call.of(call.operation, [found], pairs, **options)
        for part in job.parts(len(own), lambda part: [rows.changed([found[:, part]], {"x": pairs[part]})]):
            job.run(rows.changed([found[:, part]], {"x": pairs[part]}))
        return found

    result[...] = blend(runs.keys_at(places.ravel()).reshape(-1, 2), shares, quantiles_of).reshape(result.shape)


def _count_numbers(run: np.ndarray) -> int:
    """Of an ascending run, which ends with its NaNs."""

    def is_nan(position: int) -> bool:
        (item,) = as_numbers(run[position : position + 1])
        return bool(item != item)

    return bisect.bisect_left(range(len(run)), True, key=is_nan)
