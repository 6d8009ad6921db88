"""Calls on dpnp arrays are ordered with dpnp's own work, and don't wait for it."""

import gc
import sys
from dataclasses import replace

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from dpsort.engine.calls import forget
from tests.sort.checks import check_argsort
from tests.support.reference import assert_same_bits

pytestmark = pytest.mark.only("dpnp")
HOST = generate("uniform", 1 << 22, "uint32")


def test_between_pending_dpnp_kernels(place):
    x = place.put(HOST)
    dpsort.warmup(dpsort.sort, x)
    for _ in range(30):
        x += 12_345_678
    result = dpsort.sort(x)
    x[...] = 0
    result ^= 5
    assert_same_bits(place.get(result), np.sort(HOST + np.uint32(30 * 12_345_678)) ^ 5)


def test_the_host_does_not_wait(place):
    import dpctl.utils

    # A queue of its own, since calls do wait on one that an earlier test has used from a second thread.
    x = place.put(np.tile(HOST, 4)).to_device(dpctl.SyclQueue())
    for _ in range(5):
        dpsort.sort(x, out=x)
    last = dpctl.utils.SequentialOrderManager[x.sycl_queue].submitted_events[-1]
    assert last.execution_status != dpctl.event_status_type.complete
    last.wait()


def test_arrays_dropped_in_flight(place):
    import dpnp

    results = []
    for step in range(4):
        results.append(dpsort.sort(place.put(HOST) + step))
        dpsort.sort(place.put(HOST))
        gc.collect()
        dpnp.zeros(HOST.size, dtype="uint32")
    for step, result in enumerate(results):
        assert_same_bits(place.get(result), np.sort(HOST + np.uint32(step)))


@pytest.mark.parametrize("usm_type", ["device", "shared", "host"])
def test_results_keep_the_queue_and_kind_of_memory(place, usm_type):
    import dpctl
    import dpnp

    queue = dpctl.SyclQueue(property="in_order")
    result = dpsort.argsort(dpnp.asarray(HOST[:100], sycl_queue=queue, usm_type=usm_type))
    assert (result.sycl_queue, result.usm_type) == (queue, usm_type)
    assert_same_bits(place.get(result), np.argsort(HOST[:100], stable=True))


def test_refused_scratch(place, monkeypatch):
    import dpctl.memory

    x = place.put(HOST)
    allocate = dpctl.memory.MemoryUSMDevice
    with monkeypatch.context() as patch:
        patch.setattr(dpctl.memory, "MemoryUSMDevice", lambda size, queue: allocate(size << 30, queue=queue))
        with pytest.raises(MemoryError, match="too little memory"):
            dpsort.sort(x, out=x)
    assert_same_bits(place.get(x), HOST)
    assert_same_bits(place.get(dpsort.sort(x)), np.sort(HOST))


def test_a_refused_call_keeps_no_array(place, monkeypatch, request):
    import dpctl.memory

    x, allocate = place.put(HOST), dpctl.memory.MemoryUSMDevice
    holders = sys.getrefcount(x)
    monkeypatch.setattr(dpctl.memory, "MemoryUSMDevice", lambda size, queue: allocate(size << 30, queue=queue))
    gc.disable()
    request.addfinalizer(gc.enable)
    with pytest.raises(MemoryError):
        dpsort.sort(x)
    assert sys.getrefcount(x) == holders


@pytest.mark.parametrize("way", ["allocated", "workspace", "host"])
def test_scratch_in_several_allocations(place, monkeypatch, request, way):
    from dpsort.backends.sycl.device import sycl_device

    host = HOST[:1_000_003]
    x = host if way == "host" else place.put(host)
    monkeypatch.setenv("DPSORT_DEVICE", place.put(HOST[:1]).sycl_device.filter_string)
    device = sycl_device(place.put(HOST[:1]).sycl_queue)
    monkeypatch.setattr(device, "facts", replace(device.facts, allocation_bytes=5 << 20))
    forget()
    request.addfinalizer(forget)
    parts = dpsort.explain(dpsort.argsort, x).scratch_parts
    assert len(parts) >= 3
    assert max(parts) <= 5 << 20
    if way == "workspace":
        return check_argsort(place, host)
    found = dpsort.argsort(x)
    assert_same_bits(found if way == "host" else place.get(found), np.argsort(host, stable=True))
