"""Compiles a kernel with the DPC++ that comes with the SYCL runtime."""

import functools
from pathlib import Path
from typing import Any

from dpsort.backends.cache import cached
from dpsort.backends.source import DEVICE_CODE, Entry, translation_unit
from dpsort.backends.sycl.bindings import runtime

# A kernel is loaded without DPC++'s record of removed arguments, so none may be removed.
OPTIONS = ("-std=c++20", "-fno-sycl-dead-args-optimization")

# Only entry points need this header, which older stand-alone compilers lack.
_ENTRY_HEADER = "#include <sycl/ext/oneapi/free_function_kernel_properties.hpp>\n"
_KERNEL_PREFIX = """
namespace experimental = sycl::ext::oneapi::experimental;
extern "C" SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((experimental::nd_range_kernel<1>))"""


@functools.cache
def compiler_version() -> str:
    """Names the very library that is loaded, which a package's version would not for a user's own build."""
    mapped = (line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines())
    library = next(Path(path) for path in mapped if Path(path).name.startswith("libsycl.so"))
    sizes = sorted({path.stat().st_size for path in (library, *library.parent.glob("libsycl-jit.so*"))})
    return f"DPC++ {library.name} ({', '.join(map(str, sizes))} bytes)"


def sycl_source(entry: Entry) -> str:
    if entry.kernel.explicit_simd:
        return _esimd_source(entry)
    # A lone work-item runs faster as scalar code than as one lane of a sub-group.
    lanes = "SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((experimental::sub_group_size<kLanes>))" * (entry.kernel.threads > 1)
    entry_point = f"""{_KERNEL_PREFIX} {lanes}
void {entry.symbol}(Words given, experimental::work_group_memory<Bytes16[]> local) {{
  Kernel::run(unpack(given), *reinterpret_cast<Kernel::Local*>(&local[0]));
}}"""
    return _ENTRY_HEADER + translation_unit(entry, entry_point, {})


def _esimd_source(entry: Entry) -> str:
    entry_point = f"""{_KERNEL_PREFIX}
void {entry.symbol}(Words given) SYCL_ESIMD_KERNEL {{
  esimd::slm_init<sizeof(Kernel::Local)>();
  Kernel::run(unpack(given));
}}"""
    return _ENTRY_HEADER + translation_unit(entry, entry_point, {"core/group.hpp": DEVICE_CODE / "esimd/group.hpp"})


def compile_spirv(entry: Entry, queue: Any, *, for_cpu: bool) -> bytes:
    return _compile(entry, queue, for_cpu=for_cpu, to_machine_code=False)


def compile_for_opencl_cpu(entry: Entry, queue: Any) -> bytes:
    return _compile(entry, queue, for_cpu=True, to_machine_code=True)


def _compile(entry: Entry, queue: Any, *, for_cpu: bool, to_machine_code: bool) -> bytes:
    options = [*OPTIONS, *["-DDPSORT_CPU"] * for_cpu]
    source, device = sycl_source(entry), queue.sycl_device
    target = _instruction_sets() if to_machine_code else "SPIR-V"
    key = (source, *options, compiler_version(), device.name, device.driver_version, target)
    return cached(key, lambda: runtime.compile_source(queue, source, options, entry.symbol, to_machine_code))


@functools.cache
def _instruction_sets() -> str:
    """Virtual machines give different CPUs one name, and may share a cache."""
    with open("/proc/cpuinfo") as lines:
        return next((line for line in lines if line.startswith("flags")), "")
