"""PyTorch CUDA tensors."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch

from dpsort.arrays.library import ArrayFacts, Library
from dpsort.backends.cuda.device import CudaDevice, cuda_device
from dpsort.prepared import PreparedCall

# The public route builds a Stream object, which costs more than a launch.
_current_stream = getattr(
    torch._C, "_cuda_getCurrentRawStream", lambda index: torch.cuda.current_stream(index).cuda_stream
)


class TorchLibrary(Library):
    name = "PyTorch"
    pointer = staticmethod(torch.Tensor.data_ptr)

    def inspect(self, array: Any) -> tuple[int, Hashable]:
        try:
            pointer, strides = array.data_ptr(), array.stride()
            is_lazy = array.is_neg() or array.is_conj()
            return pointer, (
                array.device,
                array.dtype,
                array.shape,
                strides,
                pointer % 16,
                array.requires_grad,
                is_lazy,
            )
        except RuntimeError as error:
            raise TypeError(f"tensors must be dense and strided, got one with layout {array.layout}: {error}") from None

    def describe(self, signature: Any) -> ArrayFacts:
        device, dtype, shape, strides, misalignment, requires_grad, is_lazy = signature
        byte_strides = tuple(stride * dtype.itemsize for stride in strides)
        objection = _objection(device, is_lazy)
        return ArrayFacts(device, dtype, tuple(shape), byte_strides, misalignment, not requires_grad, None, objection)

    def device(self, place: Any) -> CudaDevice:
        return cuda_device(place.index)

    def allocator(self, model: ArrayFacts, shape: tuple[int, ...], dtype: Any) -> Callable[[], Any]:
        return functools.partial(torch.empty, shape, dtype=dtype, device=model.place)

    def run(
        self, call: PreparedCall, inputs: Sequence[Any], outputs: Sequence[Any], workspace: Any, pointers: list[int]
    ) -> None:
        if workspace is None and call.plan.scratch_bytes:
            # PyTorch reuses a freed block on this stream alone, and under capture keeps it in the graph's own pool.
            workspace = torch.empty(call.plan.scratch_bytes, dtype=torch.uint8, device=call.place)
            pointers[0] = workspace.data_ptr()
        call.program.launch(pointers, _current_stream(call.place.index))

    def dtype_named(self, name: str) -> Any:
        return getattr(torch, name)

    def permute(self, array: Any, axes: tuple[int, ...]) -> Any:
        return array.permute(axes)

    def note_overwritten(self, outputs: Sequence[Any]) -> None:
        torch.autograd.graph.increment_version(outputs)


def _objection(device: Any, is_lazy: bool) -> str:
    if device.type == "xpu":
        return "is a PyTorch XPU tensor; pass dpnp.from_dlpack(tensor), and take results back with torch.from_dlpack"
    if device.type != "cuda" or torch.version.hip:
        return f"is a PyTorch tensor on {device}; tensors on an NVIDIA GPU are accepted"
    return "is a lazily negated or conjugated view; pass tensor.resolve_neg().resolve_conj()" if is_lazy else ""


LIBRARY = TorchLibrary()
