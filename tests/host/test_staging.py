"""Host arrays of any layout pass through pinned memory in batches, on several threads."""

import itertools
import os
import subprocess
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from dpsort.backends import link, staging
from dpsort.backends.compiling.limits import usable_cores
from dpsort.backends.parallel import address_of, copy_bytes, for_each
from tests.support.reference import assert_same_bits, stable_argsort, take

CUBE = generate("nans_and_zeros", (3, 40, 300), "float32")
ROW = generate("normal", 30_000, "float32")
VIEWS = {
    "dense": CUBE,
    "reversed, with gaps": CUBE[::-1, ::3, ::-1],
    "transposed": CUBE.T,
    "broadcast and read-only": np.broadcast_to(CUBE[0, 0], (20, 300)),
    "big-endian": CUBE.astype(">f4"),
    "unaligned": np.frombuffer(b"x" + CUBE.tobytes(), "f4", offset=1),
}


@pytest.mark.parametrize("name", VIEWS)
def test_each_layout_of_input_and_output(small_buffers, each_way, name):
    x = VIEWS[name]
    values, indices = np.zeros(x.shape[::-1], ">f4").T, np.zeros((*x.shape, 2), np.int64)
    dpsort.sort_with_indices(x, out=(values, indices[..., 0]))
    dense = x.astype("f4")
    assert_same_bits(indices[..., 0], stable_argsort(dense))
    assert_same_bits(values.astype("f4"), take(dense, stable_argsort(dense)))
    assert not indices[..., 1].any()


def test_an_array_that_threads_share_in_place(each_way):
    x = generate("normal", 3_000_001, "float32")
    expected = np.sort(x)
    assert_same_bits(dpsort.sort(x, out=x), expected)


def test_no_strided_array_is_copied_whole():
    table = generate("normal", (1_000_000, 2), "float32")
    dpsort.sort(table[:, 0], out=table[:, 1])
    tracemalloc.start()
    try:
        dpsort.sort(table[:, 0], out=table[:, 1])
        assert tracemalloc.get_traced_memory()[1] < table.nbytes // 20
    finally:
        tracemalloc.stop()
    assert_same_bits(table[:, 1], np.sort(table[:, 0]))


def pinned_like(own_link, array):
    return own_link._pinned_bytes(array.nbytes).view(array.dtype)


def test_pinned_arrays_are_not_staged(small_buffers, each_way, own_link, monkeypatch):
    x, out = pinned_like(own_link, ROW), pinned_like(own_link, ROW)
    x[...] = ROW
    monkeypatch.setattr(staging, "copy_bytes", staged := mock.Mock())
    assert_same_bits(dpsort.sort(x[5:], out=out[:-5]), np.sort(ROW[5:]))
    assert not any(each.args[0] for each in staged.call_args_list)


@pytest.mark.only("cupy")
def test_what_counts_as_pinned_on_cuda(place, own_link):
    import cupy
    import cupyx

    pageable, pinned = np.ones(1 << 20, np.uint8), cupyx.empty_pinned(1 << 20, np.uint8)
    start = pageable.ctypes.data + -pageable.ctypes.data % 4096
    assert (own_link.is_pinned(start, 8192), own_link.is_pinned(pinned.ctypes.data + 8, 8192)) == (False, True)
    cupy.cuda.runtime.hostRegister(start, 8192, 0)
    try:
        assert (own_link.is_pinned(start, 8192), own_link.is_pinned(start, 8193)) == (True, False)
    finally:
        cupy.cuda.runtime.hostUnregister(start)


def test_a_host_that_pins_no_memory_is_served(small_buffers, own_link, monkeypatch):
    monkeypatch.setattr(own_link, "_pinned_bytes", refusal := mock.Mock(side_effect=MemoryError))
    assert_same_bits(dpsort.sort(ROW), np.sort(ROW))
    assert refusal.called


def test_many_callers_leave_few_buffers(small_buffers, own_link, monkeypatch):
    monkeypatch.setattr(link, "KEPT_SMALL_BUFFERS", 1)
    rows = [ROW[: 20_000 + each : 2] for each in range(12)]
    with ThreadPoolExecutor(6) as pool:
        for row, found in zip(rows, pool.map(dpsort.sort, rows), strict=True):
            assert_same_bits(found, np.sort(row))
    assert len(own_link._idle_small) <= len(own_link._idle_large) == 1


@pytest.mark.only("dpnp")
def test_a_forked_child_stages_its_arrays(place):
    script = """if True:
        import os, signal, dpsort, numpy as np
        x = np.arange(3_000_001, 0, -1, np.float32)
        dpsort.sort(x)
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(int((dpsort.sort(x) != x[::-1]).any()))
        os._exit(os.wait()[1] != 0)"""
    assert subprocess.run([sys.executable, "-c", script], env=os.environ | {"DPSORT_DEVICE": "cpu"}).returncode == 0


class TestThreads:
    @pytest.mark.parametrize("size", [0, 1, 300_000, 5_000_003])
    def test_copies_are_whole_and_stay_in_bounds(self, size):
        source, target = generate("uniform", size + 9, "uint8") | 1, np.zeros((2, size + 9), np.uint8)
        copy_bytes([(address_of(row) + 5, address_of(source) + 1, size) for row in target])
        assert_same_bits(target, np.tile(np.pad(source[1 : size + 1], (5, 4)), (2, 1)))

    def test_an_error_ends_the_loop_once_all_calls_have(self):
        started, ended, turns = [], [], itertools.count()

        def work(number):
            started.append(1 / (next(turns) - 3))  # Not by `number`: threads take the GIL in any order.
            time.sleep(0.01)
            ended.append(number)

        with pytest.raises(ZeroDivisionError):
            for_each(1000, work)
        assert 3 <= len(started) == len(ended) < 100

    @pytest.mark.skipif(len(usable_cores(1)) < 2, reason="needs two cores")
    def test_a_loop_is_shared_also_in_a_forked_child(self):
        script = """if True:
            import os, threading
            from dpsort.backends.parallel import for_each
            both = threading.Barrier(2, timeout=60)
            for_each(2, lambda _: both.wait())
            if os.fork() == 0:
                for_each(2, lambda _: both.wait())
                os._exit(7)
            os._exit(os.waitstatus_to_exitcode(os.wait()[1]))"""
        assert subprocess.run([sys.executable, "-c", script]).returncode == 7
