"""Finds devices, for `python -m dpsort` and for arrays that live on the host."""

import functools
import os
import re
from typing import NamedTuple

from dpsort import messages
from dpsort.backends.device import Device

# From torchrun, Open MPI, MPICH or Intel MPI, MVAPICH, Cray's PALS and Slurm, which may start the others.
_LOCAL_RANK_VARIABLES = (
    "LOCAL_RANK",
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "PALS_LOCAL_RANKID",
    "SLURM_LOCALID",
)


class Survey(NamedTuple):
    selectors: tuple[str, ...]
    """A value of DPSORT_DEVICE for each device, best first."""
    advice: str = ""
    """Why there is none, and what to do about it."""
    passed_over: tuple[str, ...] = ()
    """Devices that can't run the kernels, each with the reason."""

    @property
    def reasons(self) -> str:
        return "; ".join(self.passed_over) or self.advice


@functools.cache
def survey_cuda() -> Survey:
    try:
        from dpsort.backends.cuda import gpus
    except ImportError as error:
        return Survey((), str(error))
    try:
        objections = gpus.objections()
    except RuntimeError as error:
        return Survey((), f"no NVIDIA driver with a GPU was found ({error})")
    selectors = tuple(f"cuda:{ordinal}" for ordinal, objection in enumerate(objections) if not objection)
    return Survey(selectors, "" if selectors else "no usable NVIDIA GPU was found", tuple(filter(None, objections)))


os.register_at_fork(after_in_child=survey_cuda.cache_clear)  # A child can't use its parent's CUDA.


@functools.cache
def survey_sycl() -> Survey:
    try:
        from dpsort.backends.sycl.device import unusable_devices, usable_devices
    except ImportError as error:
        return Survey((), str(error))
    selectors = tuple(device.filter_string for device in usable_devices())
    advice = (
        "no SYCL device was found; install intel-opencl-rt, and import dpsort and then dpctl "
        "before any library looks for OpenCL devices"
    )
    return Survey(selectors, "" if selectors else advice, unusable_devices())


@functools.cache
def local_rank() -> int:
    """This process's number among those that a launcher has started on this machine, or 0."""
    values = (os.environ.get(name, "") for name in _LOCAL_RANK_VARIABLES)
    return next((int(value) for value in values if value.isdecimal()), 0)


os.register_at_fork(after_in_child=local_rank.cache_clear)


def current_gpu() -> int | None:
    """The NVIDIA GPU that the program has made this thread's current one."""
    if not survey_cuda().selectors:
        return None
    from dpsort.backends.cuda import gpus

    return gpus.current_ordinal()


def selector_for_host_arrays() -> str:
    """DPSORT_DEVICE; where that leaves the choice of an NVIDIA GPU open, the current one or else the local rank's."""
    selector = os.environ.get("DPSORT_DEVICE", "")
    if selector not in ("", "cuda") or not (usable := survey_cuda().selectors):
        return selector
    if len(usable) > 1 and (current := f"cuda:{current_gpu()}") in usable:
        return current
    return usable[local_rank() % len(usable)]


def device_for_host_arrays(selector: str) -> Device:
    """The device that `selector` names; without one, a CUDA GPU, a SYCL GPU or the SYCL CPU, in that order."""
    if not selector:
        return _first_device()
    if match := re.fullmatch(r"cuda(?::(\d+))?", selector):
        ordinal = int(match[1] or 0)
        if f"cuda:{ordinal}" in survey_cuda().selectors:
            from dpsort.backends.cuda.device import cuda_device

            return cuda_device(ordinal)
    elif survey_sycl().selectors:
        from dpsort.backends.sycl.device import select_device

        if device := select_device(_for_local_rank(selector)):
            return device
    found = ", ".join(survey_cuda().selectors + survey_sycl().selectors) or "none"
    notes = [f"this machine has {found}", *survey_cuda().passed_over]
    raise ValueError(f"DPSORT_DEVICE={selector!r} names no device; {'; '.join(notes)}")


def _for_local_rank(selector: str) -> str:
    """Where a SYCL filter has no number, the ranks take turns at the devices that are just like its best match."""
    from dpsort.backends.sycl.device import usable_devices

    words = set(filter(None, selector.split(":")))
    matches = [each for each in usable_devices() if words <= set(each.filter_string.split(":")[:2])]
    alike = [each for each in matches if (each.backend, each.name) == (matches[0].backend, matches[0].name)]
    return str(alike[local_rank() % len(alike)].filter_string) if alike else selector


def _first_device() -> Device:
    cuda = survey_cuda()
    found = cuda.selectors or survey_sycl().selectors
    if not found:
        raise RuntimeError(f"no device to run on. CUDA: {cuda.reasons}. SYCL: {survey_sycl().reasons}")
    device = device_for_host_arrays(found[0] if cuda.selectors else _for_local_rank(""))
    if cuda.passed_over and not cuda.selectors:
        messages.warn_once(f"host arrays go to {device.facts.name}, since {cuda.reasons}")
    return device
