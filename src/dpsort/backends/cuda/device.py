"""An NVIDIA GPU, through its primary context, which CuPy and PyTorch use too."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from dpsort import settings
from dpsort.backends.cuda._launcher import CudaProgram
from dpsort.backends.cuda.bindings import call, driver, raise_launch_error
from dpsort.backends.cuda.compiler import compile_cubin
from dpsort.backends.device import Device, Program
from dpsort.backends.source import Entry
from dpsort.plans.facts import DeviceFacts
from dpsort.plans.plan import Plan

_OLDEST_ARCHITECTURE = 80
_FIRST_WITH_DEPENDENT_LAUNCH = 90
_HOPPER_LIKE = (90, 100, 103)  # 227 KB of local memory for a group.
_DRIVER_ABI = 12000


def device_count() -> int:
    call(driver.cuInit, 0)
    return int(call(driver.cuDeviceGetCount))


@functools.cache
def cuda_device(ordinal: int) -> "CudaDevice":
    return CudaDevice(ordinal)


class CudaDevice(Device):
    def __init__(self, ordinal: int) -> None:
        super().__init__()
        call(driver.cuInit, 0)
        handle = call(driver.cuDeviceGet, ordinal)

        def attribute(name: str) -> int:
            which = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
            return int(call(driver.cuDeviceGetAttribute, which, handle))

        name = call(driver.cuDeviceGetName, 256, handle).split(b"\0")[0].decode()
        self.architecture = 10 * attribute("COMPUTE_CAPABILITY_MAJOR") + attribute("COMPUTE_CAPABILITY_MINOR")
        if self.architecture < _OLDEST_ARCHITECTURE:
            raise ValueError(f"{name} is sm_{self.architecture}; dpsort needs sm_{_OLDEST_ARCHITECTURE} or later")
        self.facts = DeviceFacts(
            name=name,
            backend="cuda",
            family="hopper" if self.architecture in _HOPPER_LIKE else "cuda",
            compute_units=attribute("MULTIPROCESSOR_COUNT"),
            l2_bytes=attribute("L2_CACHE_SIZE"),
            local_bytes=attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
            max_threads=attribute("MAX_THREADS_PER_BLOCK"),
        )
        self._dependent_launch = settings.switch("DPSORT_PDL", default=True)
        self._dependent_launch &= self.architecture >= _FIRST_WITH_DEPENDENT_LAUNCH
        self._context = call(driver.cuDevicePrimaryCtxRetain, handle)
        self._driver_functions = {
            "launch_kernel_ex": _address_of("cuLaunchKernelEx"),
            "get_current_context": _address_of("cuCtxGetCurrent"),
            "set_current_context": _address_of("cuCtxSetCurrent"),
        }

    def is_capturing(self, stream: int) -> bool:
        return stream != 0 and call(driver.cuStreamIsCapturing, stream) != 0

    def wait_for(self, stream: int) -> None:
        with self._current():
            call(driver.cuStreamSynchronize, stream)

    @contextmanager
    def stream_ordered_memory(self, size: int, stream: int) -> Iterator[int]:
        """Memory for the work enqueued meanwhile. Under capture it belongs to the graph."""
        with self._current():
            pointer = call(driver.cuMemAllocAsync, size, stream)
            try:
                yield int(pointer)
            finally:
                call(driver.cuMemFreeAsync, pointer, stream)

    def run_on_host_arrays(
        self, program: Program, scratch_bytes: int, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]
    ) -> None:
        stream = int(driver.CU_STREAM_PER_THREAD)
        with self._current(), ExitStack() as stack:
            sizes = [scratch_bytes, *(array.nbytes for array in (*inputs, *outputs))]
            stack.callback(call, driver.cuStreamSynchronize, stream)
            pointers = [stack.enter_context(self.stream_ordered_memory(max(size, 1), stream)) for size in sizes]
            for array, pointer in zip(inputs, pointers[1:], strict=False):
                call(driver.cuMemcpyHtoDAsync, pointer, array.ctypes.data, array.nbytes, stream)
            program.launch(pointers, stream)
            for array, pointer in zip(outputs, pointers[1 + len(inputs) :], strict=True):
                call(driver.cuMemcpyDtoHAsync, array.ctypes.data, pointer, array.nbytes, stream)

    def _compile(self, entry: Entry) -> bytes:
        return compile_cubin(entry, self.architecture)

    def _load_kernel(self, entry: Entry, binary: bytes) -> int:
        with self._current():
            module = call(driver.cuModuleLoadData, binary)
            function = call(driver.cuModuleGetFunction, module, entry.symbol.encode())
            local_limit = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            call(driver.cuFuncSetAttribute, function, local_limit, entry.kernel.local_bytes)
        return int(function)

    def _make_program(self, plan: Plan, kernels: list[Any]) -> Program:
        context = int(self._context)
        return CudaProgram(plan, kernels, self._driver_functions, context, self._dependent_launch, raise_launch_error)

    @contextmanager
    def _current(self) -> Iterator[None]:
        call(driver.cuCtxPushCurrent, self._context)
        try:
            yield
        finally:
            call(driver.cuCtxPopCurrent)


def _address_of(symbol: str) -> int:
    legacy_stream = driver.CUdriverProcAddress_flags.CU_GET_PROC_ADDRESS_LEGACY_STREAM
    address, _ = call(driver.cuGetProcAddress, symbol.encode(), _DRIVER_ABI, int(legacy_stream))
    if not address:
        raise RuntimeError(f"the NVIDIA driver has no {symbol}; dpsort needs a driver for CUDA 12 or later")
    return int(address)
