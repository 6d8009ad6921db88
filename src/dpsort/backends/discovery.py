"""Finds devices, for `python -m dpsort` and for arrays that live on the host."""

import functools
import re
from typing import NamedTuple

from dpsort.backends.device import Device


class Survey(NamedTuple):
    selectors: tuple[str, ...]
    """A value of DPSORT_DEVICE for each device, best first."""
    advice: str = ""
    """Why there is none, and what to do about it."""
    passed_over: tuple[str, ...] = ()
    """Devices that can't run the kernels, each with the reason."""


@functools.cache
def survey_cuda() -> Survey:
    try:
        from dpsort.backends.cuda.device import device_count
    except ImportError as error:
        return Survey((), str(error))
    try:
        count = device_count()
    except RuntimeError as error:
        return Survey((), f"no NVIDIA driver with a GPU was found ({error})")
    return Survey(tuple(f"cuda:{ordinal}" for ordinal in range(count)), "" if count else "no NVIDIA GPU was found")


@functools.cache
def survey_sycl() -> Survey:
    try:
        from dpsort.backends.sycl.device import unusable_devices, usable_devices
    except ImportError as error:
        return Survey((), str(error))
    selectors = tuple(device.filter_string for device in usable_devices())
    advice = "no SYCL device was found; install intel-opencl-rt, and import dpsort before asking dpctl for a device"
    return Survey(selectors, "" if selectors else advice, unusable_devices())


@functools.cache
def device_for_host_arrays(selector: str) -> Device:
    """The device that DPSORT_DEVICE names; without one, a CUDA GPU, a SYCL GPU or the SYCL CPU, in that order."""
    if not selector:
        found = survey_cuda().selectors or survey_sycl().selectors
        if not found:
            raise RuntimeError(f"no device to run on. CUDA: {survey_cuda().advice}. SYCL: {survey_sycl().advice}")
        return device_for_host_arrays(found[0])

    if match := re.fullmatch(r"cuda(?::(\d+))?", selector):
        ordinal = int(match[1] or 0)
        if ordinal < len(survey_cuda().selectors):
            from dpsort.backends.cuda.device import cuda_device

            return cuda_device(ordinal)
    elif survey_sycl().selectors:
        from dpsort.backends.sycl.device import select_device

        if device := select_device(selector):
            return device
    found = survey_cuda().selectors + survey_sycl().selectors
    raise ValueError(f"DPSORT_DEVICE={selector!r} names no device; this machine has {', '.join(found) or 'none'}")
