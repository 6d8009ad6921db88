"""An NVIDIA GPU. Work goes to the caller's context if that is on this GPU, and otherwise to its primary context."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from dpsort import settings
from dpsort.backends.cuda import gpus
from dpsort.backends.cuda._launcher import CudaProgram
from dpsort.backends.cuda.bindings import call, driver, raise_launch_error
from dpsort.backends.cuda.compiler import Nvrtc
from dpsort.backends.device import Device, Program
from dpsort.backends.source import Entry
from dpsort.plans.plan import Plan

_FIRST_WITH_DEPENDENT_LAUNCH = 90
_DRIVER_ABI = 12000
_LARGEST_PORTABLE_CLUSTER = 8


@functools.cache
def cuda_device(ordinal: int) -> "CudaDevice":
    return CudaDevice(ordinal)


class CudaDevice(Device):
    def __init__(self, ordinal: int) -> None:
        super().__init__()
        call(driver.cuInit, 0)
        if objection := gpus.objection_to(ordinal):
            raise ValueError(objection)
        self.architecture, self.facts = gpus.architecture_of(ordinal), gpus.facts_of(ordinal)
        self.compiler = Nvrtc(self.architecture)
        self._has_memory_pools = gpus.has_memory_pools(ordinal)
        self._handle = call(driver.cuDeviceGet, ordinal)
        self._primary_context = call(driver.cuDevicePrimaryCtxRetain, self._handle)
        has_dependent_launch = self.architecture >= _FIRST_WITH_DEPENDENT_LAUNCH
        self._target = {
            "launch_kernel_ex": _address_of("cuLaunchKernelEx"),
            "get_current_context": _address_of("cuCtxGetCurrent"),
            "set_current_context": _address_of("cuCtxSetCurrent"),
            "get_current_device": _address_of("cuCtxGetDevice"),
            "stream_is_capturing": _address_of("cuStreamIsCapturing"),
            "largest_cluster": _address_of("cuOccupancyMaxPotentialClusterSize"),
            "primary_context": int(self._primary_context),
            "device": int(self._handle),
            "dependent_launch": settings.switch("DPSORT_PDL", default=True) and has_dependent_launch,
        }

    def is_capturing(self, stream: int) -> bool:
        if stream == 0:
            return False
        status, capture = driver.cuStreamIsCapturing(stream)
        if status != 0 or stream == int(driver.CU_STREAM_PER_THREAD):  # That stream is the current context's.
            with self._current():
                capture = call(driver.cuStreamIsCapturing, stream)
        return bool(capture != 0)

    def wait_for(self, stream: int) -> None:
        with self._current(), _beside_captures():
            call(driver.cuStreamSynchronize, stream)

    @contextmanager
    def stream_ordered_memory(self, size: int, stream: int) -> Iterator[int]:
        """Memory for the work enqueued meanwhile. Under capture it belongs to the graph."""
        with self._current(), ExitStack() as stack:
            if self._has_memory_pools:
                pointer = call(driver.cuMemAllocAsync, size, stream)
                stack.callback(call, driver.cuMemFreeAsync, pointer, stream)
            elif self.is_capturing(stream):
                raise ValueError(f"{self.facts.name} has no memory pools, so a captured call needs a workspace")
            else:
                pointer = call(driver.cuMemAlloc, size)
                stack.callback(call, driver.cuMemFree, pointer)
                stack.callback(call, driver.cuStreamSynchronize, stream)
            yield int(pointer)

    def run_on_host_arrays(self, program: Program, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]) -> None:
        with self._current(), _beside_captures(), ExitStack() as stack:
            # A stream of its own is in nobody's capture, and doesn't join the legacy stream.
            stream = int(call(driver.cuStreamCreate, int(driver.CUstream_flags.CU_STREAM_NON_BLOCKING)))
            stack.callback(call, driver.cuStreamDestroy, stream)
            stack.callback(call, driver.cuStreamSynchronize, stream)
            sizes = [sum(program.scratch_parts), *(array.nbytes for array in (*inputs, *outputs))]
            pointers = [stack.enter_context(self.stream_ordered_memory(max(size, 1), stream)) for size in sizes]
            for array, pointer in zip(inputs, pointers[1:], strict=False):
                call(driver.cuMemcpyHtoDAsync, pointer, array.ctypes.data, array.nbytes, stream)
            program.launch(pointers, stream)
            for array, pointer in zip(outputs, pointers[1 + len(inputs) :], strict=True):
                call(driver.cuMemcpyDtoHAsync, array.ctypes.data, pointer, array.nbytes, stream)

    def _load_kernel(self, entry: Entry, binary: bytes) -> int:
        """A library's kernel, unlike a module's function, can be launched in any context."""
        with self._current(), _beside_captures():
            library = call(driver.cuLibraryLoadData, binary, [], [], 0, [], [], 0)
            kernel = call(driver.cuLibraryGetKernel, library, entry.symbol.encode())
            local_limit = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            call(driver.cuKernelSetAttribute, local_limit, entry.kernel.local_bytes, kernel, self._handle)
            if entry.kernel.cluster_size > _LARGEST_PORTABLE_CLUSTER:
                any_size = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED
                call(driver.cuKernelSetAttribute, any_size, 1, kernel, self._handle)
            call(driver.cuKernelGetFunction, kernel)  # Loads it now, and not in its first launch.
        return int(kernel)

    def _make_program(self, plan: Plan, kernels: list[Any]) -> Program:
        return CudaProgram(plan, kernels, self._target, raise_launch_error)

    @contextmanager
    def _current(self) -> Iterator[None]:
        status, current = driver.cuCtxGetDevice()
        if status == 0 and int(current) == int(self._handle):
            yield
            return
        call(driver.cuCtxPushCurrent, self._primary_context)
        try:
            yield
        finally:
            call(driver.cuCtxPopCurrent)


@contextmanager
def _beside_captures() -> Iterator[None]:
    """By default a thread that allocates or waits fails, and spoils the graph that any thread is capturing."""
    relaxed = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
    usual = call(driver.cuThreadExchangeStreamCaptureMode, relaxed)
    try:
        yield
    finally:
        call(driver.cuThreadExchangeStreamCaptureMode, usual)


def _address_of(symbol: str) -> int:
    legacy_stream = driver.CUdriverProcAddress_flags.CU_GET_PROC_ADDRESS_LEGACY_STREAM
    address, _ = call(driver.cuGetProcAddress, symbol.encode(), _DRIVER_ABI, int(legacy_stream))
    if not address:
        raise RuntimeError(f"the NVIDIA driver has no {symbol}; dpsort needs a driver for CUDA 12 or later")
    return int(address)
