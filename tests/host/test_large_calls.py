"""What a call in parts promises beside its bits: errors, files, progress, and inputs that survive Ctrl-C."""

import bisect
import contextlib
import errno
import inspect
import io
import logging
import os
import re
import sys
import tracemalloc
from unittest import mock

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from dpsort import out_of_core
from dpsort.backends import device, progress
from dpsort.out_of_core import job, temporaries
from tests.compiling.test_progress import Terminal
from tests.support.reference import assert_same_bits
from tests.test_interrupts import interrupt_at

X = generate("normal", 30_000, "float32")
ORDER = X.argsort(stable=True)


@pytest.fixture
def no_launch(monkeypatch):
    for module in (device, job):
        monkeypatch.setattr(module, "run_staged", mock.Mock(side_effect=AssertionError("a launch")))


class TestErrors:
    @pytest.mark.parametrize("value", ["1GB", "-1", "1e9"])
    def test_a_bad_limit(self, monkeypatch, no_launch, value):
        monkeypatch.setenv("DPSORT_MEMORY_LIMIT", value)
        with pytest.raises(ValueError, match=f"DPSORT_MEMORY_LIMIT must be a whole number, 0 or more, got '{value}'"):
            dpsort.sort(X)

    def test_bad_arguments(self, monkeypatch, no_launch):
        monkeypatch.setenv("DPSORT_MEMORY_LIMIT", "50000")
        with pytest.raises(ValueError, match=r"segments must not decrease, but segments\[2\] is 3"):
            dpsort.sort(X, segments=np.array([0, 20_000, 3]))
        with pytest.raises(ValueError, match="k must be from 0 to 30000"):
            dpsort.top_k(X, 30_001)

    @pytest.mark.parametrize(
        ("function", "limit", "reason"),
        [
            (dpsort.unique, 50_000, "only sorts, selections and quantiles are done in parts"),
            (dpsort.sort, 0, r"even in parts it needs \d+ at a time, and can have 0"),
            (dpsort.median, 2000, r"even in parts it needs \d+ at a time, and can have 2000"),
        ],
    )
    def test_what_cannot_be_served(self, monkeypatch, no_launch, function, limit, reason):
        monkeypatch.setenv("DPSORT_MEMORY_LIMIT", str(limit))
        with pytest.raises(MemoryError) as raised:
            function(X)
        counts = rf"this call needs (\d+) bytes on .+, and \d+ are free, of which DPSORT_MEMORY_LIMIT allows {limit}"
        assert int(re.fullmatch(f"{counts}; {reason}", str(raised.value))[1]) > X.nbytes
        assert raised.value.__context__ is None or raised.value.__suppress_context__

    def test_the_bytes_that_an_error_asks_for_are_enough(self, monkeypatch):
        monkeypatch.setenv("DPSORT_MEMORY_LIMIT", "9")
        with pytest.raises(MemoryError) as raised:
            dpsort.unique(X)
        monkeypatch.setenv("DPSORT_MEMORY_LIMIT", re.search(r"needs (\d+)", str(raised.value))[1])
        assert_same_bits(dpsort.unique(X), np.unique(X))


@pytest.mark.parametrize("name", out_of_core.ONE_ROW)
def test_the_parts_know_every_parameter(name):
    """They would ignore a new one. So teach it to them, and test it in parts, before you add it here."""
    known = "x keys values axis nan index_dtype method out workspace"
    if "sort" in name:
        known += " descending stable bits segments lengths"
    elif name in ("quantile", "median"):
        known += " q interpolation keepdims float_dtype segments"
    else:
        known += " kth k mode sorted hint" + " lengths segments" * (name == "top_k")
    assert set(inspect.signature(getattr(dpsort, name)).parameters) - set(known.split()) == set()


