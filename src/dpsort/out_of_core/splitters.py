"""Finds where sorted runs on the host must be cut, so that exactly the first r keys of their merge lie before the cuts.

The search is that of `distributed/search.py`, with runs for ranks. It needs its keys on the device, and the runs don't
fit there, so it is given samples. Each run has a window that holds its cut, at first all of it. A step samples the
last key of every block of s keys in the P windows. Let r count from the windows' starts, and take the samples in their
merged order:

- the first (r - P (s - 1)) / s have at most r keys at or before them, so their blocks lie before the cuts;
- the first r / s, rounded up, have at least r, so each run's next sample lies behind its cut.

That leaves under (2 P + 2) s keys in the windows. Once s is 1, both ends of each window are its cut.
"""

from typing import Any

import numpy as np

from dpsort.distributed.search import Digit, Search, count_type, cuts_among_equals
from dpsort.ops import distributed_steps
from dpsort.out_of_core.calls import Call
from dpsort.out_of_core.job import Job, Parts, PartTooLargeError
from dpsort.plans.plan import divide_up

USUAL_SAMPLES = 4096
"""For one place. More would save steps, but each sample misses the cache, or reads a page of a file."""
_SAMPLES_PER_RUN = 64
_LEAST_SAMPLES_PER_RUN = 8  # A step then shrinks the windows to about a quarter.
_MOST_WINDOWS = 1024  # Of one search. Each has up to a few thousand counts on the host.


def find_cuts(job: Job, keys: np.ndarray, runs: Parts, places: Any, order: dict[str, Any]) -> np.ndarray:
    """`[runs, places]` positions in `keys`. `order` has the options by which the runs were sorted."""
    room = _room_for_samples(job, keys)
    samples = min(max(USUAL_SAMPLES, _SAMPLES_PER_RUN * len(runs)), room)
    places, per_search = np.asarray(places, np.int64), max(min(room // samples, _MOST_WINDOWS // len(runs)), 1)
    firsts, lasts = np.array([[run.start] for run in runs]), np.array([[run.stop] for run in runs])
    # Two places need no search: the one before all keys, and the one behind them.
    starts: np.ndarray = np.where(places == len(keys), lasts, firsts)
    ends: np.ndarray = np.where(places == 0, firsts, lasts)
    while (unsettled := np.flatnonzero(np.any(starts < ends, 0))).size:
        for own in np.array_split(unsettled, divide_up(len(unsettled), per_search)):
            wanted = places[own] - starts[:, own].sum(0) + firsts.sum()
            starts[:, own], ends[:, own] = _narrowed(job, keys, order, starts[:, own], ends[:, own], wanted, samples)
    return starts


def check_run_count(job: Job, keys: np.ndarray, count: int) -> None:
    """The samples of so many runs must fit together."""
    if _room_for_samples(job, keys) < _LEAST_SAMPLES_PER_RUN * (count + 1):
        raise PartTooLargeError(2 * keys.itemsize * _LEAST_SAMPLES_PER_RUN * (count + 1), job.budget)


def _room_for_samples(job: Job, keys: np.ndarray) -> int:
    """The other half of the budget is for their counts."""
    return job.budget // 2 // keys.itemsize


def _narrowed(
    job: Job,
    keys: np.ndarray,
    order: dict[str, Any],
    starts: np.ndarray,
    ends: np.ndarray,
    wanted: np.ndarray,
    most_samples: int,
) -> tuple[np.ndarray, np.ndarray]:
    """One step for `[runs, places]` windows."""
    strides = -(-(ends - starts).sum(0) // most_samples)
    counts = (ends - starts) // strides
    totals = counts.sum(0)
    bounds = np.stack([(wanted - len(starts) * (strides - 1)) // strides, -(-wanted // strides)], -1)
    bounds = bounds.clip(0, totals[:, None])

    samples = _Samples(job, keys, order, starts, strides, counts)
    lengths = np.broadcast_to(totals, counts.shape).reshape(-1, 1)
    places = np.tile(np.minimum(bounds, totals[:, None] - 1), (len(starts), 1))
    # A round costs a call, and counts cross no network, so digits are wider than between ranks.
    search = Search(samples, keys.itemsize, lengths, counts.reshape(-1, 1), places, rounds=max(keys.itemsize, 2))
    while search.rounds_left:
        search.narrow()
    before, equal = (each.reshape(*counts.shape, 2) for each in (search.ahead_here, search.inside_here))
    fewest, most = np.moveaxis(cuts_among_equals(before, equal, bounds), -1, 0)
    return starts + fewest * strides, np.minimum(ends, starts + (most + 1) * strides - 1)


class _Samples:
    """A search's `Counter`, whose rows are the windows. Their samples reach the device as one row, with no padding."""

    def __init__(
        self,
        job: Job,
        keys: np.ndarray,
        order: dict[str, Any],
        starts: np.ndarray,
        strides: np.ndarray,
        counts: np.ndarray,
    ) -> None:
        self._job, self._runs = job, len(starts)
        self._order = {name: value for name, value in order.items() if name != "bits"}
        sizes, steps = counts.ravel(), np.tile(strides, len(starts))
        self._begins = sizes.cumsum() - sizes
        first_positions = starts.ravel() + steps - 1 - self._begins * steps
        sampled = keys[first_positions.repeat(sizes) + np.arange(sizes.sum()) * steps.repeat(sizes)]
        self._row = _only_bits(sampled, order.get("bits"))[None]

    def count_up_to(self, buckets: np.ndarray, digit: Digit, most: int) -> np.ndarray:
        counts = np.empty((*buckets.shape[:2], 2**digit.bits), count_type(most))
        in_row = buckets.astype(np.int64)
        in_row[..., 2] += self._begins[:, None]
        flat_buckets, flat_counts = in_row.reshape(1, -1, 4), counts.reshape(1, -1, 2**digit.bits)
        options = {"count_bytes": counts.itemsize, **self._order}

        def counting(own: slice) -> list[Call]:
            given = (self._row, flat_buckets[:, own], *digit)
            return [Call.of(distributed_steps._count_ranks, [flat_counts[:, own]], *given, **options)]

        if counts.size and not self._job.run_if_it_fits(*counting(slice(None))):
            for own in self._job.parts(flat_buckets.shape[1], counting):
                self._job.run(*counting(own))
        return counts

    def add_up(self, counts: np.ndarray) -> np.ndarray:
        by_run = counts.reshape(self._runs, len(counts) // self._runs, *counts.shape[1:])
        return np.tile(by_run.sum(0, counts.dtype), (self._runs, 1, 1))


def _only_bits(keys: np.ndarray, bits: tuple[int, int] | None) -> np.ndarray:
    """Keys whose plain order is that of a sort's `bits`."""
    if bits is None:
        return keys
    return np.asarray(keys.view(f"u{keys.itemsize}") & (1 << int(bits[1])) - (1 << int(bits[0])))
