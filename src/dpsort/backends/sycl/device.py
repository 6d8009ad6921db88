"""A SYCL device in one context."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dpsort.backends.device import Device, Program
from dpsort.backends.source import Entry
from dpsort.backends.sycl.bindings import dpctl, runtime
from dpsort.backends.sycl.compiler import compile_for_opencl_cpu, compile_spirv
from dpsort.backends.sycl.esimd_check import check_esimd
from dpsort.backends.sycl.facts import device_facts, objection_to
from dpsort.backends.sycl.huge_pages import ask_for_huge_pages
from dpsort.plans.plan import Plan

_devices: dict[tuple[Any, Any], "SyclDevice"] = {}


def usable_devices() -> list[Any]:
    """GPUs first."""
    usable = [device for device in dpctl.get_devices() if not objection_to(device)]
    return sorted(usable, key=lambda device: (device.is_cpu, -device.default_selector_score))


def unusable_devices() -> tuple[str, ...]:
    return tuple(f"{each.name.strip()}: {objection_to(each)}" for each in dpctl.get_devices() if objection_to(each))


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
        memory = dpctl.memory.MemoryUSMDevice(max(size, 1), queue=queue)
    sycl_device(queue).note_allocation(memory)
    return memory


class SyclDevice(Device):
    def __init__(self, queue: Any) -> None:
        super().__init__()
        self.queue = queue
        device = queue.sycl_device
        intel_info = dpctl.utils.intel_device_info(device) if device.is_gpu else {}
        self.facts = device_facts(device, runtime.architecture(queue), runtime.progress_guarantee(queue), intel_info)
        self._is_opencl_cpu = device.is_cpu and device.backend == dpctl.backend_type.opencl
        self._esimd_is_proven = False
        self._most_groups: dict[int, int] = {}  # The driver's count for each `concurrent` kernel.

    def load(self, plan: Plan) -> Program:
        if not self._esimd_is_proven and any(launch.kernel.explicit_simd for launch in plan.launches):
            check_esimd(self, super().load)
            self._esimd_is_proven = True
        return super().load(plan)

    def note_allocation(self, memory: Any) -> None:
        if self.facts.family == "cpu":
            ask_for_huge_pages(memory._pointer, memory.nbytes)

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
        kernel = entry.kernel
        load = partial(runtime.load_kernel, self.queue, binary, entry.symbol, self._is_opencl_cpu, kernel.explicit_simd)
        handle: int = load(kernel.progress)
        if kernel.progress != "concurrent":
            return handle
        with suppress(RuntimeError):
            if most := runtime.resident_groups(self.queue, handle, kernel.threads, kernel.local_bytes):
                self._most_groups[handle] = most
                return handle
        # A driver that gives no count would refuse the launch. The kernel ends without the guarantee too.
        return int(load("parallel"))

    def _make_program(self, plan: Plan, kernels: list[Any]) -> Program:
        launches = tuple(
            launch._replace(groups=min(launch.groups, self._most_groups.get(handle, launch.groups)))
            for launch, handle in zip(plan.launches, kernels, strict=True)
        )
        program: Program = runtime.SyclProgram(replace(plan, launches=launches), kernels)
        return program


def _bytes_of(array: np.ndarray) -> np.ndarray:
    return np.asarray(array).reshape(-1).view(np.uint8)
