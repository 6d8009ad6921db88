"""What dpsort needs from an array library: to view, to allocate and to order."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from dpsort.backends.device import Device, Program
from dpsort.backends.discovery import selector_for_host_arrays

Layout = tuple[Hashable, tuple[int, ...], tuple[int, ...]]
"""An array's kind, which is all that matters of it but its address and sizes, then its shape and its strides."""
Allocator = Callable[[tuple[int, ...], tuple[int, ...]], Any]
"""Makes a C-contiguous array, given its shape and its strides in items."""


class Host(NamedTuple):
    """The place of arrays that are copied to a device and back."""

    selector: str

    def __str__(self) -> str:
        return "the host"


def host() -> Host:
    return Host(selector_for_host_arrays())


class ArrayKind(NamedTuple):
    place: Any
    """The device or queue. All arrays of a call must have equal ones."""
    dtype: Any
    misalignment: int
    writable: bool = True
    flavour: Any = None
    """Whatever else results inherit from the first input."""
    objection: str = ""
    """Why the array can't be used, to follow its name in a TypeError."""


class BoundCall(Protocol):
    place: Any
    device: Device
    scratch_bytes: int
    overwritten: frozenset[int]
    """The slots of the inputs that outputs overwrite."""

    def check_items(self, inputs: Sequence[np.ndarray]) -> None:
        """Raises if host arrays hold what the operation refuses."""

    def load(self) -> Program: ...


class Library(ABC):
    name: str
    counts_strides_in_items = False
    frontend: str | None = None
    """The module under frontends/ that takes the calls which the library `defers`."""

    @abstractmethod
    def inspect(self, array: Any) -> tuple[int, Layout]:
        """The first item's address, and all else that matters. Runs on every call, so it is quick."""

    def pointer(self, array: Any) -> int:
        """The first item's address."""
        return self.inspect(array)[0]

    def describe(self, kind: Any) -> ArrayKind:
        return ArrayKind(*kind)

    @abstractmethod
    def device(self, place: Any) -> Device: ...

    @abstractmethod
    def allocator(self, model: ArrayKind, dtype: Any) -> Allocator:
        """For arrays that lie where `model` does."""

    @abstractmethod
    def run(
        self, call: BoundCall, inputs: Sequence[Any], outputs: Sequence[Any], workspace: Any, pointers: list[Any]
    ) -> None:
        """Launches in order with the caller's work. Without a workspace, first puts scratch into `pointers[0]`."""

    def run_and_count(
        self, call: BoundCall, inputs: Sequence[Any], outputs: Sequence[Any], workspace: Any, pointers: list[Any]
    ) -> int:
        """As `run`, where the last output is a count that no kernel reads. Waits for it, and may leave it unwritten."""
        stream = self.cuda_stream(call)
        if stream is None:
            self.run(call, inputs, outputs, workspace, pointers)
            return int(outputs[-1])
        device: Any = call.device
        count: int = device.wait_for_count(
            lambda address: self.run(call, inputs, outputs, workspace, [*pointers[:-1], address]), stream
        )
        return count

    def cuda_stream(self, call: BoundCall) -> int | None:
        """The stream that `run` launches on, if it is CUDA's."""
        return None

    def defers(self, differentiable: Sequence[Any]) -> bool:
        """Whether the library must see the call, to record or transform it."""
        return False

    def is_on_host(self, place: Any) -> bool:
        return isinstance(place, Host)

    def as_numpy(self, array: Any) -> np.ndarray:
        """A view of a host array's memory."""
        raise TypeError(f"{self.name} arrays aren't host arrays")

    def dtype_named(self, name: str) -> Any:
        return np.dtype(name)

    def permute(self, array: Any, axes: tuple[int, ...]) -> Any:
        return array.transpose(axes)

    def first_items(self, array: Any, count: int) -> Any:
        """A copy if a view would keep much more memory alive."""
        return array[:count] if 2 * count >= array.shape[0] else self.copy(array[:count])

    def copy(self, array: Any) -> Any:
        return array.copy()

    def note_overwritten(self, outputs: Sequence[Any]) -> None:  # noqa: B027
        """Tells the library that the caller's arrays change."""
