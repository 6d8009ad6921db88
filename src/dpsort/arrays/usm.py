"""dpnp.ndarray and dpnp.tensor.usm_ndarray."""

import math
import threading
from collections.abc import Sequence
from typing import Any

import dpctl.utils
import dpnp
import dpnp.tensor

from dpsort.arrays.library import Allocator, ArrayKind, BoundCall, Layout, Library
from dpsort.backends.device import Device
from dpsort.backends.sycl.bindings import runtime
from dpsort.backends.sycl.device import SyclDevice, device_serving
from dpsort.backends.sycl.huge_pages import ask_for_huge_pages
from dpsort.backends.sycl.memory import allocate, try_allocating

# dpctl's and dpnp's extension modules set themselves up on first use, and can deadlock if two threads race to it.
_ordering = threading.Lock()


class UsmLibrary(Library):
    name = "dpnp"
    counts_strides_in_items = True

    def inspect(self, array: Any) -> tuple[int, Layout]:
        usm = dpnp.get_usm_ndarray(array)
        pointer = usm._pointer
        flavour = (usm is not array, usm.usm_type)
        return pointer, ((usm.sycl_queue, usm.dtype, pointer % 16, usm.flags.writable, flavour), usm.shape, usm.strides)

    def pointer(self, array: Any) -> int:
        return int(dpnp.get_usm_ndarray(array)._pointer)

    def device(self, place: Any) -> Device:
        return device_serving(place)

    def allocator(self, model: ArrayKind, dtype: Any) -> Allocator:
        is_dpnp, usm_type = model.flavour
        empty = dpnp.empty if is_dpnp else dpnp.tensor.empty

        def make(shape: tuple[int, ...], _: object) -> Any:
            queue, size = model.place, math.prod(shape) * dtype.itemsize
            array = try_allocating(queue, size, lambda: empty(shape, dtype=dtype, usm_type=usm_type, sycl_queue=queue))
            ask_for_huge_pages(dpnp.get_usm_ndarray(array).usm_data)
            return array

        return make

    def run(
        self, call: BoundCall, inputs: Sequence[Any], outputs: Sequence[Any], workspace: Any, pointers: list[Any]
    ) -> None:
        queue, program, device = call.place, call.load(), call.device
        if workspace is None and call.scratch_bytes:
            workspace = [allocate(queue, size) for size in program.scratch_parts]
            pointers[0] = [part._pointer for part in workspace]
        order = dpctl.utils.SequentialOrderManager[queue]
        if isinstance(device, SyclDevice) and device.must_avoid(queue):
            with _ordering:
                earlier = order.submitted_events
            # `queue.wait()` won't cover work that is on another, so the call waits for it.
            device.complete(program.launch, pointers, (device.own_queue(), earlier))
            return
        polls = isinstance(device, SyclDevice) and device.must_poll()
        runtime.launch_in_order(program, pointers, queue, order, _ordering, (*inputs, *outputs, workspace), polls)

    def copy(self, array: Any) -> Any:
        return array.copy() if isinstance(array, dpnp.ndarray) else dpnp.tensor.copy(array)

    def permute(self, array: Any, axes: tuple[int, ...]) -> Any:
        return array.transpose(axes) if isinstance(array, dpnp.ndarray) else dpnp.tensor.permute_dims(array, axes)


LIBRARY = UsmLibrary()
