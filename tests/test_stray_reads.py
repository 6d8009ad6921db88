"""A read past an input changes no result, so only a page that can't be read shows it. On a CPU we can make one."""

import ctypes
import mmap
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest

from dpsort.cli.known_calls import known_calls

_NO_ACCESS = 0


def _protect(address, access):
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(address), ctypes.c_size_t(mmap.PAGESIZE), access) == 0


@contextmanager
def _before_a_fence(host):
    import dpnp

    memory = dpnp.empty(host.nbytes + 2 * mmap.PAGESIZE, dtype=np.uint8, device="cpu")
    end = host.nbytes + -(memory.data.ptr + host.nbytes) % mmap.PAGESIZE
    array = dpnp.ndarray(host.shape, host.dtype, memory.get_array().usm_data, (end - host.nbytes) // host.itemsize)
    array[...] = dpnp.asarray(host, device="cpu")
    _protect(memory.data.ptr + end, _NO_ACCESS)
    try:
        yield array
    finally:
        _protect(memory.data.ptr + end, mmap.PROT_READ | mmap.PROT_WRITE)


@pytest.mark.only("dpnp")
def test_no_call_reads_past_its_inputs(place):
    for call in known_calls():
        with ExitStack() as fences:

            def put(each, fences=fences):
                return fences.enter_context(_before_a_fence(each)) if isinstance(each, np.ndarray) else each

            result = call.function(*map(put, call.arguments), **{n: put(each) for n, each in call.options.items()})
            found = (result[-1] if isinstance(result, tuple) else result).asnumpy()
        assert np.array_equal(found, call.expect()), call.name
