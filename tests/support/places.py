"""A place is an array library on a device. Tests move exact bytes to and from it."""

import ctypes
import functools
import importlib.util
from typing import NamedTuple

import numpy as np
import pytest

from dpsort.backends.discovery import device_for_host_arrays, survey_cuda, survey_sycl

GUARD_BYTES = 256
JUNK = 0xA5


class Guarded(NamedTuple):
    """An array of junk between two guard bands."""

    place: "Place"
    array: object
    memory: object
    model: np.ndarray

    def read(self):
        memory = self.place.get(self.memory)
        assert (memory[:GUARD_BYTES] == JUNK).all(), "a write before the array"
        assert (memory[-GUARD_BYTES:] == JUNK).all(), "a write behind the array"
        return np.ndarray(self.model.shape, self.model.dtype, memory, GUARD_BYTES)


class Place:
    name: str
    backend: str

    def __repr__(self):
        return self.name

    @property
    def family(self):
        """The row of the tuning tables that tests start from."""
        return device_for_host_arrays("cuda").facts.family if self.backend == "cuda" else "cpu"

    def supports(self, dtype):
        return np.dtype(dtype).kind in "biufc"

    def having(self, dtype):
        """This place, or NumPy on the same backend if the library lacks the type."""
        if self.supports(dtype):
            return self
        if NumpyPlace().backend != self.backend:
            pytest.skip(f"{self.name} has no {np.dtype(dtype)}")
        return NumpyPlace()

    def put(self, host):
        """A copy of `host` with the same strides and offset, inside a copy of the memory that it is a view of."""
        owner = host = np.asarray(host)
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        if host.size == 0 or not (owner.flags.c_contiguous or owner.flags.f_contiguous):
            owner = host = host.copy()
        memory = self.upload(np.append(owner.ravel("K").view(np.uint8), np.zeros(16, np.uint8)))
        return self.view(memory, host.dtype, host.shape, host.strides, host.ctypes.data - owner.ctypes.data)

    def junk(self, shape, dtype):
        model = np.empty(shape, dtype)
        memory = self.upload(np.full(model.nbytes + 2 * GUARD_BYTES, JUNK, np.uint8))
        return Guarded(self, self.view(memory, model.dtype, model.shape, model.strides, GUARD_BYTES), memory, model)


class NumpyPlace(Place):
    name = "numpy"

    @property
    def backend(self):
        return "cuda" if survey_cuda().selectors else "sycl"

    def supports(self, dtype):
        return True

    def upload(self, memory):
        return memory.copy()

    def view(self, memory, dtype, shape, strides, offset):
        return np.ndarray(shape, dtype, memory, offset, strides)

    def get(self, array):
        assert type(array) is np.ndarray
        return array.copy()


class UsmPlace(Place):
    """A CPU's device memory is copied directly, since a copy through its queue takes as long as a small kernel."""

    name = "usm"
    backend = "sycl"

    def upload(self, memory):
        import dpnp.tensor

        array = dpnp.tensor.empty(memory.shape, dtype=memory.dtype)
        if not array.sycl_device.is_cpu:
            return dpnp.tensor.asarray(memory)
        _bytes_behind(array)[: memory.nbytes] = memory
        return array

    def view(self, memory, dtype, shape, strides, offset):
        import dpnp.tensor

        if offset % dtype.itemsize or any(stride % dtype.itemsize for stride in strides):
            pytest.skip("dpnp has no unaligned views")
        steps = tuple(stride // dtype.itemsize for stride in strides) if all(shape) and shape else None
        return dpnp.tensor.usm_ndarray(shape, dtype, steps, memory.usm_data, offset // dtype.itemsize)

    def address(self, array):
        interface = array.__sycl_usm_array_interface__
        return interface["data"][0] + interface["offset"] * array.itemsize

    def get(self, array):
        import dpnp.tensor

        assert type(array) is dpnp.tensor.usm_ndarray
        if not (array.sycl_device.is_cpu and array.size):
            return dpnp.tensor.asnumpy(array)
        array.sycl_queue.wait()
        strides = [step * array.itemsize for step in array.strides]
        offset = array.__sycl_usm_array_interface__["offset"] * array.itemsize
        return np.ndarray(array.shape, array.dtype, _bytes_behind(array).copy(), offset, strides)


def _bytes_behind(array):
    memory = array.usm_data
    return np.frombuffer((ctypes.c_byte * memory.nbytes).from_address(memory._pointer), np.uint8)


class DpnpPlace(UsmPlace):
    name = "dpnp"

    def upload(self, memory):
        import dpnp

        return dpnp.asarray(super().upload(memory))

    def view(self, memory, *layout):
        import dpnp

        return dpnp.asarray(super().view(memory.get_array(), *layout))

    def get(self, array):
        return super().get(array.get_array())


class CupyPlace(Place):
    name = "cupy"
    backend = "cuda"

    def upload(self, memory):
        import cupy

        return cupy.asarray(memory)

    def view(self, memory, dtype, shape, strides, offset):
        import cupy

        return cupy.ndarray(shape, dtype, memory.data + offset, strides if all(shape) else None)

    def address(self, array):
        return array.data.ptr

    def get(self, array):
        # As integers, since CuPy's own copy would turn every true byte into 1.
        return array.view(np.uint8).get().view(np.bool_) if array.dtype == np.bool_ else array.get()


class TorchPlace(Place):
    name = "torch"
    backend = "cuda"

    def supports(self, dtype):
        return super().supports(dtype) or np.dtype(dtype).name == "bfloat16"

    def upload(self, memory):
        import torch

        return torch.from_numpy(memory).cuda()

    def view(self, memory, dtype, shape, strides, offset):
        import torch

        if offset % dtype.itemsize or any(stride < 0 or stride % dtype.itemsize for stride in strides):
            pytest.skip("PyTorch has no negative or unaligned strides")
        items = memory[: len(memory) // dtype.itemsize * dtype.itemsize].view(getattr(torch, dtype.name))
        return items.as_strided(shape, [stride // dtype.itemsize for stride in strides], offset // dtype.itemsize)

    def is_home(self, array):
        return array.is_cuda

    def get(self, array):
        import ml_dtypes  # noqa: F401  (it teaches NumPy the name bfloat16)
        import torch

        assert self.is_home(array)
        dtype = np.dtype(str(array.dtype).removeprefix("torch."))
        bits = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}.get(dtype.itemsize, array.dtype)
        return array.detach().view(bits).cpu().numpy().view(dtype)


@functools.cache
def all_places():
    places = [DpnpPlace(), UsmPlace()] if survey_sycl().selectors else []
    if survey_cuda().selectors:
        places += [place for place in (CupyPlace(), TorchPlace()) if importlib.util.find_spec(place.name)]
    return [*places, NumpyPlace()] if survey_sycl().selectors or survey_cuda().selectors else []


def one_place_per_backend():
    return list({place.backend: place for place in reversed(all_places())}.values())
