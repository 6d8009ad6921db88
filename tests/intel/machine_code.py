"""The very binaries that Intel's driver builds when dpsort loads a kernel on a card."""

import atexit
import functools
import tempfile
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import yaml

from dpsort.backends.compiling.scheduler import compile_kernels
from dpsort.backends.sycl import compiler
from dpsort.backends.sycl.spirv import declarations
from tests.intel import driver

_OP_CAPABILITY = 17
_CAPABILITIES = {9: "fp16", 10: "fp64", 12: "atomic64"}


class MachineCode(NamedTuple):
    assembly: str
    info: dict
    """The kernel's entry in the binary's `.ze_info`, which tells the driver how to launch it."""
    constants: bytes
    spirv: bytes
    promised_groups: int | None
    """For a `concurrent` kernel: how many the driver will run at once, if that is enough to do without tickets."""

    def setting(self, name):
        return self.info["execution_env"].get(name, 0)

    def buffer_bytes(self, *usages):
        """What a hardware thread keeps in memory for these purposes."""
        buffers = (each for each in self.info.get("per_thread_memory_buffers", ()) if each["usage"] in usages)
        return sum(each["size"] * (self.setting("simd_size") if each.get("is_simt_thread") else 1) for each in buffers)

    @property
    def spilled_bytes(self):
        return self.setting("spill_size") or self.buffer_bytes("spill_fill_space")  # ESIMD reports only the latter.

    @property
    def private_bytes(self):
        """Arrays that stayed in memory."""
        return self.setting("private_size") or self.buffer_bytes("private_space")

    @property
    def optional_features(self):
        """Those of fp16, fp64 and atomic64 that it declares."""
        declared = (operands[0] for opcode, operands in declarations(self.spirv) if opcode == _OP_CAPABILITY)
        return {_CAPABILITIES[each] for each in declared if each in _CAPABILITIES}

    @property
    def makes_all_memory_resident(self):
        """Pointers reach a kernel as plain words, so the driver can't tell which allocations it uses.

        It makes them all resident for a kernel with one of these marks: see `kernelHasIndirectAccess` in Intel's
        compute runtime.
        """
        has_pointer = any(each.get("is_ptr") for each in self.info["payload_arguments"])
        return has_pointer or self.setting("indirect_stateless_count") > 0


def machine_codes(entries, card, edit=None):
    """`edit` is a text, and what takes its place in the kernels' source. Many at once share DPC++'s slow start."""
    modules = spirv_modules(entries, card, edit)
    return [_machine_code(entry, card, module) for entry, module in zip(entries, modules, strict=True)]


def machine_code(entry, card, edit=None):
    return machine_codes([entry], card, edit)[0]


def spirv_modules(entries, card, edit=None):
    return _process_for(card).call(_compile, entries, edit)


@functools.cache
def _machine_code(entry, card, module):
    with tempfile.TemporaryDirectory() as name:
        binary, promised_groups = _process_for(card).call(_load, entry, module)
        Path(name, "binary").write_bytes(binary)
        driver.ocloc("disasm", "-file", "binary", "-dump", "sections", cwd=name)
        sections, symbol = Path(name, "sections"), f"__sycl_kernel_{entry.symbol}"
        kernels = yaml.load((sections / ".ze_info").read_text(), yaml.CSafeLoader)["kernels"]
        return MachineCode(
            (sections / f".text.{symbol}.asm").read_text(),
            next(each for each in kernels if each["name"] == symbol),
            b"".join(path.read_bytes() for path in sections.glob(".data.const")),
            (sections / ".spv").read_bytes(),
            promised_groups,
        )


@functools.cache
def _process_for(card):
    process = driver.CardProcess(card)
    atexit.register(process.close)
    return process


def _device():
    from dpsort.backends.sycl.bindings import dpctl
    from dpsort.backends.sycl.device import sycl_device

    return sycl_device(dpctl.SyclQueue())


def _compile(entries, edit):
    def edited(*batch, source=compiler.sycl_source):
        return source(*batch).replace(*edit) if edit else source(*batch)

    with mock.patch.object(compiler, "sycl_source", edited):
        return compile_kernels(compiler.Dpcpp(_device().queue.sycl_device, for_cpu=False), entries)


def _load(entry, module):
    device = _device()
    for earlier in Path().glob("*.elf"):
        earlier.unlink()
    handle = device._load_kernel(entry, module)
    (binary,) = (each for each in map(Path.read_bytes, Path().glob("*.elf")) if entry.symbol.encode() in each)
    return binary, device._most_groups.get(handle)
