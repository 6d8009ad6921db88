"""What a worker process does with NVRTC."""

from typing import NamedTuple

from dpsort.backends.cuda.bindings import call, nvrtc

_OUT_OF_PREDICATES = "C7600"  # See `lanes_agreeing_on` in group.cuh.


class Compiled(NamedTuple):
    cubin: bytes
    log: str


def to_cubin(source: str, options: list[str]) -> list[bytes]:
    return [run_nvrtc(source, options).cubin]


def run_nvrtc(source: str, options: list[str]) -> Compiled:
    try:
        return _try_nvrtc(source, options)
    except RuntimeError as error:
        if _OUT_OF_PREDICATES not in str(error):
            raise
    return _try_nvrtc(source, [*options, "-DDPSORT_PLAIN_BALLOTS"])


def _try_nvrtc(source: str, options: list[str]) -> Compiled:
    program = call(nvrtc.nvrtcCreateProgram, source.encode(), b"kernel.cu", 0, [], [])
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
        log = bytearray(call(nvrtc.nvrtcGetProgramLogSize, program))
        call(nvrtc.nvrtcGetProgramLog, program, log)
        text = log.decode(errors="replace").rstrip("\0")
        if status != 0:
            raise RuntimeError("NVRTC {}.{} says:\n{}".format(*call(nvrtc.nvrtcVersion), text))
        cubin = bytearray(call(nvrtc.nvrtcGetCUBINSize, program))
        call(nvrtc.nvrtcGetCUBIN, program, cubin)
        return Compiled(bytes(cubin), text)
    finally:
        call(nvrtc.nvrtcDestroyProgram, program)
