"""NumPy arrays, which are copied to a device and back."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from dpsort import dtypes
from dpsort.arrays.library import Allocator, ArrayKind, BoundCall, Layout, Library, host
from dpsort.backends.device import Device
from dpsort.backends.discovery import device_for_host_arrays
from dpsort.backends.host_copies import native
from dpsort.backends.link import device_bytes
from dpsort.backends.parallel import address_of
from dpsort.dtypes import DType

BFLOAT16 = np.dtype([("bfloat16", np.uint16)])
"""Stands for PyTorch's type, which NumPy lacks."""


class NumpyLibrary(Library):
    name = "NumPy"
    pointer = staticmethod(address_of)

    def inspect(self, array: Any) -> tuple[int, Layout]:
        pointer, dtype = self.pointer(array), array.dtype
        flavour = dtype.char, repr(dtype.metadata)  # Equal dtypes may differ in these, and results keep them.
        return pointer, ((host(), dtype, pointer % 16, array.flags.writeable, flavour), array.shape, array.strides)

    def describe(self, kind: Any) -> ArrayKind:
        facts = ArrayKind(*kind)
        if facts.dtype.hasobject:
            return facts._replace(objection=f"has dtype {facts.dtype}, whose items refer to host memory")
        return facts

    def device(self, place: Any) -> Device:
        return device_for_host_arrays(place.selector)

    def allocator(self, model: ArrayKind, dtype: Any) -> Allocator:
        result_type = native(dtype)
        return lambda shape, _: np.empty(shape, result_type)

    def run(
        self, call: BoundCall, inputs: Sequence[Any], outputs: Sequence[Any], workspace: Any, pointers: list[Any]
    ) -> None:
        call.check_items(inputs)
        call.device.link.check_room(device_bytes(call.scratch_bytes, (*inputs, *outputs)))
        call.device.run_on_host_arrays(call.load(), inputs, outputs, bool(call.overwritten))

    def as_numpy(self, array: Any) -> np.ndarray:
        return np.asarray(array)


@functools.lru_cache(maxsize=256)
def described(dtype: np.dtype) -> DType:
    """Of an array from `as_numpy`."""
    return dtypes.KEY_TYPES["bfloat16"] if dtype == BFLOAT16 else dtypes.describe(dtype)


def as_numbers(array: np.ndarray) -> np.ndarray:
    """An array from `as_numpy`, in a type that NumPy can compute with."""
    if described(array.dtype).name == "bfloat16":
        return (array.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return array


LIBRARY = NumpyLibrary()
