"""Allocates a SYCL device's memory."""

from collections.abc import Callable
from typing import Any

from dpsort.backends.sycl.bindings import dpctl
from dpsort.backends.sycl.huge_pages import ask_for_huge_pages


def try_allocating(queue: Any, size: int, make: Callable[[], Any]) -> Any:
    """Not a `contextmanager`, whose error would hold the caller's arrays in a cycle from Python 3.12 on."""
    try:
        return make()
    except dpctl.memory.USMAllocationError as error:
        most = queue.sycl_device.max_mem_alloc_size
        limit = f"; it allocates at most {most} at a time" * (size > most)
        raise MemoryError(f"the device has too little memory for {size} bytes{limit}") from error


def allocate(queue: Any, size: int) -> Any:
    memory = try_allocating(queue, size, lambda: dpctl.memory.MemoryUSMDevice(max(size, 1), queue=queue))
    ask_for_huge_pages(memory)
    return memory
