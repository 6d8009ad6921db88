"""The way between the host and a SYCL device."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from dpsort.backends.compiling.limits import free_host_bytes
from dpsort.backends.link import Link, Stream
from dpsort.backends.parallel import copy_bytes
from dpsort.backends.sycl.bindings import dpctl, runtime
from dpsort.backends.sycl.memory import allocate


class SyclLink(Link):
    """`own_queue` and `complete` are the device's."""

    def __init__(self, name: str, queue: Any, own_queue: Callable[[], Any], complete: Callable[..., None]) -> None:
        super().__init__(name)
        self._queue, self._own_queue, self._complete = queue, own_queue, complete
        self.shares_host_memory: bool = queue.sycl_device.is_cpu

    def stream(self) -> Stream:
        return SyclStream(self._own_queue(), self._complete, self.shares_host_memory)

    def free_bytes(self) -> int:
        """Not every GPU's driver tells. The device's whole memory then stands in, until an allocation fails."""
        device = self._queue.sycl_device
        if self.shares_host_memory:
            return min(int(device.global_mem_size), free_host_bytes())
        return int(dpctl.utils.intel_device_info(device).get("free_memory", device.global_mem_size))

    def is_pinned(self, address: int, size: int) -> bool:
        return self.shares_host_memory or all(runtime.is_usm(self._queue, at) for at in (address, address + size - 1))

    def _pinned_bytes(self, size: int) -> np.ndarray:
        try:
            return np.frombuffer(dpctl.memory.MemoryUSMHost(size, queue=self._queue), np.uint8)
        except dpctl.memory.USMAllocationError as error:
            raise MemoryError(f"{size} bytes can't be pinned") from error


class SyclStream:
    """On an in-order queue. Only copies are ever left under way, and its exit waits for those."""

    def __init__(self, queue: Any, complete: Callable[..., None], shares_host_memory: bool) -> None:
        self._queue, self._complete, self._shares_host_memory = queue, complete, shares_host_memory
        self._memory: list[Any] = []
        self._is_copying = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.wait()
        self._memory = []

    def allocate(self, sizes: Sequence[int]) -> list[int]:
        """Each on its own, since a device may limit the size of one allocation."""
        self._memory = []
        self._memory = [allocate(self._queue, size) for size in sizes]
        return [each._pointer for each in self._memory]

    def copy(self, target: int, source: int, size: int) -> None:
        if self._shares_host_memory:
            copy_bytes([(target, source, size)])
        else:
            self._is_copying = True
            runtime.copy(self._queue, target, source, size)

    def launch(self, program: Any, pointers: list[Any]) -> None:
        self._complete(program.launch, pointers, (self._queue, ()))

    def wait(self) -> None:
        if self._is_copying:
            self._complete(self._queue.submit_barrier)
            self._is_copying = False
