"""Compiles kernels with the DPC++ that comes with the SYCL runtime."""

import functools
import os
import re
from collections.abc import Hashable, Sequence
from typing import Any

from dpsort.backends.compiling.compiler import Compiler, Job
from dpsort.backends.libraries import loaded_libraries
from dpsort.backends.source import DEVICE_CODE, Entry, translation_unit
from dpsort.backends.sycl import jobs
from dpsort.backends.sycl.spirv import with_vector_hint
from dpsort.plans.plan import Kernel

_OPTIONS = (
    "-std=c++20",
    "-fno-sycl-dead-args-optimization",  # A kernel is loaded without DPC++'s record of removed arguments.
    "-fsycl-device-code-split=per_kernel",
)
_COST_OF_VECTORISING = 4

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
    library = loaded_libraries("libsycl.so")[0]
    sizes = sorted({path.stat().st_size for path in (library, *library.parent.glob("libsycl-jit.so*"))})
    return f"DPC++ {library.name} ({', '.join(map(str, sizes))} bytes)"


def sycl_source(*entries: Entry) -> str:
    """They must agree in `Dpcpp.batch_key`."""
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
    """Whatever DPC++ doesn't inline takes `Params` through memory, where a GPU's driver no longer finds constants."""
    return f"""{"".join(sorted(set(_SYSTEM_INCLUDE.findall(unit))))}{_ENTRY_HEADER}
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


class Dpcpp(Compiler):
    """To SPIR-V, of which a GPU's driver makes, and caches, the machine code.

    The SYCL headers take ten times as long as a kernel, so a job has many kernels in one translation unit.
    """

    worker_bytes = 700 << 20
    largest_batch = 16

    def __init__(self, device: Any, *, for_cpu: bool) -> None:
        """DPC++ compiles through a device, and gives the same SPIR-V whichever that is."""
        self._device, self._for_cpu = device, for_cpu

    def key(self, entry: Entry) -> Sequence[str]:
        return sycl_source(entry), *self._options(entry), compiler_version()

    def batch_key(self, entry: Entry) -> Hashable:
        return entry.kernel.explicit_simd, entry.kernel.debug, *self._options(entry)

    def job(self, entries: Sequence[Entry]) -> Job:
        source, symbols = sycl_source(*entries), [entry.symbol for entry in entries]
        return Job(jobs.to_spirv, (self._device_name, source, self._options(entries[0]), symbols, self._for_cpu))

    @property
    def _device_name(self) -> tuple[str, str]:
        return jobs.name_of(self._device)

    def _options(self, entry: Entry) -> list[str]:
        return [*_OPTIONS, *(["-DDPSORT_CPU"] if self._for_cpu else macros(entry.kernel))]


class DpcppAndGpuDriver(Dpcpp):
    """The workers also load each kernel, so that the caller's turn finds its machine code in the driver's cache."""

    def __init__(self, device: Any) -> None:
        super().__init__(device, for_cpu=False)

    def job(self, entries: Sequence[Entry]) -> Job:
        return super().job(entries)._replace(then=self._driver_job)

    def _driver_job(self, entry: Entry, spirv: bytes) -> Job:
        arguments = (self._device_name, spirv, entry.symbol, driver_options(entry.kernel))
        return Job(jobs.show_to_driver, arguments, cost=len(spirv))


class DpcppAndCpuDriver(Dpcpp):
    """To machine code, since Intel's OpenCL driver for CPUs keeps no cache."""

    def __init__(self, device: Any) -> None:
        super().__init__(device, for_cpu=True)

    def key(self, entry: Entry) -> Sequence[str]:
        driver = (self._device.name, self._device.driver_version, *_cpu_driver_settings())
        hints = ["vec_type_hint"] if entry.kernel.threads == 1 else []
        return *super().key(entry), *driver, _instruction_sets(), *hints

    def job(self, entries: Sequence[Entry]) -> Job:
        return super().job(entries)._replace(then=self._driver_job)

    def _driver_job(self, entry: Entry, spirv: bytes) -> Job:
        # For a lone work-item the driver would add a form for up to 16 side by side, whose private arrays take as many
        # times the stack though it never runs. It leaves a kernel alone that is said to use vectors already.
        if entry.kernel.threads == 1:
            spirv = with_vector_hint(spirv)
        cost = len(spirv) * (1 if entry.kernel.threads == 1 else _COST_OF_VECTORISING)
        return Job(jobs.to_machine_code, (self._device_name, spirv, entry.symbol), cost=cost)


def _cpu_driver_settings() -> list[str]:
    """Some of them change the machine code."""
    return sorted(f"{name}={value}" for name, value in os.environ.items() if name.startswith("CL_CONFIG_") and value)


@functools.cache
def _instruction_sets() -> str:
    """Virtual machines give different CPUs one name, and may share a cache."""
    with open("/proc/cpuinfo") as lines:
        return next((line for line in lines if line.startswith("flags")), "")
