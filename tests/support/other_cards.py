"""`pytest --as-card T4` runs the tests on the NVIDIA GPU that is here, with another card's kernels and plans.

Each kernel is compiled to that card's PTX, which the driver assembles for the GPU. Plans are made from that card's
facts. This can't show the card's own machine code, caches or speed. Processes that a test starts are not affected.
Where the GPU's assembler runs out of predicates, the kernel takes plain ballots, which the card itself may not need.
"""

import pytest

from dpsort.backends.compiling.scheduler import compile_kernels
from dpsort.backends.cuda.cards import CARDS
from dpsort.backends.discovery import survey_cuda
from tests.support.nvrtc import to_ptx


def pytest_addoption(parser):
    parser.addoption("--as-card", choices=CARDS, help="run an older NVIDIA card's kernels and tuning, through PTX")


def pytest_configure(config):
    if not (name := config.getoption("--as-card")):
        return
    if not survey_cuda().selectors:
        raise pytest.UsageError(f"--as-card needs an NVIDIA GPU: {survey_cuda().reasons}")
    from dpsort.backends.cuda import device, gpus

    card = CARDS[name]
    for ordinal in (int(selector.removeprefix("cuda:")) for selector in survey_cuda().selectors):
        own = gpus.facts_of(ordinal)
        if gpus.architecture_of(ordinal) < card.architecture or own.local_bytes < card.facts.local_bytes:
            raise pytest.UsageError(f"--as-card: {own.name} can't run the kernels of {name}")
    patches = pytest.MonkeyPatch()
    config.add_cleanup(patches.undo)
    patches.setattr(gpus, "architecture_of", lambda _: card.architecture)
    patches.setattr(gpus, "facts_of", lambda _: card.facts)
    patches.setattr(device, "Nvrtc", ptx_compiler)
    patches.setattr(device.CudaDevice, "_load_kernel", _retrying_with_plain_ballots(device.CudaDevice._load_kernel))


def pytest_report_header(config):
    name = config.getoption("--as-card")
    return [f"NVIDIA GPUs run as {name}, from the PTX for compute_{CARDS[name].architecture}"] if name else []


def _retrying_with_plain_ballots(load_kernel):
    """`run_nvrtc` does so after error C7600, which the driver reports as invalid PTX."""

    def load(device, entry, ptx):
        try:
            return load_kernel(device, entry, ptx)
        except RuntimeError as error:
            if "CUDA_ERROR_INVALID_PTX" not in str(error):
                raise
        (plain,) = compile_kernels(ptx_compiler(device.architecture, "-DDPSORT_PLAIN_BALLOTS"), [entry])
        return load_kernel(device, entry, plain)

    return load


def ptx_compiler(architecture, *definitions):
    from dpsort.backends.cuda.compiler import Nvrtc

    class PtxCompiler(Nvrtc):
        def job(self, entries):
            return super().job(entries)._replace(function=to_ptx)

    compiler = PtxCompiler(architecture)
    compiler.options = [each.replace("=sm_", "=compute_") for each in compiler.options] + [*definitions]
    return compiler
