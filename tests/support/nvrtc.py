"""Compiles for NVIDIA GPUs that aren't there."""

from benchmarks.cached import cached


def resource_report(entry, architecture):
    """The assembler's account of registers and spills. It is made in this process, which is quicker for one kernel."""
    from dpsort.backends.cuda import compiler, jobs

    nvrtc = compiler.Nvrtc(architecture)
    source, options = nvrtc.job([entry]).arguments
    options = [*options, "--ptxas-options=-v"]
    return cached([*nvrtc.key(entry), *options], lambda: jobs.run_nvrtc(source, options).log.encode()).decode()


def assert_all_compile(entries, architecture):
    assert entries
    for entry in entries:
        assert f"'{entry.symbol}' for 'sm_{architecture}'" in resource_report(entry, architecture)


def to_ptx(source, options):
    """A worker's job, in the place of `to_cubin`."""
    from dpsort.backends.cuda.bindings import call, nvrtc

    program = call(nvrtc.nvrtcCreateProgram, source.encode(), b"kernel.cu", 0, [], [])
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [each.encode() for each in options])
        call(nvrtc.nvrtcGetProgramLog, program, log := bytearray(call(nvrtc.nvrtcGetProgramLogSize, program)))
        if status != 0:
            raise RuntimeError(log.decode())
        call(nvrtc.nvrtcGetPTX, program, ptx := bytearray(call(nvrtc.nvrtcGetPTXSize, program)))
        return [bytes(ptx)]
    finally:
        call(nvrtc.nvrtcDestroyProgram, program)
