"""The debug build: kernels count named events, and a failed assertion becomes an error. See sycl/debug/log.hpp.

`events_of` tells which way a call went. `pytest --debug-kernels` runs any tests on that build; threads and processes
that a test starts keep the ordinary one.
"""

import ctypes
import functools
import re
import zlib
from contextlib import contextmanager

import numpy as np
import pytest

from dpsort.backends.discovery import device_for_host_arrays, survey_cuda, survey_sycl
from dpsort.backends.source import DEVICE_CODE
from dpsort.plans.debug import DebugBuild
from dpsort.plans.tuning import forced

EVENTS = re.findall(r"^  (k\w+),", (DEVICE_CODE / "debug/events.hpp").read_text(), re.MULTILINE)
LOG = np.dtype([("failures", np.uint64, 1024), ("counts", np.uint32, len(EVENTS))])


class KernelAssertionError(AssertionError):
    pass


def pytest_addoption(parser):
    parser.addoption("--debug-kernels", action="store_true", help="check the kernels' assertions in every test")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    if not item.config.getoption("--debug-kernels"):
        return (yield)
    with debug_build():
        return (yield)


def events_of(function, *args, **kwargs):
    """How often each event of sycl/debug/events.hpp happens in the call, which must wait for its results."""
    before = _counts()
    with debug_build():
        function(*args, **kwargs)
    return dict(zip(EVENTS, (_counts() - before).tolist(), strict=True))


@contextmanager
def debug_build():
    """At its end, raises for the assertions that have failed in kernels that have run by then."""
    try:
        with forced(_build()):
            yield
    finally:
        failures = []
        for log in _logs().values():
            failures += log["failures"][log["failures"] != 0].tolist()
            log["failures"] = 0
        if failures:
            raise KernelAssertionError("\n".join(sorted(set(map(_describe, failures)))))


def _counts():
    return sum(log["counts"] for log in _logs().values())


def _describe(failure):
    checksum, line = divmod(failure, 2**32)
    names = (path.relative_to(DEVICE_CODE).as_posix() for path in DEVICE_CODE.rglob("*.hpp"))
    name = next(name for name in names if zlib.crc32(name.encode()) == checksum)
    return f"sycl/{name}:{line}: {(DEVICE_CODE / name).read_text().splitlines()[line - 1].strip()}"


@functools.cache
def _build():
    return DebugBuild({name: log.ctypes.data for name, log in _logs().items()})


@functools.cache
def _logs():
    """They lie in memory that the host reads directly, so they outlive a kernel that goes on to crash its context."""
    logs = {}
    for survey, allocate in ((survey_cuda, _pinned_memory), (survey_sycl, _shared_memory)):
        for device in map(device_for_host_arrays, survey().selectors):
            if device.facts.name not in logs:
                log = logs[device.facts.name] = np.ndarray((), LOG, allocate(device))
                log[...] = 0
    return logs


def _pinned_memory(device):
    from dpsort.backends.cuda.bindings import call, driver

    with device._current():
        flags = driver.CU_MEMHOSTALLOC_PORTABLE | driver.CU_MEMHOSTALLOC_DEVICEMAP
        return (ctypes.c_byte * LOG.itemsize).from_address(int(call(driver.cuMemHostAlloc, LOG.itemsize, flags)))


def _shared_memory(device):
    import dpctl.memory

    return dpctl.memory.MemoryUSMShared(LOG.itemsize, queue=device.queue)
