"""A CUDA driver whose device memory is the host's. A stream's work waits until the stream is waited for."""

import ctypes
import itertools
import threading
from collections import defaultdict
from ctypes import POINTER, c_int, c_size_t
from functools import partial

import numpy as np
from cuda.bindings import driver

PRIMARY_CONTEXT, POOL = 77, 88
_OUT_OF_MEMORY, _RELAXED = 2, 2
_WORD, _TO_WORD = c_size_t, POINTER(c_size_t)
_PARAMETERS = {
    "cuCtxGetCurrent": [_TO_WORD],
    "cuCtxSetCurrent": [_WORD],
    "cuCtxGetDevice": [POINTER(c_int)],
    "cuThreadExchangeStreamCaptureMode": [POINTER(c_int)],
    "cuStreamCreate": [_TO_WORD, c_int],
    "cuStreamDestroy": [_WORD],
    "cuStreamSynchronize": [_WORD],
    "cuMemcpyAsync": [_WORD] * 4,
    "cuMemAlloc": [_TO_WORD, _WORD],
    "cuMemFree": [_WORD],
    "cuMemAllocFromPoolAsync": [_TO_WORD, _WORD, _WORD, _WORD],
    "cuMemFreeAsync": [_WORD, _WORD],
}


class _ThreadState(threading.local):
    context = capture_mode = 0


class CompiledCalls:
    """The functions that dpsort calls by their addresses. A broken rule is noted in `faults`."""

    def __init__(self):
        self.thread, self.faults, self.free_bytes = _ThreadState(), [], 1 << 30
        self.blocks, self.pending, self.contexts, self.calls = {}, {}, {}, defaultdict(int)
        self._handles = itertools.count(100)
        self._functions = {
            name: ctypes.CFUNCTYPE(c_int, *kinds)(partial(self._call, name)) for name, kinds in _PARAMETERS.items()
        }

    def address_of(self, symbol):
        return ctypes.cast(self._functions.get(symbol), ctypes.c_void_p).value or 0

    def _call(self, name, *arguments):
        self.calls[name] += 1
        try:
            if name.startswith(("cuStream", "cuMem")):
                assert self.thread.context, f"{name} has no context"
                assert self.thread.capture_mode == _RELAXED, f"{name} would spoil a capture"
            return getattr(self, name)(*arguments) or 0
        except Exception as error:
            self.faults.append(error)
            return 1

    def cuCtxGetCurrent(self, context):
        context[0] = self.thread.context

    def cuCtxSetCurrent(self, context):
        self.thread.context = context

    def cuCtxGetDevice(self, device):
        device[0] = self.thread.context // 1000

    def cuThreadExchangeStreamCaptureMode(self, mode):
        mode[0], self.thread.capture_mode = self.thread.capture_mode, mode[0]

    def cuStreamCreate(self, stream, flags):
        stream[0] = next(self._handles)
        self.pending[stream[0]], self.contexts[stream[0]] = [], self.thread.context

    def cuStreamDestroy(self, stream):
        assert not self.pending.pop(stream), "work is abandoned"

    def cuStreamSynchronize(self, stream):
        while self.pending[stream]:
            self.pending[stream].pop(0)()

    def cuMemcpyAsync(self, target, source, size, stream):
        assert self.contexts[stream] == self.thread.context
        self.pending[stream].append(partial(ctypes.memmove, target, source, size))

    def cuMemAlloc(self, pointer, size):
        if size > self.free_bytes:
            return _OUT_OF_MEMORY
        block = np.zeros(size, np.uint8)
        pointer[0], self.blocks[block.ctypes.data] = block.ctypes.data, block

    def cuMemFree(self, pointer):
        assert not any(self.pending.values()), "memory is freed under running work"
        del self.blocks[pointer]

    def cuMemAllocFromPoolAsync(self, pointer, size, pool, stream):
        assert pool == POOL
        return self.cuMemAlloc(pointer, size)

    def cuMemFreeAsync(self, pointer, stream):
        self.pending[stream].append(partial(self.cuMemFree, pointer))


class Bindings:
    """Stands for `cuda.bindings.driver`. A function that isn't here succeeds, and gives 0."""

    def __init__(self, compiled):
        self._compiled, self.pinned, self.capture = compiled, {}, 0

    def __getattr__(self, name):
        is_function = name[:2] == "cu" and name[2].isupper()
        return (lambda *_: (0, 0)) if is_function else getattr(driver, name)

    def cuDevicePrimaryCtxRetain(self, device):
        return 0, PRIMARY_CONTEXT

    def cuMemPoolCreate(self, properties):
        return 0, POOL

    def cuMemGetInfo(self):
        return 0, self._compiled.free_bytes, 1 << 30

    def cuMemHostAlloc(self, size, flags):
        block = np.zeros(size, np.uint8)
        self.pinned[block.ctypes.data] = block
        return 0, block.ctypes.data

    def cuMemFreeHost(self, address):
        self.pinned.pop(address, None)
        return (0,)

    def cuPointerGetAttribute(self, attribute, address):
        for start, block in self.pinned.items():
            if start <= address < start + block.nbytes:
                return 0, block.nbytes if attribute.name.endswith("SIZE") else start
        return 1, None

    def cuStreamIsCapturing(self, stream):
        return 0, self.capture
