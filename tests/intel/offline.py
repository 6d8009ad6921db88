"""Compiles kernels for Intel GPUs that aren't here: to SPIR-V with the runtime's DPC++, then on with ocloc."""

import contextlib
import functools
import os
import re
import tempfile
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np

from dpsort.backends.sycl.bindings import runtime
from dpsort.backends.sycl.compiler import OPTIONS, sycl_source
from tests.intel import tools

_SPIRV_HEADER_WORDS = 5
_OP_CAPABILITY = 2 << 16 | 17
_CAPABILITIES = {9: "fp16", 10: "fp64", 12: "atomic64"}


class MachineCode(NamedTuple):
    lanes: int | None
    """The SIMD width of a SYCL kernel."""
    spilled_bytes: int
    private_bytes: int
    """Arrays that stayed in memory."""


@functools.cache
def spirv(entry):
    """The GPU form of a kernel. The runtime dumps it, and an unknown option then stops the CPU driver's slow build."""
    queue, options, message = tools.cpu_queue(), [*OPTIONS, "-Xs", "-stop-after-spirv"], ""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        try:
            with mock.patch.dict(os.environ, SYCL_DUMP_IMAGES="1"):
                runtime.compile_source(queue, sycl_source(entry), options, entry.symbol, False)
        except RuntimeError as error:
            message = str(error)
        images = [image for image in map(Path.read_bytes, Path().glob("*.spv")) if entry.symbol.encode() in image]
    assert len(images) == 1, f"DPC++ could not compile {entry.kernel.type_name}:\n{message}"
    return images[0]


def optional_features(module):
    """Those of fp16, fp64 and atomic64 that a SPIR-V module declares."""
    pairs = np.frombuffer(module, np.uint32)[_SPIRV_HEADER_WORDS:]
    features = set()
    while pairs[0] == _OP_CAPABILITY:
        features.add(_CAPABILITIES.get(int(pairs[1])))
        pairs = pairs[2:]
    return features - {None}


@functools.cache
def machine_code(entry, device):
    ocloc = tools.find("ocloc", "it comes with Intel's compute runtime, in Debian's intel-opencl-icd")
    options = ["-options", "-vc-codegen"] * entry.kernel.explicit_simd
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "kernel.spv").write_bytes(spirv(entry))
        # Only the assembly listing reports an ESIMD kernel's spills.
        environment = os.environ | {"IGC_ShaderDumpEnable": "1", "IGC_DumpToCurrentDir": "1"}
        command = (ocloc, "compile", "-spirv_input", "-file", "kernel.spv", "-device", device, *options)
        tools.run(*command, cwd=folder, env=environment)
        assert any(path.read_bytes().startswith(b"\x7fELF") for path in folder.glob("kernel*.bin"))
        # After a spill the compiler may try again; its last attempt counts.
        listings = (path.read_text() for path in sorted(folder.glob("*.asm"), key=lambda path: path.stat().st_mtime_ns))
        listing = [text for text in listings if entry.symbol in text][-1]
        lanes = re.search(r"simd(\d+)", " ".join(path.name for path in folder.glob("*.asm")))
    sizes = (re.search(rf"//\.{what} size (\d+)", listing) for what in ("spill", "private memory"))
    return MachineCode(lanes and int(lanes[1]), *(int(size[1]) if size else 0 for size in sizes))
