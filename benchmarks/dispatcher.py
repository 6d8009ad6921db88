"""Every path of top-k that can serve a shape, to set the dispatcher's bounds by and to check them."""

import itertools
from collections.abc import Iterator
from functools import partial

import dpsort
from benchmarks.inputs import rotated
from benchmarks.report import Case, Row
from benchmarks.timing import cuda_time
from dpsort.plans.select.dispatch import METHODS

_FEW_INPUTS = 8
_MOST_KEYS = 1 << 28
_CLOSE = 1.1


def cuda_cases() -> Iterator[Case]:
    """No size is a power of two, since the bounds are."""
    long_rows = itertools.product((1, 5, 20, 50, 150, 400, 2000), (1100, 3000, 7000, 12_000, 30_000, 90_000, 250_000))
    short_rows = itertools.product((3000, 30_000, 1_000_000), (6, 20, 36, 100, 600, 1500))
    for rows, n in itertools.chain(long_rows, short_rows):
        if rows * n <= _MOST_KEYS:
            for k, is_sorted in ((min(30, n // 6), False), (min(2000, n // 4), False), (n // 2, True)):
                name = f"{rows:,} x {n:,}, k = {k:,}{', sorted' * is_sorted}"
                yield Case(name, partial(_each_path, rows, n, k, is_sorted), mean_of="auto against the best path")


def _each_path(rows: int, n: int, k: int, is_sorted: bool) -> Row:
    inputs, times = rotated("normal", (rows, n), "float32", most=_FEW_INPUTS), {}
    options = {"sorted": is_sorted, "index_dtype": "int32"}
    for method in METHODS:
        try:
            plan = dpsort.explain(dpsort.top_k, inputs[0], k, method=method, **options)
        except ValueError:
            continue
        # Split rows take tens of kilobytes each.
        if plan.path not in times and plan.scratch_bytes <= 4 * _MOST_KEYS:
            times[plan.path] = cuda_time(
                [partial(dpsort.top_k, x, k, method=method, **options) for x in inputs], repeats=3
            )
    chosen = dpsort.explain(dpsort.top_k, inputs[0], k, **options).path
    verdict = "" if times[chosen] <= _CLOSE * min(times.values()) else f", over {_CLOSE} times the best"
    return Row(times[chosen], times, note=chosen + verdict).with_fastest_first()
