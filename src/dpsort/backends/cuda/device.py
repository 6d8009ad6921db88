"""An NVIDIA GPU. Work goes to the caller's context if that is on this GPU, and otherwise to its primary context."""

import ctypes
import functools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

from dpsort import settings
from dpsort.backends.cuda import gpus
from dpsort.backends.cuda._launcher import CudaProgram
from dpsort.backends.cuda.bindings import address_of, call, driver, raise_error, raise_launch_error
from dpsort.backends.cuda.compiler import Nvrtc
from dpsort.backends.cuda.contexts import beside_captures, on_device
from dpsort.backends.cuda.link import CudaLink
from dpsort.backends.device import Device, Program
from dpsort.backends.source import Entry
from dpsort.plans.plan import Plan

_FIRST_WITH_DEPENDENT_LAUNCH = 90
_LARGEST_PORTABLE_CLUSTER = 8
_NO_COUNT = 0xFFFF_FFFF  # Its high half is zero, so a kernel may write 32 bits or 64.
_POLLS_PER_QUERY = 2000  # About 100 microseconds. Only the driver can tell if the work has failed.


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
        self.link = CudaLink(self.facts.name, int(self._handle), self._primary_context, self._has_memory_pools)
        self._idle_counts: list[ctypes.c_int64] = []
        has_dependent_launch = self.architecture >= _FIRST_WITH_DEPENDENT_LAUNCH
        self._target = {
            "launch_kernel_ex": address_of("cuLaunchKernelEx"),
            "get_current_context": address_of("cuCtxGetCurrent"),
            "set_current_context": address_of("cuCtxSetCurrent"),
            "get_current_device": address_of("cuCtxGetDevice"),
            "stream_is_capturing": address_of("cuStreamIsCapturing"),
            "largest_cluster": address_of("cuOccupancyMaxPotentialClusterSize"),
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
        with self._current(), beside_captures():
            call(driver.cuStreamSynchronize, stream)

    def wait_for_count(self, launch: Callable[[int], None], stream: int) -> int:
        """Calls `launch` with an address in host memory, to which a kernel writes a count once, and polls for that.

        It spares a copy, and the host goes on while the rest of the work runs.
        """
        if self.is_capturing(stream):
            raise RuntimeError("a call that waits for its results' size can't be captured in a CUDA graph; pass size")
        try:
            word = self._idle_counts.pop()
        except IndexError:
            word = self._new_host_word()
        word.value = _NO_COUNT
        launch(ctypes.addressof(word))
        while not _arrives(word) and self._is_busy(stream):
            pass
        count = word.value
        self._idle_counts.append(word)  # Not after an exception, when a kernel may yet write to it.
        return count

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

    def _is_busy(self, stream: int) -> bool:
        """Raises if its work has failed."""
        with self._current(), beside_captures():
            (status,) = driver.cuStreamQuery(stream)
        if status not in (driver.CUresult.CUDA_SUCCESS, driver.CUresult.CUDA_ERROR_NOT_READY):
            raise_error("cuStreamQuery", status)
        return bool(status != driver.CUresult.CUDA_SUCCESS)

    def _new_host_word(self) -> ctypes.c_int64:
        """Pinned, at an address that is the same for the host and for every context."""
        flags = driver.CU_MEMHOSTALLOC_PORTABLE | driver.CU_MEMHOSTALLOC_DEVICEMAP
        with self._current(), beside_captures():
            return ctypes.c_int64.from_address(int(call(driver.cuMemHostAlloc, ctypes.sizeof(ctypes.c_int64), flags)))

    def _load_kernel(self, entry: Entry, binary: bytes) -> int:
        """A library's kernel, unlike a module's function, can be launched in any context."""
        with self._current(), beside_captures():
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

    def _current(self) -> AbstractContextManager[None]:
        return on_device(int(self._handle), self._primary_context)


def _arrives(count: ctypes.c_int64) -> bool:
    """Polls for a while."""
    return any(count.value != _NO_COUNT for _ in range(_POLLS_PER_QUERY))
