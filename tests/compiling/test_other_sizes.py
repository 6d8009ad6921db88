"""The kernels that a call offers to idle cores are those that its other sizes need."""

import numpy as np
import pytest

import dpsort
from dpsort import ArraySpec
from dpsort.backends.source import entries_of
from dpsort.frontends.dispatch import operation_of
from tests.support.planning import H100
from tests.support.recording_gpu import RecordingGpu


class WaitingGpu(RecordingGpu):
    def _compile_all(self, entries, others):
        self.family, self.offered = others.family, list(others.kernels)
        return super()._compile_all(entries, others)


def in_place(keys):
    return (dpsort.sort, keys), {"out": keys, "workspace": ArraySpec((200 * keys.shape[0],), "uint8", keys.device)}


CALLS = {
    "sort": lambda spec, n: ((dpsort.sort, spec(n)), {}),
    "in place, with a workspace": lambda spec, n: in_place(spec(n + 10_000)),
    "pairs": lambda spec, n: ((dpsort.sort_by_key, spec(n), spec(n)), {}),
    "columns": lambda spec, n: ((dpsort.argsort, spec(n, 3)), {"axis": 0}),
    "a longer row": lambda spec, n: ((dpsort.top_k, spec(4, n + 50), 50), {}),
    "a larger batch": lambda spec, n: ((dpsort.top_k, spec(n // 30_000 + 1, 100_000), 50), {}),
    "quartiles": lambda spec, n: ((dpsort.quantile, spec(n), [0.25, 0.5, 0.75]), {}),
}


def call_at(name, size, gpu):
    (function, *arguments), options = CALLS[name](lambda *shape: ArraySpec(shape, "float32", gpu), size)
    return operation_of(function).caller.resolve(tuple(arguments), options)


@pytest.mark.parametrize("name", CALLS)
def test_they_serve_forty_other_sizes(name):
    gpu = WaitingGpu(H100)
    call_at(name, 5000, gpu).load()
    needed = entries_of(*(call_at(name, size, gpu).plan for size in np.geomspace(10, 3e7, 40).astype(int).tolist()))
    assert set(gpu.compiled) < set(needed) <= set(gpu.offered) | set(gpu.compiled)
    assert len(set(gpu.offered)) == len(gpu.offered) <= 2 * len(needed) + 20


def test_the_nearest_come_first_and_all_sizes_are_one_family():
    gpu = WaitingGpu(H100)
    call_at("sort", 1000, gpu).load()
    family, offered = gpu.family, gpu.offered
    near, far = (entries_of(call_at("sort", size, gpu).plan) for size in (3000, 30_000_000))
    assert max(map(offered.index, near)) < min(map(offered.index, far))
    call_at("sort", 10**6, gpu).load()
    assert gpu.family is family


@pytest.mark.parametrize("shape", [(), (1,), (2,) * 12])
def test_odd_shapes(shape):
    gpu = WaitingGpu(H100)
    operation_of(dpsort.argsort).caller.resolve((ArraySpec(shape, "int32", gpu),), {"axis": None}).load()
    assert bool(gpu.offered) == bool(shape)
