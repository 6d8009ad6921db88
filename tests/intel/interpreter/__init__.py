"""Executes the machine code of Intel's GPUs, Xe-HPG to Xe2, on the host. docs/intel.md says what that shows.

| file           | job                                                    |
| listing.py     | decodes the disassembler's text                        |
| launching.py   | lays out a launch's arguments as the driver does       |
| machine.cpp    | groups, threads, branches and barriers                 |
| arithmetic.hpp | what stays in registers, over registers.hpp            |
| messages.hpp   | loads, stores and atomics, over memory.hpp             |

A new opcode goes into `Opcode` and `OPCODES`, at the same place, and gets its case in arithmetic.hpp.
"""

import ctypes
import functools
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from benchmarks.cached import cached
from tests.intel import tools
from tests.intel.interpreter.launching import describe_launch
from tests.intel.interpreter.listing import Listing

FOLDER = Path(__file__).parent
INPUT, RESULT, INPUT_AND_RESULT, SCRATCH = range(4)
_ZERO_CONSTANTS = 256  # The binary holds only the size of those, and they follow the others.


class KernelFault(Exception):
    """The kernel broke a rule of the hardware, or has an instruction that the interpreter doesn't know."""


class Counts(NamedTuple):
    """Of one launch."""

    kernel: object
    lines: list[str]
    executions: np.ndarray
    """Of each line, by all hardware threads."""
    bytes_read: int
    bytes_written: int

    @property
    def instructions(self):
        return int(self.executions.sum())


class LoadedKernel:
    def __init__(self, code, register_bytes):
        self.code, self.register_bytes = code, register_bytes
        self.listing = Listing(code.assembly, register_bytes)
        self.constants = np.frombuffer(code.constants + bytes(_ZERO_CONSTANTS), np.uint8)


class Machine:
    """A device's memory during one call. Results and scratch start out unwritten."""

    def __init__(self, inputs, results, scratch):
        self._library = _library()
        self._machine = ctypes.c_void_p(self._library.new_machine())
        arrays = [*((each, INPUT) for each in inputs), *((each, RESULT) for each in results), (scratch, SCRATCH)]
        for begin, end, use in _merged((*byte_bounds(array), use) for array, use in arrays if array.size):
            self._add(begin, end, use)

    def __del__(self):
        self._library.delete_machine(self._machine)

    def run(self, loaded, kernel, words, groups, resident_groups):
        """Runs so many groups at a time, and starts them in the order of their ids."""
        self._add(*byte_bounds(loaded.constants), INPUT)
        executions = np.zeros(len(loaded.listing.lines), np.uint64)
        launch = describe_launch(loaded, kernel, words, groups)
        launch.resident_groups, launch.executions = resident_groups, executions.ctypes.data
        self._library.run_launch(self._machine, ctypes.byref(launch))
        if launch.fault:
            line = loaded.listing.lines[launch.faulty_instruction]
            raise KernelFault(f"{launch.fault.decode()}, in {kernel.type_name} at {launch.faulty_instruction}: {line}")
        return Counts(kernel, loaded.listing.lines, executions, launch.bytes_read, launch.bytes_written)

    def _add(self, begin, end, use):
        self._library.add_array(self._machine, ctypes.c_void_p(begin), ctypes.c_uint64(end - begin), use)


def _merged(spans):
    merged = []
    for begin, end, use in sorted(spans):
        if merged and begin < merged[-1][1]:
            earlier = merged.pop()
            begin, end, use = earlier[0], max(end, earlier[1]), use if use == earlier[2] else INPUT_AND_RESULT
        merged.append((begin, end, use))
    return merged


@functools.cache
def _library():
    options = ("-std=c++20", "-O3", "-march=x86-64-v3", "-frounding-math", "-shared", "-fPIC")
    with tempfile.NamedTemporaryFile(suffix=".so") as file:

        def build():
            tools.run(tools.find("g++", "install it"), *options, FOLDER / "machine.cpp", "-o", file.name)
            return Path(file.name).read_bytes()

        sources = (path.read_text() for path in sorted(FOLDER.glob("*pp")))
        Path(file.name).write_bytes(cached((*sources, *options), build))
        library = ctypes.CDLL(file.name)
    library.new_machine.restype = ctypes.c_void_p
    return library
