"""Builds ESIMD source for the host, against the stand-in headers in this folder, and runs it."""

import ctypes
import functools
import tempfile
from pathlib import Path

from dpsort.backends.cache import cached
from tests.intel import tools

FOLDER = Path(__file__).parent
RESIDENT_GROUPS = 3


class KernelFault(Exception):
    """The kernel broke a rule of the hardware."""


class _Launch(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("kernel", "words", "bounds")),
        *((name, ctypes.c_uint) for name in ("arrays", "groups", "threads", "resident_groups", "local_limit")),
        ("fault", ctypes.c_char * 200),
    )


def build(source, optimisation="-Og"):
    """A shared library's bytes."""
    compiler = tools.find("g++", "install it")
    options = ["-std=c++20", optimisation, "-shared", "-fPIC", "-pthread", f"-I{FOLDER}"]

    def compile_library():
        with tempfile.NamedTemporaryFile() as library:
            tools.run(compiler, *options, "-xc++", "-", "-o", library.name, input=source)
            return Path(library.name).read_bytes()

    headers = (path.read_text() for path in sorted(FOLDER.rglob("*.hpp")))
    return cached((source, *options, *headers), compile_library, "a stand-in")


def load_kernel(binary):
    """The address of the library's `void run_thread(const u64* words)`."""
    _machine()
    return ctypes.cast(_open(binary, ctypes.RTLD_LOCAL).run_thread, ctypes.c_void_p).value


def launch(kernel, words, bounds, *, groups, threads, local_bytes):
    """`bounds` holds the begin and end of each array that the kernel may touch."""
    words = (ctypes.c_uint64 * len(words))(*words)
    ends = (ctypes.c_uint64 * (2 * len(bounds)))(*(end for pair in bounds for end in pair))
    arrays = (ctypes.addressof(words), ctypes.addressof(ends), len(bounds))
    request = _Launch(kernel, *arrays, groups, threads, RESIDENT_GROUPS, local_bytes)
    _machine().run_launch(ctypes.byref(request))
    if request.fault:
        raise KernelFault(request.fault.decode())


@functools.cache
def _machine():
    return _open(build((FOLDER / "machine.cpp").read_text(), "-O2"), ctypes.RTLD_GLOBAL)


def _open(binary, mode):
    with tempfile.NamedTemporaryFile(suffix=".so") as library:
        Path(library.name).write_bytes(binary)
        return ctypes.CDLL(library.name, mode)
