"""What a call on host arrays needs of a backend: streams, pinned memory, and the device's free memory."""

import sys
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, Protocol, Self

import numpy as np

from dpsort import settings

ALIGNMENT = 256
"""Of each array in device memory."""
SMALL_BUFFER_BYTES, LARGE_BUFFER_BYTES = 4 << 20, 64 << 20
KEPT_SMALL_BUFFERS = 8
"""Pinned memory is taken from the whole machine. So a device keeps no more of them, and one large one."""

_LIMIT = "DPSORT_MEMORY_LIMIT"
_UNASKED_BYTES = 64 << 20  # A smaller call just tries to allocate, since asking for the free memory takes long.


class DeviceMemoryError(MemoryError):
    """A call on host arrays doesn't fit the device. It has launched nothing."""


class Stream(Protocol):
    """Does its work in order, apart from all of the caller's. On exit it waits for that, and frees its memory."""

    def __enter__(self) -> Self: ...

    def __exit__(self, *error: object) -> None: ...

    def allocate(self, sizes: Sequence[int]) -> list[int]:
        """The addresses of device memory, which takes the place of all that the stream had before."""

    def copy(self, target: int, source: int, size: int) -> None:
        """Between device memory and pinned memory."""

    def launch(self, program: Any, pointers: list[Any]) -> None: ...

    def wait(self) -> None: ...


class PinnedBuffer:
    def __init__(self, items: np.ndarray) -> None:
        self.items, self.address = items, int(items.ctypes.data)


class Link(ABC):
    """The way between the host and one device."""

    def __init__(self, device_name: str) -> None:
        self._device_name = device_name
        self._idle_small: list[PinnedBuffer] = []
        self._idle_large: list[PinnedBuffer] = []
        self._large: Callable[[], PinnedBuffer | None] = lambda: None  # A weak reference, once there is one.

    @abstractmethod
    def stream(self) -> Stream: ...

    @abstractmethod
    def free_bytes(self) -> int: ...

    @abstractmethod
    def is_pinned(self, address: int, size: int) -> bool:
        """Whether a stream copies that host memory at full speed."""

    @abstractmethod
    def _pinned_bytes(self, size: int) -> np.ndarray: ...

    def borrow_buffer(self, traffic: int) -> PinnedBuffer:
        """For a call that moves so many bytes. While one call has the large buffer, others get small ones."""
        if traffic > SMALL_BUFFER_BYTES:
            if self._large() is None:
                self._large = weakref.ref(buffer := self._new_buffer(LARGE_BUFFER_BYTES))
                return buffer
            with suppress(IndexError):
                return self._idle_large.pop()
        try:
            return self._idle_small.pop()
        except IndexError:
            return self._new_buffer(SMALL_BUFFER_BYTES)

    def give_back(self, buffer: PinnedBuffer) -> None:
        """Once no copy uses it. One that isn't given back is freed."""
        if buffer is self._large():
            self._idle_large.append(buffer)
        elif len(buffer.items) == SMALL_BUFFER_BYTES and len(self._idle_small) < KEPT_SMALL_BUFFERS:
            self._idle_small.append(buffer)

    def check_room(self, needed: int) -> None:
        if needed > memory_limit() or (needed > _UNASKED_BYTES and needed > self.free_bytes()):
            raise DeviceMemoryError(self.shortage(needed))

    def shortage(self, needed: int) -> str:
        free, limit = self.free_bytes(), memory_limit()
        capped = f", of which {_LIMIT} allows {limit}" * (limit < free)
        return f"this call needs {needed} bytes on {self._device_name}, and {free} are free{capped}"

    def _new_buffer(self, size: int) -> PinnedBuffer:
        try:
            return PinnedBuffer(self._pinned_bytes(size))
        except MemoryError:  # Drivers copy pageable memory too, though more slowly.
            return PinnedBuffer(np.empty(size, np.uint8))


def memory_limit() -> int:
    return settings.count(_LIMIT, default=sys.maxsize)


def device_bytes(scratch_bytes: int, arrays: Iterable[Any]) -> int:
    """The most that a call on these host arrays allocates."""
    return scratch_bytes + ALIGNMENT + sum([array.nbytes + ALIGNMENT for array in arrays])
