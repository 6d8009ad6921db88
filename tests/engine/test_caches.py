"""Cached calls and plans: equal arguments that differ get their own, and memory is bounded."""

import gc
import tracemalloc

import numpy as np
import pytest

import dpsort
from dpsort import ArraySpec, moe
from dpsort.engine import footprint
from dpsort.engine.calls import forget
from dpsort.engine.family import Family
from tests.support.planning import H100


class Float(float):
    pass


@pytest.mark.parametrize("kind", [float, np.float32, Float])
def test_the_two_zeros_are_different_arguments(device, kind):
    logits = device.put(np.zeros((2, 8), np.float32))
    for scale in [0.0] * 3 + [-0.0] * 3 + [0.0]:
        weights = device.get(moe.route(logits, 2, scale=kind(scale))[0])
        assert np.signbit(weights).tolist() == [[np.signbit(scale)] * 2] * 2


@pytest.mark.usefixtures("device")
def test_equal_dtypes_that_differ_are_each_returned():
    for dtype in (np.dtype("l", metadata={"enum": {"red": 0}}), np.dtype("l"), np.dtype("q")):
        found = dpsort.sort(np.zeros(3, dtype)).dtype
        assert (found.char, found.metadata) == (dtype.char, dtype.metadata)


@pytest.fixture
def small_caches(monkeypatch):
    monkeypatch.setattr(footprint.PLANS, "limit", 1 << 20)
    monkeypatch.setattr(footprint.CALLS, "limit", 1 << 20)
    forget()
    yield
    forget()


def bound(function, *arguments):
    call = function.operation.caller.resolve(arguments, {})
    call.bind()
    return call


CHANGING = {
    "q": lambda n: (dpsort.quantile, ArraySpec((99,), "float32", H100), [(n + each) / 2000 for each in range(1000)]),
    "kth": lambda n: (dpsort.partition, ArraySpec((9999,), "float32", H100), range(n, n + 1000)),
    "rows for one q": lambda n: (dpsort.quantile, ArraySpec((n + 9,), "float32", H100), [0.5] * 1000),
}


@pytest.mark.usefixtures("small_caches")
@pytest.mark.parametrize("name", CHANGING)
def test_ever_new_calls_keep_to_the_limits(name):
    """Without the limits, they would hold 4 MB or more."""
    bound(*CHANGING[name](0))
    tracemalloc.start()
    try:
        for number in range(50):
            for _ in range(2):  # A call is kept once it recurs.
                bound(*CHANGING[name](number))
        gc.collect()
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held < 2.2 * 2**20


@pytest.mark.usefixtures("small_caches")
def test_a_call_that_fills_a_cache_by_itself_is_not_planned_for_ever(monkeypatch):
    call = (dpsort.quantile, ArraySpec((99,), "float32", H100), [0.5] * 10_000)
    bound(*call), bound(*call)
    assert footprint.PLANS.taken > footprint.PLANS.limit
    monkeypatch.setattr(Family, "prepare", None)
    assert bound(*call) is bound(*call)
