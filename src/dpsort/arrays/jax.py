"""JAX arrays on an NVIDIA GPU. JAX has no stream to join, so a call returns when its results are ready."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax

from dpsort.arrays.dlpack import address_and_strides
from dpsort.arrays.library import ArrayFacts, Library
from dpsort.backends.cuda.device import CudaDevice, cuda_device
from dpsort.prepared import PreparedCall

_LEGACY_STREAM = 1


class JaxLibrary(Library):
    name = "JAX"

    def inspect(self, array: Any) -> tuple[int, Hashable]:
        if objection := _objection(array):
            return 0, objection
        pointer, steps = _export(array)
        strides = tuple(step * array.dtype.itemsize for step in steps)
        return pointer, (_device(array), array.dtype, array.shape, strides, pointer % 16)

    def pointer(self, array: Any) -> int:
        return _export(array)[0]

    def describe(self, signature: Any) -> ArrayFacts:
        if isinstance(signature, str):
            return ArrayFacts(None, None, (), (), 0, objection=signature)
        return ArrayFacts(*signature)._replace(writable=False)

    def device(self, place: Any) -> CudaDevice:
        return cuda_device(place.local_hardware_id)

    def allocator(self, model: ArrayFacts, shape: tuple[int, ...], dtype: Any) -> Callable[[], Any]:
        return functools.partial(_new_array, shape, dtype, model.place)

    def run(
        self, call: PreparedCall, inputs: Sequence[Any], outputs: Sequence[Any], workspace: Any, pointers: list[Any]
    ) -> None:
        if call.plan.scratch_bytes:
            workspace = _new_array((call.plan.scratch_bytes,), "uint8", call.place)
            pointers[0] = self.pointer(workspace)
        try:
            call.load().launch(pointers, _LEGACY_STREAM)
        finally:
            self.device(call.place).wait_for(_LEGACY_STREAM)


def _objection(array: Any) -> str:
    if isinstance(array, jax.core.Tracer):
        return "is being traced by JAX; call dpsort outside jax.jit, jax.grad and jax.vmap"
    if len(array.devices()) != 1:
        return f"is spread over {len(array.devices())} devices; JAX arrays on one NVIDIA GPU are accepted"
    if "cuda" not in _device(array).client.platform_version:
        return f"is a JAX array on {_device(array)}; those on an NVIDIA GPU are accepted, and so is numpy.asarray of it"
    return ""


def _device(array: Any) -> Any:
    return next(iter(array.devices()))


def _export(array: Any) -> tuple[int, tuple[int, ...]]:
    """Makes our stream wait for whatever still writes the array."""
    return address_and_strides(array.__dlpack__(stream=_LEGACY_STREAM))


def _new_array(shape: tuple[int, ...], dtype: Any, device: Any) -> Any:
    """Nobody else has seen it yet, so it may be written. 64-bit types stay so, whatever JAX's setting."""
    with jax.enable_x64():
        return jax.numpy.zeros(shape, dtype, device=device)


LIBRARY = JaxLibrary()
