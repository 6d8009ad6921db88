"""Lists devices, versions and the cache, and says how to get what is missing."""

import importlib.metadata
import platform
import re
from contextlib import suppress

import dpsort
from dpsort.backends.cache import cache_folder, kernel_sizes, why_unwritable
from dpsort.backends.discovery import device_for_host_arrays, survey_cuda, survey_sycl

_PACKAGES = re.compile(r"numpy|dpnp|dpctl|intel.(sycl|opencl).rt|cuda.bindings|nvidia.cuda.nvrtc.*|cupy.*|torch|jax")


def print_info() -> None:
    print(f"dpsort {dpsort.__version__}")
    for backend, survey in (("CUDA", survey_cuda()), ("SYCL", survey_sycl())):
        print(f"{backend}: {survey.advice}".rstrip())
        for selector in survey.selectors:
            print(f"  {selector}: {_describe(selector)}")
        for device in survey.passed_over:
            print(f"  not usable: {device}")
    with suppress(ImportError):
        from dpsort.backends.sycl.device import nvidia_gpus

        for gpu in nvidia_gpus():
            print(f"  {gpu.filter_string}: {gpu.name.strip()}, whose dpnp arrays go to the CUDA backend")
    if platform.machine() == "x86_64" and not any(":gpu:" in selector for selector in survey_sycl().selectors):
        print("  no SYCL GPU: an Intel GPU needs Intel's compute runtime (Level Zero or OpenCL) from the system")
    installed = {
        f"{each.name} {each.version}" for each in importlib.metadata.distributions() if _PACKAGES.fullmatch(each.name)
    }
    print(f"packages: {', '.join(sorted(installed))}")
    sizes = kernel_sizes()
    print(f"kernel cache: {cache_folder()}, {len(sizes)} kernels, {sum(sizes) / 1e6:.1f} MB; it is safe to delete")
    if advice := why_unwritable():
        print(f"  {advice}")


def _describe(selector: str) -> str:
    try:
        facts = device_for_host_arrays(selector).facts
    except (RuntimeError, ValueError) as error:
        return f"unusable: {error}"
    sizes = f"{facts.compute_units} compute units, {facts.local_bytes // 1024} KiB of local memory"
    return f"{facts.name}, {sizes}, tuning {facts.family!r}"
