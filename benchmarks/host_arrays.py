"""Calls on NumPy arrays in wall time, with their copies: beside CuPy, and done in parts beside done whole."""

import os
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from unittest import mock

import numpy as np

import dpsort
from benchmarks.distributions import generate
from benchmarks.inputs import require
from benchmarks.report import Case, Row
from benchmarks.timing import Run, wall_time
from dpsort.engine.outputs import leaves

_LONG = 10**8
_BURST_BYTES = 1 << 20
_ROUNDS = 7
_Work = Callable[[Any], Any]

_IN_PARTS: dict[str, partial[Any]] = {
    "sort": partial(dpsort.sort),
    "argsort": partial(dpsort.argsort),
    "sort along rows of 1,000": partial(dpsort.sort, axis=1),
    "top_k, k = 100": partial(dpsort.top_k, k=100),
    "median": partial(dpsort.median),
}


def cuda_cases() -> Iterator[Case]:
    import cupy

    def in_cupy(name: str) -> _Work:
        return lambda x: getattr(cupy, name)(cupy.asarray(x)).get()

    for name, length in [*(("sort", 10**power) for power in (3, 5, 6, 7, 8)), ("argsort", _LONG)]:
        measure = partial(_beside_peer, getattr(dpsort, name), "CuPy with its copies", in_cupy(name), length)
        yield Case(f"{name}, {length:,} float32", measure, calls=[_described(getattr(dpsort, name), (length,))])
    yield Case(f"sort, {_LONG:,} float32, pinned input and out", _pinned)
    yield from _cases_in_parts(_LONG)


def sycl_cases() -> Iterator[Case]:
    for length in (10**3, 10**7):
        yield Case(f"sort, {length:,} float32", partial(_beside_peer, dpsort.sort, "NumPy", np.sort, length))
    yield from _cases_in_parts(10**7)


def _cases_in_parts(length: int) -> Iterator[Case]:
    for name, work in _IN_PARTS.items():
        shape = (length // 1000, 1000) if "axis" in work.keywords else (length,)
        name = f"{name}, {length:,} float32, in a quarter of the memory"
        yield Case(name, partial(_in_a_quarter, work, shape), calls=[_described(work, shape)])


def _described(work: Any, shape: tuple[int, ...]) -> partial[Any]:
    return partial(work, dpsort.ArraySpec(shape, "float32"))


def _beside_peer(ours: _Work, peer_name: str, peer: _Work, length: int) -> Row:
    x = generate("normal", length, "float32")
    require(np.array_equal(ours(x), peer(x)), f"differs from {peer_name}")
    own, peers = _by_turns(x.nbytes, partial(ours, x), partial(peer, x))
    return Row(own, {peer_name: peers})


def _pinned() -> Row:
    import cupy
    import cupyx

    x, out = (cupyx.empty_pinned(_LONG, np.float32) for _ in range(2))
    x[...] = generate("normal", _LONG, "float32")

    def in_cupy(target: np.ndarray | None) -> Any:
        return cupy.sort(cupy.asarray(x)).get(out=target)

    require(np.array_equal(dpsort.sort(x, out=out), in_cupy(None)), "differs from CuPy")
    own, peers = _by_turns(x.nbytes, partial(dpsort.sort, x, out=out), partial(in_cupy, out))
    return Row(own, {"CuPy with its copies": peers})


def _in_a_quarter(work: partial[Any], shape: tuple[int, ...]) -> Row:
    x = generate("normal", shape, "float32")
    expected = leaves(work(x))
    needed = dpsort.explain(work.func, x, **work.keywords).scratch_bytes + sum(each.nbytes for each in (x, *expected))

    def limited() -> Any:
        with mock.patch.dict(os.environ, DPSORT_MEMORY_LIMIT=str(needed // 4)):
            return work(x)

    require(all(map(np.array_equal, leaves(limited()), expected)), "differs from the call that fits")
    in_parts, whole = _by_turns(x.nbytes, limited, partial(work, x))
    return Row(in_parts, {"when it fits": whole}, note=f"{needed // 4 / 1e6:,.0f} MB of {needed / 1e6:,.0f}")


def _by_turns(size: int, *runs: Run) -> list[float]:
    """So that a change in the host's speed hits all. A time includes freeing the result."""
    repeats = max(_BURST_BYTES // size, 1)
    rounds = [[wall_time(run, repeats=repeats, warm=False) for run in runs] for _ in range(_ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]
