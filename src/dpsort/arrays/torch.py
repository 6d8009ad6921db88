"""PyTorch tensors: on an NVIDIA GPU, on an Intel GPU, or on the host, where they go the way of NumPy arrays."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad

from dpsort import dtypes
from dpsort.arrays import numpy
from dpsort.arrays.library import Allocator, ArrayKind, BoundCall, Host, Layout, Library, host
from dpsort.arrays.torch_internals import (
    count_dispatch_modes,
    count_pre_dispatch_modes,
    current_cuda_device,
    current_cuda_stream,
    has_dual_level,
    has_function_mode,
    is_jit_tracing,
    is_transforming,
    quick_cuda_empty,
)
from dpsort.backends.device import Device

_BITS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64, 16: torch.complex128}
_Tensor = torch.Tensor
_BEYOND_OFFSETS = 1 << 46  # No view starts so far into its storage, so a higher pointer needs no check.
_MOST_KEPT_BYTES = 4 << 20
_WAYS_TO_UNWRAP = {
    "DTensor": "pass tensor.full_tensor(), or tensor.to_local() for this rank's part",
    "AsyncCollectiveTensor": "pass tensor.wait()",
    "FakeTensor": "call inside its FakeTensorMode, or trace with torch.compile or torch.export",
    "NestedTensor": "for a jagged tensor, pass tensor.values(), and sort with segments=tensor.offsets()",
}


class TorchLibrary(Library):
    name = "PyTorch"
    counts_strides_in_items = True
    frontend = "torch"
    pointer = staticmethod(torch.Tensor.data_ptr)

    def defers(self, differentiable: Sequence[Any]) -> bool:
        if count_dispatch_modes() or is_transforming() or is_jit_tracing() or has_function_mode():
            return True
        for tensor in differentiable:
            if getattr(tensor, "requires_grad", False) and torch.is_grad_enabled():
                return True
        return has_dual_level() and any(map(has_tangent, differentiable))

    def inspect(self, array: Any) -> tuple[int, Layout]:
        if type(array) is not _Tensor and (objection := objection_to_wrapper(array)):
            return 0, (objection, (), ())
        try:
            pointer, strides = array.data_ptr(), array.stride()
        except RuntimeError as error:
            return 0, (_objection_to_layout(array, error), (), ())
        if pointer < _BEYOND_OFFSETS and pointer == array.storage_offset() * array.itemsize:
            pointer = 0  # It counts from a null pointer.
        dtype = array.dtype
        kind = (
            host() if array.is_cpu else array.device,
            dtype,
            pointer % 16,
            not (array.requires_grad and torch.is_grad_enabled()),
            array.is_neg() or (dtype.is_complex and array.is_conj()),
        )
        return pointer, (kind, array.shape, strides)

    def describe(self, kind: Any) -> ArrayKind:
        if isinstance(kind, str):
            return ArrayKind(None, None, 0, objection=kind)
        *facts, is_lazy = kind
        return ArrayKind(*facts)._replace(objection=_objection(facts[0], is_lazy))

    def device(self, place: Any) -> Device:
        if isinstance(place, Host):
            return numpy.LIBRARY.device(place)
        if place.type == "xpu":
            from dpsort.backends.sycl.device import borrowed_queue, sycl_device

            return sycl_device(borrowed_queue(torch.xpu.current_stream(place).sycl_queue))
        from dpsort.backends.cuda.device import cuda_device

        return cuda_device(place.index)

    def allocator(self, model: ArrayKind, dtype: Any) -> Allocator:
        device = torch.device("cpu") if isinstance(model.place, Host) else model.place

        def usual(shape: tuple[int, ...], _: object) -> Any:
            return torch.empty(shape, dtype=dtype, device=device)

        if device.type != "cuda" or quick_cuda_empty is None:
            return usual
        index, current = device.index, current_cuda_device
        return lambda shape, strides: (
            quick_cuda_empty(shape, strides, dtype) if current() == index else usual(shape, None)
        )

    def run(
        self, call: BoundCall, inputs: Sequence[Any], outputs: Sequence[Any], workspace: Any, pointers: list[Any]
    ) -> None:
        if type(call.place) is Host:
            views = [*map(self.as_numpy, inputs)], [*map(self.as_numpy, outputs)]
            return numpy.LIBRARY.run(call, *views, None, pointers)
        if call.device.facts.backend == "sycl":
            return _run_on_xpu(call, workspace, pointers)
        index = call.place.index
        if workspace is None and call.scratch_bytes:
            # PyTorch reuses a freed block on this stream alone, and under capture keeps it in the graph's own pool.
            if quick_cuda_empty is not None and current_cuda_device() == index:
                workspace = quick_cuda_empty((call.scratch_bytes,), (1,), torch.uint8)
            else:
                workspace = torch.empty(call.scratch_bytes, dtype=torch.uint8, device=call.place)
            pointers[0] = workspace.data_ptr()
        call.load().launch(pointers, current_cuda_stream(index))

    def cuda_stream(self, call: BoundCall) -> int | None:
        is_cuda = type(call.place) is not Host and call.device.facts.backend == "cuda"
        return current_cuda_stream(call.place.index) if is_cuda else None

    def first_items(self, array: Any, count: int) -> Any:
        """PyTorch's own `unique` keeps all the memory of a CUDA tensor, and a copy takes the host 10 microseconds."""
        is_small = array.is_cuda and array.nbytes <= _MOST_KEPT_BYTES
        return array[:count] if is_small else super().first_items(array, count)

    def as_numpy(self, array: Any) -> Any:
        """A type that NumPy lacks, and that no key has, becomes plain bits."""
        return array.detach().view(_BITS[array.itemsize]).numpy().view(_numpy_type(array.dtype))

    def dtype_named(self, name: str) -> Any:
        return getattr(torch, name)

    def permute(self, array: Any, axes: tuple[int, ...]) -> Any:
        return array.permute(axes).detach()  # Autograd won't let a view that a custom function gave change in place.

    def copy(self, array: Any) -> Any:
        return array.clone()

    def note_overwritten(self, outputs: Sequence[Any]) -> None:
        torch.autograd.graph.increment_version(outputs)