class TestWithNoLimit:
    def test_too_little_free_memory(self, own_link, monkeypatch, caplog):
        monkeypatch.setattr("dpsort.backends.link._UNASKED_BYTES", 0)
        monkeypatch.setattr(own_link, "free_bytes", lambda: 80_000)
        caplog.set_level(logging.INFO, "dpsort")
        assert_same_bits(dpsort.argsort(X), ORDER)
        assert re.search(r"argsort is done in parts of up to 70000 bytes, since .* and 80000 are free", caplog.text)

    def test_allocations_that_fail_though_memory_seems_free(self, own_link, monkeypatch):
        @contextlib.contextmanager
        def stream(real_stream=own_link.stream):
            def allocate(sizes):
                return real.allocate(sizes if sum(sizes) < 60_000 else [1 << 50])

            with real_stream() as real:
                yield mock.Mock(wraps=real, allocate=allocate)

        monkeypatch.setattr(own_link, "stream", stream)
        x = X.copy()
        assert_same_bits(dpsort.sort(x, out=x), X[ORDER])

    @pytest.mark.exhaustive
    @pytest.mark.only("cupy")
    @pytest.mark.skipif("PYTEST_XDIST_WORKER" in os.environ, reason="it would take other tests' memory; pass -n 0")
    def test_an_array_over_the_gpus_free_memory(self, place, caplog):
        import cupy

        x = generate("uniform", 200_000_000, "uint32")
        caplog.set_level(logging.INFO, "dpsort")
        taken = cupy.cuda.runtime.malloc(cupy.cuda.runtime.memGetInfo()[0] - x.nbytes * 3 // 4)
        try:
            found = dpsort.sort(x)
            with pytest.raises(MemoryError, match=r"needs \d{10} bytes on .+, and \d{9} are free; only sorts"):
                dpsort.unique(x)
        finally:
            cupy.cuda.runtime.free(taken)
        assert "sort is done in parts" in caplog.text
        assert_same_bits(found, np.sort(x))


class TestFiles:
    @pytest.fixture
    def mapped(self, tmp_path, monkeypatch):
        """A file that is larger than the host's free memory."""
        monkeypatch.setattr(temporaries, "LEAST_FILE_BYTES", 1)
        monkeypatch.setattr(temporaries, "free_host_bytes", lambda: 20 * X.nbytes)
        np.save(tmp_path / "x.npy", np.tile(X, 40))
        return lambda mode: np.load(tmp_path / "x.npy", mode)

    @pytest.mark.parametrize("in_place", [False, True])
    def test_no_mapped_array_is_copied_whole(self, in_parts, mapped, tmp_path, in_place):
        x = mapped("r+" if in_place else "r")
        out = x if in_place else np.memmap(tmp_path / "out", x.dtype, "w+", shape=x.shape)
        in_parts(dpsort.sort, np.array(x), limit=4_000_000)  # Compiles.
        tracemalloc.start()
        try:
            assert in_parts(dpsort.sort, x, out=out, limit=4_000_000) is out
            assert tracemalloc.get_traced_memory()[1] < x.nbytes // 4
        finally:
            tracemalloc.stop()
        assert_same_bits(out, X[ORDER].repeat(40))

    def test_a_full_disk(self, in_parts, mapped, monkeypatch):
        monkeypatch.setattr("os.posix_fallocate", mock.Mock(side_effect=OSError(errno.ENOSPC, "No space left")))
        with pytest.raises(MemoryError, match=r"needs a file of 4800000 bytes, .*No space left.*TMPDIR"):
            in_parts(dpsort.sort, mapped("r"), limit=4_000_000)

    @pytest.mark.parametrize(("free", "files"), [(8 * X.nbytes, [X.nbytes, ORDER.nbytes]), (12 * X.nbytes, [])])
    def test_only_a_host_that_is_short_of_memory_gets_files(self, in_parts, monkeypatch, free, files):
        monkeypatch.setattr(temporaries, "LEAST_FILE_BYTES", 1)
        monkeypatch.setattr(temporaries, "free_host_bytes", lambda: free)
        monkeypatch.setattr("os.posix_fallocate", reserve := mock.Mock(wraps=os.posix_fallocate))
        assert_same_bits(in_parts(dpsort.argsort, X), ORDER)
        assert [each.args[2] for each in reserve.call_args_list] == files

    def test_a_read_only_file_that_fits_the_device(self, mapped):
        assert_same_bits(dpsort.sort(mapped("r")), X[ORDER].repeat(40))


class TestProgress:
    @pytest.mark.parametrize("function", [dpsort.argsort, dpsort.median, lambda x: dpsort.lexsort((x, x))])
    def test_it_rises_evenly_to_the_end(self, in_parts, monkeypatch, function):
        in_parts(function, X, limit=40_000)
        monkeypatch.setattr(progress.Progress, "update_fraction", (shown := [0]).append)
        in_parts(function, X, limit=40_000)
        assert 0 <= np.diff(shown).min() <= np.diff(shown).max() < 0.2
        assert 0.6 < shown[-1] < 1.001

    @pytest.mark.parametrize("limit", ["", "100000"], ids=["whole", "in parts"])
    def test_a_bar_on_a_terminal_and_a_line_after_a_long_wait_elsewhere(
        self, small_buffers, monkeypatch, caplog, limit
    ):
        monkeypatch.setenv("DPSORT_MEMORY_LIMIT", limit)
        dpsort.sort(X)
        caplog.clear()
        monkeypatch.setattr(progress, "PATIENCE_SECONDS", 0)
        monkeypatch.setattr(sys, "stderr", terminal := Terminal())
        dpsort.sort(X)
        assert re.search(r"dpsort: host arrays: +\d+%.* \r$", terminal.getvalue(), re.DOTALL)

        monkeypatch.setattr(sys, "stderr", io.StringIO())
        dpsort.sort(X)
        assert caplog.messages == []
        for module in (device, job):
            monkeypatch.setattr(module, "HOST_ARRAYS", progress.HOST_ARRAYS._replace(unlogged_seconds=0))
        dpsort.sort(X)
        assert re.fullmatch(r"dpsort: working on host arrays, \d+% done", *caplog.messages)


@pytest.mark.parametrize(("limit", "count"), [("", 100), ("30000", 15)], ids=["whole", "in parts"])
def test_ctrl_c_leaves_what_is_sorted_in_place_untouched_or_complete(small_buffers, monkeypatch, limit, count):
    """At `count` of the points where Python could raise it, and at as many near the end."""
    monkeypatch.setenv("DPSORT_MEMORY_LIMIT", limit)
    given = np.stack([X[:3000], X[-3000:]])
    complete = given[:, given[0].argsort(stable=True)]

    def outcome(point):
        keys, values = both = given.copy()
        was_interrupted = interrupt_at(point, int, dpsort.sort_by_key, keys, values, out=(keys, values))
        assert both.tobytes() in (given.tobytes(), complete.tobytes()), f"a partial result at point {point}"
        return both.tobytes() if was_interrupted else None

    outcome(-9), outcome(-9)  # Later calls find their plans, and so have the same points.
    end = bisect.bisect(range(1 << 18), False, key=lambda point: outcome(point) is None)
    points = [*range(0, end, end // count), *range(end - 5 * count, end, 5)]
    assert {given.tobytes(), complete.tobytes()} <= set(map(outcome, points))
