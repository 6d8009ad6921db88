"""CuPy arrays."""

from collections.abc import Sequence
from typing import Any

import cupy

from dpsort.arrays.library import Allocator, ArrayKind, BoundCall, Layout, Library
from dpsort.backends.cuda.device import CudaDevice, cuda_device


class CupyLibrary(Library):
    name = "CuPy"

    def inspect(self, array: Any) -> tuple[int, Layout]:
        data = array.data
        return data.ptr, ((data.device_id, array.dtype, data.ptr % 16), array.shape, array.strides)

    def pointer(self, array: Any) -> int:
        return int(array.data.ptr)

    def describe(self, kind: Any) -> ArrayKind:
        ordinal, *others = kind
        return ArrayKind(cupy.cuda.Device(ordinal), *others)

    def device(self, place: Any) -> CudaDevice:
        return cuda_device(place.id)

    def allocator(self, model: ArrayKind, dtype: Any) -> Allocator:
        ordinal = model.place.id
        return lambda shape, _: _empty(ordinal, shape, dtype)

    def copy(self, array: Any) -> Any:
        with array.device:  # CuPy copies to its current device.
            return array.copy()

    def run(
        self, call: BoundCall, inputs: Sequence[Any], outputs: Sequence[Any], workspace: Any, pointers: list[Any]
    ) -> None:
        ordinal, program = call.place.id, call.load()
        stream = cupy.cuda.get_current_stream(ordinal).ptr
        if workspace is None and call.scratch_bytes:
            device = cuda_device(ordinal)
            if device.is_capturing(stream):
                # CuPy's pool knows nothing of graphs, and would hand the graph's scratch to someone else.
                with device.stream_ordered_memory(call.scratch_bytes, stream) as pointers[0]:
                    program.launch(pointers, stream)
                return
            workspace = _empty(ordinal, (call.scratch_bytes,), cupy.uint8)
            pointers[0] = workspace.data.ptr
        program.launch(pointers, stream)

    def cuda_stream(self, call: BoundCall) -> int:
        return int(cupy.cuda.get_current_stream(call.place.id).ptr)


def _empty(ordinal: int, shape: tuple[int, ...], dtype: Any) -> Any:
    if cupy.cuda.runtime.getDevice() == ordinal:
        return cupy.ndarray(shape, dtype)
    with cupy.cuda.Device(ordinal):
        return cupy.ndarray(shape, dtype)


LIBRARY = CupyLibrary()
