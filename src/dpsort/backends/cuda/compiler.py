"""Compiles a kernel to a cubin with NVRTC, which needs no GPU."""

import functools
import threading
from pathlib import Path

from dpsort.backends.cache import cached
from dpsort.backends.cuda.bindings import call, nvrtc
from dpsort.backends.cuda.signals import restoring_handlers
from dpsort.backends.source import Entry, translation_unit

_REPLACED_HEADERS = {
    f"core/{name}.hpp": Path(__file__).with_name(f"{name}.cuh") for name in ("group", "float_math", "team")
}
_starting = threading.Lock()
_OUT_OF_PREDICATES = "C7600"  # See `lanes_agreeing_on` in group.cuh.


@functools.cache
def compiler_version() -> str:
    return "NVRTC {}.{}".format(*call(nvrtc.nvrtcVersion))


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
  ask_ahead<Kernel>(unpack(given));
  wait_for_earlier_kernels();
  run_and_release<Kernel>(unpack(given), *reinterpret_cast<Kernel::Local*>(local), releases_next);
}}"""


def compile_cubin(entry: Entry, architecture: int) -> bytes:
    source, options = cuda_source(entry), _options(architecture)
    key = (source, *options, compiler_version())
    return cached(key, lambda: _run_nvrtc(entry, source, options)[0], entry.kernel.type_name)


def resource_report(entry: Entry, architecture: int) -> str:
    """The assembler's account of registers and spills."""
    source, options = cuda_source(entry), [*_options(architecture), "--ptxas-options=-v"]
    key = (source, *options, compiler_version())
    return cached(key, lambda: _run_nvrtc(entry, source, options)[1].encode(), entry.kernel.type_name).decode()


def _options(architecture: int) -> list[str]:
    return [f"--gpu-architecture=sm_{architecture}", "--std=c++20", "--device-as-default-execution-space"]


@functools.cache
def _start_nvrtc() -> None:
    program = call(nvrtc.nvrtcCreateProgram, b"", b"empty.cu", 0, [], [])
    with restoring_handlers():
        nvrtc.nvrtcCompileProgram(program, 0, [])
    call(nvrtc.nvrtcDestroyProgram, program)


def _run_nvrtc(entry: Entry, source: str, options: list[str]) -> tuple[bytes, str]:
    with _starting:
        _start_nvrtc()
    try:
        return _try_nvrtc(entry, source, options)
    except RuntimeError as error:
        if _OUT_OF_PREDICATES not in str(error):
            raise
    return _try_nvrtc(entry, source, [*options, "-DDPSORT_PLAIN_BALLOTS"])


def _try_nvrtc(entry: Entry, source: str, options: list[str]) -> tuple[bytes, str]:
    program = call(nvrtc.nvrtcCreateProgram, source.encode(), f"{entry.symbol}.cu".encode(), 0, [], [])
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
        log = bytearray(call(nvrtc.nvrtcGetProgramLogSize, program))
        call(nvrtc.nvrtcGetProgramLog, program, log)
        text = log.decode(errors="replace").rstrip("\0")
        if status != 0:
            raise RuntimeError(f"{compiler_version()} could not compile {entry.kernel.type_name}:\n{text}")
        cubin = bytearray(call(nvrtc.nvrtcGetCUBINSize, program))
        call(nvrtc.nvrtcGetCUBIN, program, cubin)
        return bytes(cubin), text
    finally:
        call(nvrtc.nvrtcDestroyProgram, program)
