"""The way between the host and an NVIDIA GPU."""

import ctypes
import functools
import weakref
from typing import Any

import numpy as np

from dpsort.backends.cuda._stream import CudaDriver, CudaStream
from dpsort.backends.cuda.bindings import address_of, call, driver, raise_status
from dpsort.backends.cuda.contexts import beside_captures, in_context, on_device
from dpsort.backends.link import Link, Stream

KEPT_BYTES = 64 << 20
"""Of device memory, between calls. Mapping it anew would take longer than all the rest of a small call."""


class CudaLink(Link):
    def __init__(self, name: str, device: int, primary_context: Any, has_memory_pools: bool) -> None:
        super().__init__(name)
        self._device, self._primary_context, self._has_memory_pools = device, primary_context, has_memory_pools

    def stream(self) -> Stream:
        return CudaStream(self._driver)

    def free_bytes(self) -> int:
        with on_device(self._device, self._primary_context), beside_captures():
            return int(call(driver.cuMemGetInfo)[0])

    def is_pinned(self, address: int, size: int) -> bool:
        """One copy can't span two pinned ranges."""
        attribute = driver.CUpointer_attribute
        with on_device(self._device, self._primary_context):
            status, start = driver.cuPointerGetAttribute(attribute.CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, address)
            if status != 0:
                return False
            length = call(driver.cuPointerGetAttribute, attribute.CU_POINTER_ATTRIBUTE_RANGE_SIZE, address)
        return int(start) <= address <= int(start) + int(length) - size

    def _pinned_bytes(self, size: int) -> np.ndarray:
        """The primary context owns them, since the caller may destroy any other."""
        with in_context(self._primary_context), beside_captures():
            address = int(call(driver.cuMemHostAlloc, size, driver.CU_MEMHOSTALLOC_PORTABLE))
        memory: Any = (ctypes.c_uint8 * size).from_address(address)
        weakref.finalize(memory, _free_pinned, self._primary_context, address).atexit = False
        return np.frombuffer(memory, np.uint8)

    @functools.cached_property
    def _driver(self) -> CudaDriver:
        pool = self._new_pool() if self._has_memory_pools else 0
        return CudaDriver(address_of, raise_status, self._device, int(self._primary_context), pool)

    def _new_pool(self) -> int:
        """The default pool keeps nothing, and its settings are the whole program's."""
        properties = driver.CUmemPoolProps()
        properties.allocType = driver.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
        properties.location.type = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
        properties.location.id = self._device
        with in_context(self._primary_context), beside_captures():
            pool = call(driver.cuMemPoolCreate, properties)
            threshold = driver.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
            call(driver.cuMemPoolSetAttribute, pool, threshold, driver.cuuint64_t(KEPT_BYTES))
        return int(pool)


def _free_pinned(context: Any, address: int) -> None:
    with in_context(context), beside_captures():
        call(driver.cuMemFreeHost, address)
