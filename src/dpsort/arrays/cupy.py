"""CuPy arrays."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import cupy

from dpsort.arrays.library import ArrayFacts, Library
from dpsort.backends.cuda.device import CudaDevice, cuda_device
from dpsort.prepared import PreparedCall


class CupyLibrary(Library):
    name = "CuPy"

    def inspect(self, array: Any) -> tuple[int, Hashable]:
        data = array.data
        return data.ptr, (data.device_id, array.dtype, array.shape, array.strides, data.ptr % 16)

    def pointer(self, array: Any) -> int:
        return int(array.data.ptr)

    def describe(self, signature: Any) -> ArrayFacts:
        ordinal, *layout = signature
        return ArrayFacts(cupy.cuda.Device(ordinal), *layout)

    def device(self, place: Any) -> CudaDevice:
        return cuda_device(place.id)

    def allocator(self, model: ArrayFacts, shape: tuple[int, ...], dtype: Any) -> Callable[[], Any]:
        ordinal = model.place.id
        return lambda: _empty(ordinal, shape, dtype)

    def run(
        self, call: PreparedCall, inputs: Sequence[Any], outputs: Sequence[Any], workspace: Any, pointers: list[Any]
    ) -> None:
        ordinal, program = call.place.id, call.load()
        stream = cupy.cuda.get_current_stream(ordinal).ptr
        if workspace is None and call.plan.scratch_bytes:
            device = cuda_device(ordinal)
            if device.is_capturing(stream):
                # CuPy's pool knows nothing of graphs, and would hand the graph's scratch to someone else.
                with device.stream_ordered_memory(call.plan.scratch_bytes, stream) as pointers[0]:
                    program.launch(pointers, stream)
                return
            workspace = _empty(ordinal, (call.plan.scratch_bytes,), cupy.uint8)
            pointers[0] = workspace.data.ptr
        program.launch(pointers, stream)


def _empty(ordinal: int, shape: tuple[int, ...], dtype: Any) -> Any:
    if cupy.cuda.runtime.getDevice() == ordinal:
        return cupy.ndarray(shape, dtype)
    with cupy.cuda.Device(ordinal):
        return cupy.ndarray(shape, dtype)


LIBRARY = CupyLibrary()
