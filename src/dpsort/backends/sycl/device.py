"""A SYCL device in one context."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from dpsort.backends.device import Device, Program
from dpsort.backends.source import Entry
from dpsort.backends.sycl.bindings import dpctl, runtime
from dpsort.backends.sycl.compiler import compile_for_opencl_cpu, compile_spirv
from dpsort.plans.facts import DeviceFacts
from dpsort.plans.plan import Plan

_LANES = 32

_devices: dict[tuple[Any, Any], "SyclDevice"] = {}


def usable_devices() -> list[Any]:
    """GPUs first."""
    devices = [device for device in dpctl.get_devices() if device.is_gpu or device.is_cpu]
    usable = [device for device in devices if _LANES in device.sub_group_sizes]
    return sorted(usable, key=lambda device: (device.is_cpu, -device.default_selector_score))


def select_device(filter_string: str) -> "SyclDevice | None":
    try:
        return sycl_device(dpctl.SyclQueue(filter_string))
    except dpctl.SyclQueueCreationError:
        return None


def sycl_device(queue: Any) -> "SyclDevice":
    """Queues of one device and context share their kernels."""
    key = (queue.sycl_context, queue.sycl_device)
    return _devices.get(key) or _devices.setdefault(key, SyclDevice(queue))


@contextmanager
def allocation_errors(purpose: str) -> Iterator[None]:
    try:
        yield
    except dpctl.memory.USMAllocationError as error:
        raise MemoryError(f"the device has too little memory for {purpose}") from error


def allocate(queue: Any, size: int) -> Any:
    with allocation_errors(f"{size} bytes"):
        return dpctl.memory.MemoryUSMDevice(max(size, 1), queue=queue)


class SyclDevice(Device):
    def __init__(self, queue: Any) -> None:
        super().__init__()
        self.queue = queue
        device = queue.sycl_device
        if _LANES not in device.sub_group_sizes:
            raise ValueError(f"{device.name} has sub-groups of {device.sub_group_sizes}; dpsort needs {_LANES} lanes")
        self._is_opencl_cpu = device.is_cpu and device.backend == dpctl.backend_type.opencl
        self.facts = DeviceFacts(
            name=device.name.strip(),
            backend="sycl",
            family="cpu" if device.is_cpu else "sycl-gpu",
            compute_units=device.max_compute_units,
            l2_bytes=device.global_mem_cache_size,
            local_bytes=device.local_mem_size,
            max_threads=device.max_work_group_size,
            has_atomic64=device.has_aspect_atomic64,
        )

    def run_on_host_arrays(
        self, program: Program, scratch_bytes: int, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]
    ) -> None:
        queue = self.queue
        buffers = [allocate(queue, size) for size in (scratch_bytes, *(array.nbytes for array in (*inputs, *outputs)))]
        for array, buffer in zip(inputs, buffers[1:], strict=False):
            if array.size:
                buffer.copy_from_host(_bytes_of(array if array.flags.writeable else array.copy()))
        program.launch([buffer._pointer for buffer in buffers], (queue, ())).wait()
        for array, buffer in zip(outputs, buffers[1 + len(inputs) :], strict=True):
            if array.size:
                buffer.copy_to_host(_bytes_of(array))

    def _compile(self, entry: Entry) -> bytes:
        if self._is_opencl_cpu:
            return compile_for_opencl_cpu(entry, self.queue)
        return compile_spirv(entry, self.queue, for_cpu=self.facts.family == "cpu")

    def _load_kernel(self, entry: Entry, binary: bytes) -> int:
        return int(runtime.load_kernel(self.queue, binary, entry.symbol, self._is_opencl_cpu))

    def _make_program(self, plan: Plan, kernels: list[Any]) -> Program:
        program: Program = runtime.SyclProgram(plan, kernels)
        return program


def _bytes_of(array: np.ndarray) -> np.ndarray:
    return np.asarray(array).reshape(-1).view(np.uint8)
