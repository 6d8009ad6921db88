"""Compiles kernels for Intel GPUs that aren't here: to SPIR-V with the runtime's DPC++, then on with ocloc."""

import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from dpsort.backends.cache import cached
from dpsort.backends.sycl.bindings import dpctl
from dpsort.backends.sycl.compiler import compile_spirv, driver_options
from dpsort.backends.sycl.spirv import declarations
from tests.intel import driver, tools

_OP_CAPABILITY = 17
_CAPABILITIES = {9: "fp16", 10: "fp64", 12: "atomic64"}


class MachineCode(NamedTuple):
    lanes: int
    registers: int
    spilled_bytes: int
    private_bytes: int
    """Arrays that stayed in memory."""


def spirv(entry):
    if entry.kernel.explicit_simd:  # A CPU's driver refuses their options.
        return driver.on_card("pvc", _spirv_for_the_card, entry)
    return compile_spirv(entry, tools.cpu_queue(), for_cpu=False)


def _spirv_for_the_card(entry):
    return compile_spirv(entry, dpctl.SyclQueue(), for_cpu=False)


def optional_features(module):
    """Those of fp16, fp64 and atomic64 that a SPIR-V module declares."""
    declared = (operands[0] for opcode, operands in declarations(module) if opcode == _OP_CAPABILITY)
    return {_CAPABILITIES[each] for each in declared if each in _CAPABILITIES}


def machine_code(entry, device):
    module, options = spirv(entry), " ".join(driver_options(entry.kernel))

    def build():
        with tempfile.TemporaryDirectory() as name:
            Path(name, "kernel.spv").write_bytes(module)
            source = ("-spirv_input", "-file", "kernel.spv")
            driver.ocloc("compile", *source, "-device", device, "-options", options, "-o", "kernel.bin", cwd=name)
            return Path(name, "kernel.bin").read_bytes()

    return described_in(cached([module.hex(), options, device, driver.version()], build, entry.kernel.type_name), entry)


def described_in(binary, entry):
    """The driver's binaries describe each kernel in a section of YAML."""
    text = binary.split(b"__sycl_kernel_%b\n" % entry.symbol.encode())[1].split(b"\0")[0].decode()
    numbers = dict(re.findall(r"(\w+): +(\d+)", text.split("payload_arguments:")[0]))
    # An ESIMD kernel's spills show only among its buffers.
    buffers = dict(re.findall(r"usage: +(\w+)\s+size: +(\d+)", text)) if entry.kernel.explicit_simd else {}
    return MachineCode(
        int(numbers["simd_size"]),
        int(numbers["grf_count"]),
        int(numbers.get("spill_size") or buffers.get("spill_fill_space", 0)),
        int(numbers.get("private_size") or buffers.get("private_space", 0)),
    )
