"""NumPy arrays, which are copied to a device and back."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dpsort.arrays.library import Allocator, ArrayKind, BoundCall, Layout, Library, host
from dpsort.backends.device import Device
from dpsort.backends.discovery import device_for_host_arrays


class NumpyLibrary(Library):
    name = "NumPy"

    def inspect(self, array: Any) -> tuple[int, Layout]:
        pointer, dtype = self.pointer(array), array.dtype
        flavour = dtype.char, repr(dtype.metadata)  # Equal dtypes may differ in these, and results keep them.
        return pointer, ((host(), dtype, pointer % 16, array.flags.writeable, flavour), array.shape, array.strides)

    def pointer(self, array: Any) -> int:
        return int(array.ctypes.data)

    def describe(self, kind: Any) -> ArrayKind:
        facts = ArrayKind(*kind)
        if facts.dtype.hasobject:
            return facts._replace(objection=f"has dtype {facts.dtype}, whose items refer to host memory")
        return facts

    def device(self, place: Any) -> Device:
        return device_for_host_arrays(place.selector)

    def allocator(self, model: ArrayKind, dtype: Any) -> Allocator:
        native = _native(dtype)
        return lambda shape, _: np.empty(shape, native)

    def run(
        self, call: BoundCall, inputs: Sequence[Any], outputs: Sequence[Any], workspace: Any, pointers: list[Any]
    ) -> None:
        dense_inputs = [np.ascontiguousarray(array, _native(array.dtype)) for array in inputs]
        call.check_items(dense_inputs)
        dense_outputs = [
            array if _is_dense(array) else np.empty(array.shape, _native(array.dtype)) for array in outputs
        ]
        call.device.run_on_host_arrays(call.load(), dense_inputs, dense_outputs)
        for output, dense in zip(outputs, dense_outputs, strict=True):
            if dense is not output:
                output[...] = dense


def _native(dtype: np.dtype) -> np.dtype:
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def _is_dense(array: np.ndarray) -> bool:
    return array.flags.c_contiguous and array.dtype.isnative


LIBRARY = NumpyLibrary()
