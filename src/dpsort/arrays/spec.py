"""Descriptions of arrays, for the calls that are planned and not run."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from dpsort import dtypes
from dpsort.arrays.library import Allocator, ArrayKind, BoundCall, Layout, Library
from dpsort.backends.absent import AbsentDevice
from dpsort.backends.device import Device
from dpsort.backends.discovery import device_for_host_arrays, selector_for_host_arrays
from dpsort.plans.facts import DeviceFacts
from dpsort.plans.layout import dense_strides
from dpsort.plans.variables import is_integer


@dataclass(frozen=True)
class ArraySpec:
    """Stands for a new C-contiguous array in `explain` and `warmup`.

    Args:
        shape: A tuple of sizes. For `warmup`, one may be a `range`.
        dtype: A name, or any accepted library's dtype.
        device: As `DPSORT_DEVICE` spells it, such as "cuda:1" or "cpu". By default, where host arrays would go.
    """

    shape: tuple[Any, ...]
    dtype: Any
    device: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.shape, tuple) or not all(is_integer(n) or isinstance(n, range) for n in self.shape):
            raise TypeError(f"shape must be a tuple of integers and ranges, got {self.shape!r}")
        ends = [end for size in self.shape for end in ([*size[:1], *size[-1:]] if isinstance(size, range) else [size])]
        if any(end < 0 for end in ends):
            raise ValueError(f"shape must have no negative size, got {self.shape}")
        if dtypes.parse(self.dtype) is None:
            raise TypeError(f"dtype must name a type, got {self.dtype!r}")
        if not isinstance(self.device, str | DeviceFacts | Device | None):
            raise TypeError(f'device must be a string such as "cuda:0" or "cpu", got {self.device!r}')


class SpecLibrary(Library):
    name = "described"

    def inspect(self, array: Any) -> tuple[int, Layout]:
        if any(isinstance(size, range) for size in array.shape):
            raise TypeError(f"only warmup takes a range of sizes, got shape {array.shape}")
        dtype: Any = dtypes.parse(array.dtype)
        shape, place = tuple(map(int, array.shape)), array.device or selector_for_host_arrays()
        return self.address_of(array), ((place, dtype, 0), shape, dense_strides(shape, dtype))

    def address_of(self, array: Any) -> int:
        """Far from any other's, so that a call is in place only if `out` is the very object that an input is."""
        return id(array) << 64

    def device(self, place: Any) -> Device:
        if isinstance(place, DeviceFacts):
            return _absent_device(place)
        return place if isinstance(place, Device) else device_for_host_arrays(place)

    def allocator(self, model: ArrayKind, dtype: Any) -> Allocator:
        self._refuse()

    def run(
        self, call: BoundCall, inputs: Sequence[Any], outputs: Sequence[Any], workspace: Any, pointers: list[Any]
    ) -> None:
        self._refuse()

    def note_overwritten(self, outputs: Sequence[Any]) -> None:
        self._refuse()

    def _refuse(self) -> NoReturn:
        raise TypeError("an ArraySpec has no contents; it is for dpsort.explain and dpsort.warmup")


_absent_device = functools.lru_cache(maxsize=64)(AbsentDevice)

LIBRARY = SpecLibrary()
