"""Streams, graphs and allocators of CuPy and PyTorch."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from tests.support.reference import assert_same_bits
from tests.support.streams import capture, on_new_stream, synchronize

HOST = generate("uniform", 1 << 22, "int32")
both_libraries = pytest.mark.only("cupy", "torch")


@both_libraries
def test_between_pending_kernels_on_another_stream(place):
    x = place.put(HOST)
    dpsort.warmup(dpsort.sort, x)
    with on_new_stream(place):
        for _ in range(300):
            x += 1_234_567
        result = dpsort.sort(x + 1)  # The input is dropped at once, and the next line reuses its memory.
        x = x * 0
        result ^= 5
    synchronize(place)
    assert_same_bits(place.get(result), np.sort(HOST + np.int32(300 * 1_234_567 + 1)) ^ 5)


@both_libraries
def test_threads_on_their_own_streams(place):
    def sort_often(seed):
        host = generate("uniform", 1 << 20, "int32", seed)
        x = place.put(host)
        with on_new_stream(place) as stream:
            results = [dpsort.sort(x) for _ in range(20)]
            stream.synchronize()
        for result in results:
            assert_same_bits(place.get(result), np.sort(host))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(sort_often, range(4)))


@both_libraries
@pytest.mark.parametrize(("shape", "axis"), [((300_000,), 0), ((600, 100), 1), ((40_000, 3), 0)])
def test_graph_replays_on_new_data(place, shape, axis):
    x = place.put(np.zeros(shape, np.int32))
    dpsort.warmup(dpsort.sort_with_indices, x, axis=axis)
    result, replay = capture(place, lambda: dpsort.sort_with_indices(x, axis=axis))
    for distribution in ("uniform", "all_equal", "small_values", "uniform"):
        host = generate(distribution, shape, "int32")
        x[...] = place.put(host)
        replay()
        assert_same_bits(place.get(result.indices), np.argsort(host, axis, stable=True))
        assert_same_bits(place.get(result.values), np.sort(host, axis))


@both_libraries
def test_graph_replays_on_new_segments(place):
    random, length = np.random.default_rng(0), 1_000_000
    x, segments = place.put(np.zeros(length, np.int32)), place.put(np.zeros(2000, np.int32))
    dpsort.warmup(dpsort.sort, x, segments=segments, method="partition")
    result, replay = capture(place, lambda: dpsort.sort(x, segments=segments, method="partition"))
    for distribution, power in (("uniform", 1), ("zipf", 200), ("normal", 20)):
        host, cuts = (
            generate(distribution, length, "int32"),
            np.sort(length * random.random(2000) ** power).astype("i4"),
        )
        cuts[0], cuts[-1] = 0, length
        x[...], segments[...] = place.put(host), place.put(cuts)
        replay()
        assert_same_bits(place.get(result), np.concatenate([np.sort(each) for each in np.split(host, cuts)]))


@both_libraries
def test_each_thread_gets_the_count_of_its_own_unique(place):
    def count_often(seed):
        counts = range(seed + 1, 3000, 97)
        inputs = [place.put(np.arange(100_000, dtype=np.int32) % count) for count in counts]
        synchronize(place)
        with on_new_stream(place) as stream:
            results = [dpsort.unique(x) for x in inputs]
            stream.synchronize()
        for count, result in zip(counts, results, strict=True):
            assert_same_bits(place.get(result), np.arange(count, dtype=np.int32))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count_often, range(4)))


@both_libraries
@pytest.mark.parametrize("index_dtype", ["int32", "int64"])
def test_unique_waits_behind_long_work(place, index_dtype):
    x, empty = place.put(HOST), place.put(HOST[:0])
    assert len(dpsort.unique(empty, index_dtype=index_dtype)) == 0
    dpsort.unique(x, index_dtype=index_dtype)
    for _ in range(100):
        dpsort.sort(x, out=x)
    x &= 1023
    assert_same_bits(place.get(dpsort.unique(x, index_dtype=index_dtype)), np.unique(HOST & 1023))


@both_libraries
def test_a_capture_refuses_unique_without_a_size(place):
    x = place.put(HOST[:1000])
    dpsort.unique(x, size=5)

    def work():
        with pytest.raises(RuntimeError, match="can't be captured in a CUDA graph; pass size"):
            dpsort.unique(x)
        return dpsort.unique(x, size=5)[0]

    result, replay = capture(place, work)
    replay()
    assert_same_bits(place.get(result), np.unique(HOST[:1000])[:5])


@pytest.mark.only("cupy")
def test_captured_scratch_is_not_from_the_pool(place):
    import cupy

    x, out = place.put(HOST), place.junk(HOST.shape, HOST.dtype)
    dpsort.warmup(dpsort.sort, x, out=out.array)
    with cupy.cuda.using_allocator(lambda size: pytest.fail("scratch came from CuPy's allocator")):
        _, replay = capture(place, lambda: dpsort.sort(x, out=out.array))
    replay()
    assert_same_bits(out.read(), np.sort(HOST))


@pytest.mark.only("torch")
def test_out_and_workspace_spare_all_allocation(place):
    import torch

    x = place.put(HOST)
    workspace = place.junk(dpsort.explain(dpsort.sort, x, out=x).scratch_bytes + 1, np.uint8)
    before, version = torch.cuda.memory_stats()["allocation.all.allocated"], x._version
    dpsort.sort(x, out=x, workspace=workspace.array[1:])
    assert torch.cuda.memory_stats()["allocation.all.allocated"] == before
    assert x._version > version, "autograd must learn of the write"
    workspace.read()
    assert_same_bits(place.get(x), np.sort(HOST))


@pytest.mark.only("torch")
def test_tensors_that_are_refused(place):
    import torch

    x = torch.ones(4, device="cuda")
    for tensor, message in [(x.to_sparse(), "dense"), (x.to("meta"), "on meta"), (x._neg_view(), "resolve_neg")]:
        with pytest.raises(TypeError, match=message):
            dpsort.sort(tensor)
    assert dpsort.argsort(x.requires_grad_(), index_dtype=torch.int32).dtype == torch.int32
