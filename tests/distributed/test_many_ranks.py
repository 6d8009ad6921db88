"""Threads stand in for more ranks than this machine could start. The digits of a search depend on their number."""

import gc
import itertools
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from benchmarks.distributions import generate
from dpsort import distributed
from dpsort.distributed.engine import Engine
from dpsort.distributed.search import _count_ranks
from tests.support.reference import assert_same_bits, stable_argsort

RANKS = 24


class Threads(Engine):
    def __init__(self, rank, posted, barrier):
        self.rank, self.size, self._posted, self._barrier = rank, len(posted), posted, barrier
        self.summed_bytes = []

    def takes(self, memory):
        return True

    def add_up(self, counts):
        self.summed_bytes.append(counts.nbytes)
        return sum(self._from_all(counts))

    def gather(self, memory, sent, received):
        received[:] = np.concatenate(self._from_all(sent.copy()))

    def exchange(self, memory, sent, to_each, received, from_each, longest):
        pieces = [each[self.rank] for each in self._from_all(np.split(sent.copy(), np.cumsum(to_each)))]
        assert [len(each) for each in pieces] == from_each
        received[:] = np.concatenate(pieces)

    def _from_all(self, own):
        self._posted[self.rank] = own
        self._barrier.wait()
        found = list(self._posted)
        self._barrier.wait()
        return found


def on_all_ranks(call, whole):
    """The ranks' results for unequal parts, and the bytes of each sum."""
    ends = np.sort(np.random.default_rng(0).integers(len(whole), size=RANKS - 1))
    posted, barrier = [None] * RANKS, threading.Barrier(RANKS, timeout=300)
    engines = [Threads(rank, posted, barrier) for rank in range(RANKS)]
    with ThreadPoolExecutor(RANKS) as pool:
        return list(pool.map(call, np.split(whole, ends), engines)), engines[0].summed_bytes


@pytest.mark.parametrize(
    ("name", "dtype"),
    [*itertools.product(("uniform", "sixteen_values", "zipf", "timestamps"), ["int64"]), ("nans_and_zeros", "float32")],
)
def test_argsort(name, dtype):
    whole = generate(name, 2000, dtype)
    found, _ = on_all_ranks(distributed.argsort, whole)
    assert_same_bits(np.concatenate(found), stable_argsort(whole))


@pytest.mark.parametrize("repeats", [127, 128, 255, 256])
def test_counts_that_just_fill_a_narrow_type(repeats):
    whole = np.tile(generate("uniform", 9, "int64"), repeats)
    found, _ = on_all_ranks(distributed.argsort, whole)
    assert_same_bits(np.concatenate(found), stable_argsort(whole))


def test_only_buckets_that_need_counts_get_them():
    def summed_bytes(name):
        return on_all_ranks(distributed.argsort, generate(name, 2000, "int64"))[1]

    flag = 8
    assert set(summed_bytes("uniform")[3:]) == {flag}
    assert max(summed_bytes("all_equal")) <= flag + 2 * 2**14  # One bucket, of two bytes a count.


@pytest.mark.parametrize("wrong", [{"nan": "first"}, {"dim": 0}], ids=str)
def test_a_failed_call_keeps_neither_the_part_nor_the_communicator(wrong):
    part, comm = np.ones(3, np.float32), Threads(0, [None], threading.Barrier(1))
    watched = weakref.ref(part), weakref.ref(comm)
    gc.disable()
    try:
        with pytest.raises((TypeError, ValueError), match="on rank 0"):
            distributed.sort(part, comm, **wrong)
        del part, comm
        assert [each() is None for each in watched] == [True, True]
    finally:
        gc.enable()


@pytest.mark.parametrize("count_bytes", [1, 2, 4, 8])
def test_a_bucket_is_counted_within_its_bounds_and_the_row(device, count_bytes):
    keys = np.sort(generate("uniform", (1, 120), "uint8"))
    bounds = [(0, 120), (30, 50), (100, 999), (999, 5), (7, 0)]
    buckets = np.array([[(0, 0, *each) for each in bounds]])
    found = device.get(_count_ranks(device.put(keys), device.put(buckets), 4, 4, count_bytes=count_bytes))
    expected = [np.bincount(keys[0, begin:][:size] >> 4, minlength=16).cumsum() for begin, size in bounds]
    assert_same_bits(found, np.array([expected], f"i{count_bytes}"))
