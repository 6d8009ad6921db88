"""Compiles kernels to cubins with NVRTC, which needs no GPU."""

import functools
from collections.abc import Sequence
from pathlib import Path

from dpsort.backends.compiling.compiler import Compiler, Job
from dpsort.backends.cuda import jobs
from dpsort.backends.cuda.bindings import call, nvrtc
from dpsort.backends.source import Entry, translation_unit

_REPLACED_HEADERS = {
    f"core/{name}.hpp": Path(__file__).with_name(f"{name}.cuh") for name in ("group", "float_math", "cluster")
}
_FIRST_WITH_A_CACHE = (12, 9)


@functools.cache
def _version() -> tuple[int, int]:
    major, minor = call(nvrtc.nvrtcVersion)
    return major, minor


def compiler_version() -> str:
    return "NVRTC {}.{}".format(*_version())


def architectures() -> list[int]:
    return list(call(nvrtc.nvrtcGetSupportedArchs))


def cuda_source(entry: Entry) -> str:
    return translation_unit([entry], _entry_point, _REPLACED_HEADERS)


def _entry_point(entry: Entry) -> str:
    kernel = entry.kernel
    return f"""
extern "C" __global__ __launch_bounds__({kernel.threads}, {kernel.resident_groups})
void {entry.symbol}(Words given, bool releases_next) {{
  extern __shared__ Bytes16 local[];
  prefetch_input<Kernel>(unpack(given));
  wait_for_earlier_kernels();
  run_and_release<Kernel>(unpack(given), *reinterpret_cast<Kernel::Local*>(local), releases_next);
}}"""


class Nvrtc(Compiler):
    worker_bytes = 400 << 20

    def __init__(self, architecture: int) -> None:
        self.options = [f"--gpu-architecture=sm_{architecture}", "--std=c++20", "--device-as-default-execution-space"]

    def key(self, entry: Entry) -> Sequence[str]:
        return cuda_source(entry), *self.options, compiler_version()

    def job(self, entries: Sequence[Entry]) -> Job:
        (entry,) = entries
        # For its own cache, NVRTC would start the GPU's driver in each worker.
        uncached = ["--no-cache"] * (_version() >= _FIRST_WITH_A_CACHE)
        return Job(jobs.to_cubin, (cuda_source(entry), self.options + uncached))
