"""Memory for host arrays on a GPU with no memory pools, as a virtual one may be."""

import ctypes
from unittest import mock

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from tests.support.planning import H100
from tests.support.reference import assert_same_bits

cuda = pytest.importorskip("dpsort.backends.cuda.device")
RESULTS = cuda.driver.CUresult
STREAM = 5


def cuMemAllocAsync(size, stream):
    return RESULTS.CUDA_ERROR_NOT_SUPPORTED, 0


class Driver:
    """Its memory is the host's. A stream's work waits until the stream is waited for."""

    def __init__(self):
        self.blocks, self.pending, self.capture = {}, [], 0

    def __getattr__(self, name):
        return mock.MagicMock(return_value=(0, 0))

    cuMemAllocAsync = staticmethod(cuMemAllocAsync)

    def cuMemAlloc(self, size):
        block = np.zeros(size, np.uint8)
        self.blocks[block.ctypes.data] = block
        return 0, block.ctypes.data

    def cuMemFree(self, pointer):
        assert not self.pending, "memory is freed under running work"
        del self.blocks[pointer]
        return (0,)

    def cuMemcpyHtoDAsync(self, target, source, size, stream):
        self.pending.append((target, source, size))
        return (0,)

    cuMemcpyDtoHAsync = cuMemcpyHtoDAsync

    def cuStreamSynchronize(self, stream):
        while self.pending:
            ctypes.memmove(*self.pending.pop(0))
        return (0,)

    def cuStreamIsCapturing(self, stream):
        return 0, self.capture


@pytest.fixture
def driver(monkeypatch):
    monkeypatch.setattr(cuda, "driver", stand_in := Driver())
    monkeypatch.setattr(cuda, "_address_of", lambda _: 0)
    monkeypatch.setattr(cuda.gpus, "objection_to", lambda _: "")
    monkeypatch.setattr(cuda.gpus, "facts_of", lambda _: H100)
    monkeypatch.setattr(cuda.gpus, "_attribute", lambda _, name: 0 if name == "MEMORY_POOLS_SUPPORTED" else 9)
    return stand_in


def test_host_arrays_come_back_and_their_memory_is_freed(driver):
    source, target = np.arange(99), np.zeros(99, int)
    copying = mock.Mock(scratch_parts=[64])
    copying.launch = lambda pointers, _: driver.pending.append((pointers[2], pointers[1], source.nbytes))
    cuda.CudaDevice(0).run_on_host_arrays(copying, [source], [target])
    assert_same_bits(target, source)
    assert not driver.blocks


def test_a_capture_is_told_to_bring_a_workspace(driver):
    driver.capture = 1
    with pytest.raises(ValueError, match="needs a workspace"), cuda.CudaDevice(0).stream_ordered_memory(64, STREAM):
        pass


@pytest.mark.only("cuda")
def test_with_the_real_driver(device, monkeypatch):
    monkeypatch.setattr(cuda.cuda_device(0), "_has_memory_pools", False)
    monkeypatch.setattr(cuda.driver, "cuMemAllocAsync", cuMemAllocAsync)
    x = generate("uniform", 1 << 20, "int32")
    assert_same_bits(dpsort.sort(x), np.sort(x))