def is_watched() -> Any:
    """Whether a transform, a tracer or a mode must see calls as operators."""
    is_exporting = has_function_mode() and count_pre_dispatch_modes()
    return count_dispatch_modes() or is_transforming() or is_jit_tracing() or is_exporting


def has_tangent(tensor: Any) -> bool:
    return isinstance(tensor, _Tensor) and forward_ad.unpack_dual(tensor).tangent is not None


def objection_to_wrapper(tensor: Any) -> str:
    kind = type(tensor)
    if kind.__torch_dispatch__ is _Tensor.__torch_dispatch__:
        return ""
    way_out = _WAYS_TO_UNWRAP.get(kind.__name__, "pass the plain tensor that it stands for")
    return f"is a {kind.__name__}, whose items only PyTorch's dispatcher can reach; {way_out}"


def _run_on_xpu(call: BoundCall, workspace: Any, pointers: list[Any]) -> None:
    """PyTorch's queues are in order, and it reuses a freed block on the same one alone."""
    from dpsort.backends.sycl.device import borrowed_queue

    program = call.load()
    if workspace is None and call.scratch_bytes:
        workspace = [torch.empty(size, dtype=torch.uint8, device=call.place) for size in program.scratch_parts]
        pointers[0] = [part.data_ptr() for part in workspace]
    program.launch(pointers, (borrowed_queue(torch.xpu.current_stream(call.place).sycl_queue), ()))


@functools.cache
def _numpy_type(dtype: Any) -> np.dtype:
    name, size, kind = dtypes.describe(dtype)
    return numpy.BFLOAT16 if name == "bfloat16" else np.dtype(f"V{size}" if kind == "other" else name)


def _objection_to_layout(tensor: Any, error: RuntimeError) -> str:
    if tensor.is_nested:
        return "is a nested tensor; pass each of tensor.unbind(), or join them and sort with segments"
    if tensor.layout != torch.strided:
        return f"has layout {tensor.layout}; tensors must be dense and strided, so pass tensor.to_dense()"
    return f"has no memory of its own, as when it has escaped from a torch.func transform: {error}"


def _objection(device: Any, is_lazy: bool) -> str:
    if is_lazy:
        return "is a lazily negated or conjugated view; pass tensor.resolve_neg().resolve_conj()"
    if isinstance(device, Host) or device.type == "xpu" or (device.type == "cuda" and not torch.version.hip):
        return ""
    return f"is a PyTorch tensor on {device}; tensors on an NVIDIA GPU, an Intel GPU or the host are accepted"


LIBRARY = TorchLibrary()
