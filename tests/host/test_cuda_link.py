"""Host arrays on their way to an NVIDIA GPU, with memory pools or, as a virtual one may be, with none."""

import ctypes
import functools
import importlib
from types import SimpleNamespace

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from dpsort.backends import link, staging
from tests.support.planning import H100
from tests.support.reference import assert_same_bits

cuda = pytest.importorskip("dpsort.backends.cuda.device")
stand_in = importlib.import_module("tests.host.cuda_driver")
STREAM = 5
SOURCE = generate("uniform", 5001, "int64")


@pytest.fixture(params=[True, False], ids=["pools", "no pools"])
def gpu(request, own_link, monkeypatch):
    """Its `copy` runs a program that copies its input, and checks that the call has left nothing behind.

    `own_link` comes first, or a real GPU might be set up by the stand-in for its driver, and be kept so.
    """
    compiled = stand_in.CompiledCalls()
    bindings = stand_in.Bindings(compiled)
    for name in ("device", "link", "contexts"):
        monkeypatch.setattr(f"dpsort.backends.cuda.{name}.driver", bindings)
    for name in ("device", "link"):
        monkeypatch.setattr(f"dpsort.backends.cuda.{name}.address_of", compiled.address_of)
    monkeypatch.setattr(cuda.gpus, "objection_to", lambda _: "")
    monkeypatch.setattr(cuda.gpus, "facts_of", lambda _: H100)
    monkeypatch.setattr(cuda.gpus, "_attribute", lambda _, name: request.param if "POOLS" in name else 9)
    device = cuda.CudaDevice(0)

    def copy(source, target, after_launch=lambda: None):
        def launch(pointers, stream):
            compiled.pending[stream].append(functools.partial(ctypes.memmove, pointers[2], pointers[1], source.nbytes))
            after_launch()

        context = compiled.thread.context
        try:
            device.run_on_host_arrays(SimpleNamespace(scratch_parts=[64], launch=launch), [source], [target])
        finally:
            assert (compiled.faults, compiled.blocks, compiled.pending) == ([], {}, {})
            assert (compiled.thread.context, compiled.thread.capture_mode) == (context, 0)
        return target

    yield SimpleNamespace(device=device, compiled=compiled, bindings=bindings, copy=copy, has_pools=request.param)
    device.link._idle_small.clear(), device.link._idle_large.clear()  # While the stand-in is there to free them.


def test_a_small_call_makes_one_copy_each_way(gpu):
    assert_same_bits(gpu.copy(SOURCE, np.zeros_like(SOURCE)), SOURCE)
    calls = gpu.compiled.calls
    assert (calls["cuMemcpyAsync"], calls["cuStreamCreate"], calls["cuMemAllocFromPoolAsync"]) == (2, 1, gpu.has_pools)


@pytest.mark.parametrize("step", [1, -1])
def test_no_half_of_a_buffer_is_used_before_its_copy_ends(gpu, small_buffers, step):
    assert_same_bits(gpu.copy(SOURCE[::step], np.zeros_like(SOURCE)[::step]), SOURCE[::step])


@pytest.mark.parametrize(("callers", "used"), [(0, 77), (5, 5), (1005, 77)], ids=["none", "this GPU's", "another's"])
def test_the_stream_is_of_the_callers_context_if_that_is_on_the_gpu(gpu, small_buffers, callers, used):
    gpu.compiled.thread.context = callers
    gpu.copy(SOURCE, np.zeros_like(SOURCE))
    assert set(gpu.compiled.contexts.values()) == {used}


def test_pinned_memory_is_copied_where_it_lies(gpu, small_buffers, monkeypatch):
    source, target = (gpu.device.link._pinned_bytes(SOURCE.nbytes).view(SOURCE.dtype) for _ in range(2))
    source[...] = SOURCE
    monkeypatch.setattr(staging, "copy_bytes", len)
    assert_same_bits(gpu.copy(source, target), SOURCE)
    assert not gpu.device.link.is_pinned(source.ctypes.data, source.nbytes + 1)


def test_surplus_pinned_memory_is_freed(gpu, monkeypatch):
    monkeypatch.setattr(link, "KEPT_SMALL_BUFFERS", 1)
    loans = [gpu.device.link.borrow_buffer(1 << 30) for _ in range(4)]
    assert [len(each.items) for each in loans] == [link.LARGE_BUFFER_BYTES] + [link.SMALL_BUFFER_BYTES] * 3
    while loans:
        gpu.device.link.give_back(loans.pop())
    assert len(gpu.bindings.pinned) == 2


def test_ctrl_c_waits_for_the_work_and_frees_its_memory(gpu):
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gpu.copy(SOURCE, np.zeros_like(SOURCE), interrupt)
    assert_same_bits(gpu.copy(SOURCE, np.zeros_like(SOURCE)), SOURCE)


def test_a_refused_allocation_gives_the_bytes_needed_and_free(gpu):
    gpu.compiled.free_bytes = 999
    with pytest.raises(MemoryError, match=rf"needs {64 + 2 * SOURCE.nbytes} bytes on .*H100.*, and 999 are free$"):
        gpu.copy(SOURCE, np.zeros_like(SOURCE))


def test_a_stream_keeps_its_memory_until_it_needs_more(gpu):
    with gpu.device.link.stream() as stream:
        first, second = stream.allocate([1, 1000])
        assert (second - first, stream.allocate([900])) == (link.ALIGNMENT, [first])
        stream.allocate([9000])
        assert [each.nbytes for each in gpu.compiled.blocks.values()] == [9216]


@pytest.mark.parametrize("gpu", [False], indirect=True)
def test_a_capture_with_no_pools_is_told_to_bring_a_workspace(gpu):
    gpu.bindings.capture = 1
    with pytest.raises(ValueError, match="needs a workspace"), gpu.device.stream_ordered_memory(64, STREAM):
        pass


@pytest.mark.only("cuda")
def test_no_pools_with_the_real_driver(device, monkeypatch):
    real = cuda.cuda_device(0)
    monkeypatch.setattr(real, "link", cuda.CudaLink(real.facts.name, int(real._handle), real._primary_context, False))
    x = generate("uniform", 1 << 22, "int32")
    assert_same_bits(dpsort.sort(x), np.sort(x))
