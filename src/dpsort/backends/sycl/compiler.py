"""Compiles a kernel with the DPC++ that comes with the SYCL runtime."""

import functools
import os
import re
import threading
from pathlib import Path
from typing import Any

from dpsort.backends.cache import cached
from dpsort.backends.source import DEVICE_CODE, Entry, translation_unit
from dpsort.backends.sycl.bindings import runtime
from dpsort.backends.sycl.spirv import odd_integer_widths
from dpsort.plans.plan import Kernel

# A kernel is loaded without DPC++'s record of removed arguments, so none may be removed.
_OPTIONS = ("-std=c++20", "-fno-sycl-dead-args-optimization")
_precompiling_fails = threading.Event()

# The properties of entry points moved to a header of their own in DPC++ 2026.2.
_ENTRY_HEADER = """\
#if __has_include(<sycl/ext/oneapi/free_function_kernel_properties.hpp>)
#include <sycl/ext/oneapi/free_function_kernel_properties.hpp>
#else
#include <sycl/ext/oneapi/kernel_properties/properties.hpp>
#endif
"""
_SYSTEM_INCLUDE = re.compile(r"^#include <.*>\n", re.MULTILINE)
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


def sycl_source(*entries: Entry) -> str:
    """They must be all ESIMD kernels, or none."""
    replaced = {"core/group.hpp": DEVICE_CODE / "esimd/group.hpp"} if entries[0].kernel.explicit_simd else {}
    return _with_preamble(translation_unit(entries, _entry_point, replaced))


def _entry_point(entry: Entry) -> str:
    if entry.kernel.explicit_simd:
        return f"""{_KERNEL_PREFIX}
void {entry.symbol}(Words given) SYCL_ESIMD_KERNEL {{
  esimd::slm_init<sizeof(Kernel::Local)>();
  Kernel::run(unpack(given));
}}"""
    # A lone work-item runs faster as scalar code than as one lane of a sub-group.
    lanes = "SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((experimental::sub_group_size<kLanes>))" * (entry.kernel.threads > 1)
    return f"""{_KERNEL_PREFIX} {lanes}
void {entry.symbol}(Words given, experimental::work_group_memory<Bytes16[]> local) {{
  Kernel::run(unpack(given), *reinterpret_cast<Kernel::Local*>(&local[0]));
}}"""


def _with_preamble(unit: str) -> str:
    """DPC++ parses the directives before the first declaration once for all the kernels that share them.

    Whatever it doesn't inline takes `Params` through memory, where a GPU's driver no longer finds the constants.
    """
    return f"""{"".join(sorted(set(_SYSTEM_INCLUDE.findall(unit))))}{_ENTRY_HEADER}
namespace dpsort {{}}
#pragma clang attribute push(__attribute__((always_inline)), apply_to = function)
{unit}
#pragma clang attribute pop
"""


def driver_options(kernel: Kernel) -> list[str]:
    """For the compiler in a GPU's driver, which learns neither from bare SPIR-V."""
    return ["-vc-codegen"] * kernel.explicit_simd + ["-cl-intel-256-GRF-per-thread"] * kernel.double_registers


def macros(kernel: Kernel) -> list[str]:
    """What sycl/ is told of the Intel GPU that a kernel is planned for."""
    return ["-DDPSORT_SHORT_OF_REGISTERS"] * kernel.double_registers + [
        "-DDPSORT_WIDE_REGISTERS"
    ] * kernel.wide_registers


def compile_spirv(entry: Entry, queue: Any, *, for_cpu: bool) -> bytes:
    """A GPU's driver makes, and caches, the machine code."""
    source = sycl_source(entry)
    options = _options(for_cpu=for_cpu) + macros(entry.kernel)
    spirv = cached(
        (source, *options, compiler_version()),
        lambda: _run_dpcpp(queue, source, options, entry.symbol),
        entry.kernel.type_name,
    )
    if not for_cpu and (widths := odd_integer_widths(spirv)):
        raise RuntimeError(
            f"{compiler_version()} put integers of {widths} bits into {entry.kernel.type_name}, which would crash "
            "Intel's GPU driver; please report this with the output of `python -m dpsort info`"
        )
    return spirv


def compile_for_opencl_cpu(entry: Entry, queue: Any) -> bytes:
    source, options, device = sycl_source(entry), _options(for_cpu=True), queue.sycl_device
    driver = (device.name, device.driver_version, *_cpu_driver_settings())
    return cached(
        (source, *options, compiler_version(), *driver, _instruction_sets()),
        lambda: runtime.machine_code_of(queue, _run_dpcpp(queue, source, options, entry.symbol), entry.symbol),
        entry.kernel.type_name,
    )


def _run_dpcpp(queue: Any, source: str, options: list[str], symbol: str) -> bytes:
    """Precompiled headers save most of the time, but DPC++ 2026.0 finds the standard library's at odds with its own."""
    if not _precompiling_fails.is_set():
        try:
            return bytes(runtime.spirv_of(queue, source, [*options, "--auto-pch"], symbol))
        except RuntimeError as error:
            if "different definitions in different modules" not in str(error):
                raise
            _precompiling_fails.set()
    return bytes(runtime.spirv_of(queue, source, options, symbol))


def _options(*, for_cpu: bool) -> list[str]:
    return [*_OPTIONS, *["-DDPSORT_CPU"] * for_cpu]


def _cpu_driver_settings() -> list[str]:
    """Some of them change the machine code."""
    return sorted(f"{name}={value}" for name, value in os.environ.items() if name.startswith("CL_CONFIG_") and value)


@functools.cache
def _instruction_sets() -> str:
    """Virtual machines give different CPUs one name, and may share a cache."""
    with open("/proc/cpuinfo") as lines:
        return next((line for line in lines if line.startswith("flags")), "")
