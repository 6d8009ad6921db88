"""A SYCL device in one context."""

import functools
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from dpsort.backends.device import Device, Program
from dpsort.backends.forks import is_forked
from dpsort.backends.source import Entry
from dpsort.backends.sycl.bindings import dpctl, runtime
from dpsort.backends.sycl.compiler import DpcppAndCpuDriver, DpcppAndGpuDriver, driver_options
from dpsort.backends.sycl.facts import device_facts, objection_to
from dpsort.backends.sycl.link import SyclLink
from dpsort.plans.plan import Plan

_devices: dict[tuple[Any, Any], "SyclDevice"] = {}


def usable_devices() -> list[Any]:
    """GPUs first."""
    usable = [device for device in dpctl.get_devices() if not objection_to(device)]
    return sorted(usable, key=lambda device: (device.is_cpu, -device.default_selector_score))


def unusable_devices() -> tuple[str, ...]:
    unusable = [each for each in dpctl.get_devices() if objection_to(each) and each not in nvidia_gpus()]
    return tuple(f"{each.name.strip()}: {objection_to(each)}" for each in unusable)


def nvidia_gpus() -> list[Any]:
    """Only a SYCL runtime with a CUDA adapter has any."""
    return list(dpctl.get_devices(backend="cuda"))


@functools.cache
def select_device(filter_string: str) -> "SyclDevice | None":
    """The runtime's choice, unless only another match is usable: "cpu" may mean PoCL's to it."""
    matches = []
    for spelling in (filter_string, *(f"{filter_string}:{number}" for number in range(dpctl.get_num_devices()))):
        with suppress(dpctl.SyclDeviceCreationError):
            matches.append(dpctl.SyclDevice(spelling))
    if not matches:
        return None
    return sycl_device(dpctl.SyclQueue(next((each for each in matches if not objection_to(each)), matches[0])))


@functools.cache
def borrowed_queue(address: int) -> Any:
    """Another library's `sycl::queue`, which must never be freed, as PyTorch's aren't."""
    return runtime.queue_at(address)


def device_serving(queue: Any) -> Device:
    """DPC++ can't compile for an NVIDIA GPU at run time, so the CUDA backend serves its queues."""
    if queue.backend != dpctl.backend_type.cuda:
        return sycl_device(queue)
    from dpsort.backends.cuda.device import cuda_device

    return cuda_device(runtime.cuda_ordinal(queue))


def sycl_device(queue: Any) -> "SyclDevice":
    """Queues of one device and context share their kernels."""
    key = (queue.sycl_context, queue.sycl_device)
    return _devices.get(key) or _devices.setdefault(key, SyclDevice(queue))


class SyclDevice(Device):
    def __init__(self, queue: Any) -> None:
        super().__init__()
        self.queue = queue
        device = queue.sycl_device
        if objection := objection_to(device):
            raise ValueError(f"dpsort can't run on {device.name.strip()}: {objection}")
        intel_info = dpctl.utils.intel_device_info(device) if device.is_gpu else {}
        self.facts = device_facts(device, runtime.architecture(queue), runtime.progress_guarantee(queue), intel_info)
        self._is_opencl_cpu = device.is_cpu and device.backend == dpctl.backend_type.opencl
        self.compiler = DpcppAndCpuDriver(device) if self._is_opencl_cpu else DpcppAndGpuDriver(device)
        self._most_groups: dict[int, int] = {}  # The driver's count for each `concurrent` kernel.
        self._per_thread = threading.local()
        self._only_users: dict[Any, int | None] = {}  # Of each queue, until a second thread comes.
        self.link = SyclLink(self.facts.name, queue, self.own_queue, self.complete)

    def own_queue(self) -> Any:
        """The calling thread's in-order queue, which no other code knows."""
        if not hasattr(self._per_thread, "queue"):
            self._per_thread.queue = self._new_queue()
        return self._per_thread.queue

    def must_avoid(self, queue: Any) -> bool:
        """Intel's CPU driver uses freed memory if a thread submits to an out-of-order queue as another waits for it."""
        if not self._is_opencl_cpu or queue.is_in_order:
            return False
        if self._only_users.setdefault(queue, threading.get_ident()) != threading.get_ident():
            self._only_users[queue] = None
        return self._only_users[queue] is None

    def must_poll(self) -> bool:
        """Whether a plain wait could hang Intel's CPU driver.

        That happens if a thread waits inside it while another waits for an out-of-order queue, as each of dpnp's
        operations has a background thread do. A forked child may have lost that thread and the driver's own, and then
        only a wait gets the work done.
        """
        return self._is_opencl_cpu and "dpnp" in sys.modules and not is_forked()

    def complete(self, submit: Callable[..., Any], *arguments: Any) -> None:
        """Calls a program's `launch` or a queue's `submit_barrier`, and waits for its work, even after Ctrl-C."""
        runtime.submit_and_wait(submit, arguments, self.must_poll())

    def offer_to_xla(self, program: Any, name: str) -> object:
        return program.offer_to_xla(name, self._xla_queue)

    @functools.cached_property
    def _xla_queue(self) -> Any:
        return self._new_queue()

    def _new_queue(self) -> Any:
        return dpctl.SyclQueue(self.queue.sycl_context, self.queue.sycl_device, property="in_order")

    def _load_kernel(self, entry: Entry, binary: bytes) -> int:
        kernel, is_machine_code = entry.kernel, self._is_opencl_cpu
        options = driver_options(kernel) if self.facts.family != "cpu" else []
        handle = runtime.load_kernel(
            self.queue, binary, entry.symbol, is_machine_code, options, kernel.explicit_simd, kernel.progress
        )
        if kernel.progress != "concurrent":
            return int(handle)
        with suppress(RuntimeError):
            most = runtime.resident_groups(self.queue, handle, kernel.threads, kernel.local_bytes)
            if most >= self.facts.compute_units:
                self._most_groups[handle] = most
                return int(handle)
        # Some drivers give no count, and some promise one group for the whole device. Tickets need no promise.
        return int(runtime.asking_for(handle, "parallel"))

    def _make_program(self, plan: Plan, kernels: list[Any]) -> Program:
        launches = tuple(
            launch.striding(self._most_groups[handle]) if handle in self._most_groups else launch
            for launch, handle in zip(plan.launches, kernels, strict=True)
        )
        program: Program = runtime.SyclProgram(replace(plan, launches=launches), kernels)
        return program
