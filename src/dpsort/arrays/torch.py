"""PyTorch tensors: those on an NVIDIA GPU, and those on the host, which go the way of NumPy arrays."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch

from dpsort.arrays import numpy
from dpsort.arrays.library import ArrayFacts, Host, Library, host
from dpsort.backends.device import Device
from dpsort.prepared import PreparedCall

# The public route builds a Stream object, which costs more than a launch.
_current_stream = getattr(
    torch._C, "_cuda_getCurrentRawStream", lambda index: torch.cuda.current_stream(index).cuda_stream
)
# What torch.compile's own code allocates with, on the current device. torch.empty takes three times as long.
_quick_empty = getattr(getattr(torch._C._dynamo, "guards", None), "_empty_strided_cuda", None)
_BITS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64, 16: torch.complex128}
_Tensor = torch.Tensor
_WAYS_TO_UNWRAP = {
    "DTensor": "pass tensor.full_tensor(), or tensor.to_local() for this rank's part",
    "AsyncCollectiveTensor": "pass tensor.wait()",
    "FakeTensor": "trace with torch.compile or torch.export",
}


class TorchLibrary(Library):
    name = "PyTorch"
    pointer = staticmethod(torch.Tensor.data_ptr)

    def inspect(self, array: Any) -> tuple[int, Hashable]:
        if type(array) is not _Tensor and type(array).__torch_dispatch__ is not _Tensor.__torch_dispatch__:
            return 0, _objection_to_wrapper(type(array))
        try:
            pointer, strides = array.data_ptr(), array.stride()
        except RuntimeError as error:
            raise TypeError(f"tensors must be dense and strided, got one with layout {array.layout}: {error}") from None
        if pointer == array.storage_offset() * array.itemsize:  # It counts from a null pointer.
            pointer = 0
        return pointer, (
            host() if array.is_cpu else array.device,
            array.dtype,
            array.shape,
            strides,
            pointer % 16,
            array.requires_grad,
            array.is_neg() or array.is_conj(),
        )

    def describe(self, signature: Any) -> ArrayFacts:
        if isinstance(signature, str):
            return ArrayFacts(None, None, (), (), 0, objection=signature)
        device, dtype, shape, strides, misalignment, requires_grad, is_lazy = signature
        byte_strides = tuple(stride * dtype.itemsize for stride in strides)
        objection = _objection(device, is_lazy)
        return ArrayFacts(device, dtype, tuple(shape), byte_strides, misalignment, not requires_grad, None, objection)

    def device(self, place: Any) -> Device:
        if isinstance(place, Host):
            return numpy.LIBRARY.device(place)
        from dpsort.backends.cuda.device import cuda_device

        return cuda_device(place.index)

    def allocator(self, model: ArrayFacts, shape: tuple[int, ...], dtype: Any) -> Callable[[], Any]:
        if isinstance(model.place, Host):
            return functools.partial(torch.empty, shape, dtype=dtype, device="cpu")
        return _cuda_allocator(model.place, shape, dtype)

    def run(
        self, call: PreparedCall, inputs: Sequence[Any], outputs: Sequence[Any], workspace: Any, pointers: list[Any]
    ) -> None:
        if type(call.place) is Host:
            return numpy.LIBRARY.run(call, [*map(_as_numpy, inputs)], [*map(_as_numpy, outputs)], None, pointers)
        if workspace is None and call.plan.scratch_bytes:
            # PyTorch reuses a freed block on this stream alone, and under capture keeps it in the graph's own pool.
            workspace = torch.empty(call.plan.scratch_bytes, dtype=torch.uint8, device=call.place)
            pointers[0] = workspace.data_ptr()
        call.load().launch(pointers, _current_stream(call.place.index))

    def dtype_named(self, name: str) -> Any:
        return getattr(torch, name)

    def permute(self, array: Any, axes: tuple[int, ...]) -> Any:
        return array.permute(axes)

    def note_overwritten(self, outputs: Sequence[Any]) -> None:
        torch.autograd.graph.increment_version(outputs)


def _cuda_allocator(device: Any, shape: tuple[int, ...], dtype: Any) -> Callable[[], Any]:
    usual = functools.partial(torch.empty, shape, dtype=dtype, device=device)
    if _quick_empty is None:
        return usual
    strides, index, current = torch.empty(shape, device="meta").stride(), device.index, torch._C._cuda_getDevice
    return lambda: _quick_empty(shape, strides, dtype) if current() == index else usual()


def _as_numpy(tensor: Any) -> Any:
    """The same memory, as plain bits, since NumPy lacks some of PyTorch's types."""
    return tensor.detach().view(_BITS[tensor.itemsize]).numpy()


def _objection_to_wrapper(kind: type) -> str:
    way_out = _WAYS_TO_UNWRAP.get(kind.__name__, "pass the plain tensor that it stands for")
    return f"is a {kind.__name__}, whose items only PyTorch's dispatcher can reach; {way_out}"


def _objection(device: Any, is_lazy: bool) -> str:
    if is_lazy:
        return "is a lazily negated or conjugated view; pass tensor.resolve_neg().resolve_conj()"
    if isinstance(device, Host):
        return ""
    if device.type == "xpu":
        return (
            "is a PyTorch XPU tensor; call torch.xpu.synchronize(), pass dpnp.from_dlpack(tensor), and call "
            "result.sycl_queue.wait() before torch.from_dlpack(result): neither library waits for the other's queue"
        )
    if device.type != "cuda" or torch.version.hip:
        return f"is a PyTorch tensor on {device}; tensors on an NVIDIA GPU or the host are accepted"
    return ""


LIBRARY = TorchLibrary()
