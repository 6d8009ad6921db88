"""The facts of Intel GPUs, made from what their drivers are expected to report. No card was asked."""

from types import SimpleNamespace

from dpsort.backends.sycl.facts import device_facts


def reported(name, engines, local_kb, max_threads, **others):
    """Stands for a dpctl device."""
    usual = {
        "is_gpu": True,
        "is_cpu": False,
        "sub_group_sizes": [16, 32],
        "global_mem_cache_size": 16 << 20,
        "has_aspect_atomic64": True,
        "has_aspect_usm_device_allocations": True,
    }
    sizes = {"max_compute_units": engines, "local_mem_size": local_kb << 10, "max_work_group_size": max_threads}
    return SimpleNamespace(name=name, **sizes, **usual | others)


def _level_zero(device, architecture, engines_per_core, threads_per_engine):
    info = {"gpu_eu_count_per_subslice": engines_per_core, "gpu_hw_threads_per_eu": threads_per_engine}
    return device_facts(device, architecture, "concurrent", info)


PVC = _level_zero(reported("Max 1100", 448, 128, 1024), "pvc", 8, 8)
ARC_A = _level_zero(reported("Arc A770", 512, 64, 1024), "acm_g10", 16, 8)
ARC_B = _level_zero(reported("Arc B580", 160, 128, 1024), "bmg_g21", 8, 8)
IRIS_XE = _level_zero(reported("Iris Xe", 96, 64, 512, has_aspect_atomic64=False), "tgllp", 16, 7)
PVC_OPENCL = device_facts(reported("Max 1100 under OpenCL", 448, 128, 1024), "pvc", "weakly_parallel", {})
UNLISTED = device_facts(reported("a later GPU", 64, 64, 512), "", "weakly_parallel", {})

ALL = (PVC, ARC_A, ARC_B, IRIS_XE, PVC_OPENCL, UNLISTED)
