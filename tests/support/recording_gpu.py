"""An NVIDIA GPU whose driver only notes each launch. All of the CUDA launcher runs; no kernel is compiled."""

import ctypes
from typing import NamedTuple

from dpsort.backends.absent import AbsentDevice
from dpsort.backends.cuda._launcher import CudaProgram
from dpsort.plans.plan import SCRATCH_ALIGNMENT, Address, round_up

_CONTEXT = 77
_CLUSTER_DIMENSION, INVALID_CLUSTER_SIZE = 4, 912


class _Config(ctypes.Structure):
    _fields_ = (
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("shared_bytes", ctypes.c_uint),
        ("stream", ctypes.c_uint64),
        ("attributes", ctypes.POINTER(ctypes.c_int * 18)),
        ("attribute_count", ctypes.c_uint),
    )


LAUNCH_KERNEL = ctypes.CFUNCTYPE(
    ctypes.c_int,
    ctypes.POINTER(_Config),
    ctypes.c_size_t,
    ctypes.POINTER(ctypes.POINTER(ctypes.c_uint64)),
    ctypes.c_void_p,
)


def cluster_size(config):
    return {each[0]: each[2] for each in config.attributes[: config.attribute_count]}.get(_CLUSTER_DIMENSION, 1)


class Launched(NamedTuple):
    entry: object
    groups: int
    threads: int
    local_bytes: int
    words: list[int]


def expected_launches(plan, pointers):
    """What a driver should get of a plan with true numbers."""
    bases, start = dict(enumerate(pointers)), pointers[0]
    for part, size in enumerate(plan.scratch_parts):
        bases[-part], start = round_up(start, SCRATCH_ALIGNMENT), start + size
    return [
        Launched(
            (each.kernel, each.fields),
            each.groups,
            each.kernel.threads,
            each.kernel.local_bytes,
            [(bases[word.slot] + word.offset) % 2**64 if isinstance(word, Address) else word for word in each.words],
        )
        for each in plan.launches
    ]


class RecordingGpu(AbsentDevice):
    def __init__(self, facts):
        super().__init__(facts)
        self.compiled, self.launched, self.streams, self.status = [], [], set(), 0
        self._handles, self.largest_cluster, self.is_capturing_now = [None], 16, False
        self._functions = {
            "launch_kernel_ex": LAUNCH_KERNEL(self._launch),
            "get_current_context": _getter(ctypes.c_size_t, lambda: _CONTEXT),
            "get_current_device": _getter(ctypes.c_int, lambda: 0),
            "stream_is_capturing": _getter(ctypes.c_int, lambda: self.is_capturing_now, earlier_arguments=1),
            "largest_cluster": _getter(ctypes.c_int, lambda: self.largest_cluster),
        }

    def _launch(self, config, handle, arguments, _):
        entry, config = self._handles[handle], config.contents
        if cluster_size(config) > self.largest_cluster and not self.is_capturing_now:
            return INVALID_CLUSTER_SIZE
        words = arguments[0][: len(entry.fields)]
        self.launched.append(Launched(entry, config.grid[0], config.block[0], config.shared_bytes, words))
        self.streams.add(config.stream)
        return self.status

    def _compile_all(self, entries, others):
        self.compiled += entries
        return entries

    def _load_kernel(self, entry, binary):
        self._handles.append(entry)
        return len(self._handles) - 1

    def _make_program(self, plan, kernels):
        target = {name: ctypes.cast(each, ctypes.c_void_p).value for name, each in self._functions.items()}
        target |= {"set_current_context": 0, "primary_context": _CONTEXT, "device": 0, "dependent_launch": True}
        return CudaProgram(plan, kernels, target, _raise)


def _getter(kind, value, earlier_arguments=0):
    def get(*arguments):
        arguments[-1][0] = value()
        return 0

    return ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * earlier_arguments, ctypes.POINTER(kind))(get)


def _raise(status):
    raise RuntimeError(f"status {status}")
