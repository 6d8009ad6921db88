"""Turns what a SYCL device reports into the facts that plans use."""

from collections.abc import Mapping
from typing import Any

from dpsort.plans.facts import LANES, DeviceFacts, Progress

_LEAST_THREADS = 256

# Another driver may report all that the kernels need and still compile them wrongly, as PoCL 7.1 does.
_PLATFORMS = (
    "Intel(R) OpenCL",
    "Intel(R) OpenCL Graphics",
    "Intel(R) OpenCL HD Graphics",  # The same driver's former name.
    "Intel(R) oneAPI Unified Runtime over Level-Zero",
    "Intel(R) oneAPI Unified Runtime over Level-Zero V2",
)

# A GPU that isn't listed gets the cautious "sycl-gpu" tuning.
_ARCHITECTURES = {
    "pvc": ("pvc", "pvc_vg"),
    "arc-a": ("acm_g10", "acm_g11", "acm_g12"),
    "arc-b": ("bmg_g21", "bmg_g31"),
    "xe-integrated": ("tgllp", "rkl", "adl_s", "adl_p", "adl_n", "mtl_u", "mtl_h", "arl_h", "lnl_m", "ptl_h", "ptl_u"),
}


def objection_to(device: Any) -> str:
    """Why a dpctl device can't run the kernels, if it can't."""
    if device.backend.name == "cuda":
        return 'DPC++ compiles at run time only for Level Zero and OpenCL; the CUDA backend serves this GPU as "cuda"'
    if device.backend.name not in ("level_zero", "opencl"):
        return f"DPC++ compiles at run time only for Level Zero and OpenCL, and this is a {device.backend.name} device"
    if (platform := device.sycl_platform.name.strip()) not in _PLATFORMS:
        return (
            f"its platform is {platform!r}, and only Intel's drivers are known to compile the kernels correctly; "
            "use a device that `python -m dpsort info` lists as usable"
        )
    if not (device.is_gpu or device.is_cpu):
        return "it is neither a GPU nor a CPU"
    if LANES not in device.sub_group_sizes:
        return f"its sub-groups have {list(device.sub_group_sizes)} lanes, and {LANES} are needed"
    if device.max_work_group_size < _LEAST_THREADS:
        return f"its work-groups have up to {device.max_work_group_size} threads, and {_LEAST_THREADS} are needed"
    if not device.has_aspect_usm_device_allocations:
        return "it has no USM device allocations"
    return ""


def device_facts(device: Any, architecture: str, progress: Progress, intel_info: Mapping[str, int]) -> DeviceFacts:
    """`intel_info` is what `dpctl.utils.intel_device_info` gives; OpenCL drivers leave most of it out."""
    family = next((family for family, members in _ARCHITECTURES.items() if architecture in members), "sycl-gpu")
    # Intel GPUs count vector engines as compute units, but a work-group takes a whole Xe-core of 8 or 16 of them.
    engines = intel_info.get("gpu_eu_count_per_subslice") or (1 if family == "sycl-gpu" else 16)
    return DeviceFacts(
        name=device.name.strip(),
        backend="sycl",
        family="cpu" if device.is_cpu else family,
        compute_units=max(device.max_compute_units // engines, 1),
        l2_bytes=device.global_mem_cache_size,
        local_bytes=device.local_mem_size,
        max_threads=device.max_work_group_size,
        has_atomic64=device.has_aspect_atomic64,
        architecture=architecture,
        progress=progress,
        unit_threads=engines * intel_info.get("gpu_hw_threads_per_eu", 0) * LANES,
        allocation_bytes=device.max_mem_alloc_size,
        has_float64=device.has_aspect_fp64,
    )
