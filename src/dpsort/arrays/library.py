"""What dpsort needs from an array library: to view, to allocate and to order."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dpsort.backends.device import Device
from dpsort.backends.discovery import selector_for_host_arrays
from dpsort.prepared import PreparedCall


class Host(NamedTuple):
    """The place of arrays that are copied to a device and back."""

    selector: str

    def __str__(self) -> str:
        return "the host"


def host() -> Host:
    return Host(selector_for_host_arrays())


class ArrayFacts(NamedTuple):
    place: Any
    """The device or queue. All arrays of a call must have equal ones."""
    dtype: Any
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In bytes."""
    misalignment: int
    writable: bool = True
    flavour: Any = None
    """Whatever else results inherit from the first input."""
    objection: str = ""
    """Why the array can't be used, to follow its name in a TypeError."""


class Library(ABC):
    name: str

    @abstractmethod
    def inspect(self, array: Any) -> tuple[int, Hashable]:
        """The first item's address, and a signature of all else that matters. Runs on every call, so it is quick."""

    @abstractmethod
    def pointer(self, array: Any) -> int:
        """The first item's address."""

    @abstractmethod
    def describe(self, signature: Any) -> ArrayFacts: ...

    @abstractmethod
    def device(self, place: Any) -> Device: ...

    @abstractmethod
    def allocator(self, model: ArrayFacts, shape: tuple[int, ...], dtype: Any) -> Callable[[], Any]:
        """A function that makes a C-contiguous array where `model` is."""

    @abstractmethod
    def run(
        self, call: PreparedCall, inputs: Sequence[Any], outputs: Sequence[Any], workspace: Any, pointers: list[Any]
    ) -> None:
        """Launches in order with the caller's work. Without a workspace, first puts scratch into `pointers[0]`."""

    def is_on_host(self, place: Any) -> bool:
        return isinstance(place, Host)

    def dtype_named(self, name: str) -> Any:
        return np.dtype(name)

    def permute(self, array: Any, axes: tuple[int, ...]) -> Any:
        return array.transpose(axes)

    def note_overwritten(self, outputs: Sequence[Any]) -> None:  # noqa: B027
        """Tells the library that the caller's arrays change."""
