"""A pytest plugin that gives its process a `cuda:gpu` SYCL device, which is the CPU in disguise (stand_in.cpp).

dpnp, dpctl, the SYCL runtime and dpsort's CUDA launcher are the real ones. The plans and kernels are the CPU's.
"""

import ctypes
import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

import dpsort
from dpsort.backends.absent import AbsentDevice
from dpsort.backends.cuda._launcher import CudaProgram
from dpsort.backends.cuda.bindings import raise_launch_error
from dpsort.backends.discovery import device_for_host_arrays
from tests.intel import tools

ORDINAL = 3
LOADER = Path(sys.prefix, "lib/libur_loader.so.0")


def _cpu_facts():
    return device_for_host_arrays("opencl:cpu").facts


def _compile_for_cpu(entries):
    return device_for_host_arrays("opencl:cpu")._compile_all(entries, None)


class DisguisedCpu(AbsentDevice):
    def __init__(self, driver):
        # The SYCL runtime compiles nothing for what it takes to be an NVIDIA GPU, so another process does.
        self._compiler = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        super().__init__(self._compiler.submit(_cpu_facts).result())
        self._driver = driver
        driver.load_kernel.argtypes = (ctypes.c_char_p, ctypes.c_size_t) * 2
        driver.load_kernel.restype = ctypes.c_size_t

    def _compile_all(self, entries, others):
        return self._compiler.submit(_compile_for_cpu, entries).result()

    def _load_kernel(self, entry, binary):
        name = f"__sycl_kernel_{entry.symbol}".encode()
        return self._driver.load_kernel(binary, len(binary), name, len(entry.fields))

    def _make_program(self, plan, kernels):
        unused = ("set_current_context", "get_current_device", "stream_is_capturing", "largest_cluster")
        target = dict.fromkeys(unused, 0) | {"primary_context": 0, "device": ORDINAL, "dependent_launch": False}
        for name in ("launch_kernel_ex", "get_current_context"):
            target[name] = ctypes.cast(self._driver[name], ctypes.c_void_p).value
        return CudaProgram(plan, kernels, target, raise_launch_error)


def _build_driver():
    prefix = Path(sys.prefix)
    folders = (f"-I{Path(dpsort.__file__).parent}/backends", f"-I{prefix}/include", f"-Wl,-rpath,{prefix}/lib")
    libraries = (LOADER, prefix / "lib/libOpenCL.so.1")
    with tempfile.TemporaryDirectory() as work:
        source, compiler = Path(__file__).with_suffix(".cpp"), tools.find("g++", "install it")
        tools.run(compiler, "-std=c++17", "-shared", "-fPIC", *folders, source, *libraries, "-o", f"{work}/driver.so")
        return ctypes.CDLL(f"{work}/driver.so")


@pytest.hookimpl(tryfirst=True)
def pytest_configure():
    import dpsort.backends.sycl.bindings  # noqa: F401  (it tells OpenCL where the CPU's driver is)
    from dpsort.backends.cuda import device

    driver = _build_driver()
    driver.disguise_the_cpu()
    device.cuda_device = {ORDINAL: DisguisedCpu(driver)}.__getitem__
    # The SYCL runtime may have a loader of adapters built in. To that one, the edited loader is itself an adapter.
    os.environ["UR_ADAPTERS_FORCE_LOAD"] = str(LOADER)
