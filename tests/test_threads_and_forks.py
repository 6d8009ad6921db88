"""Calls beside other threads' compilations and waits, and beside forks."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from dpsort.backends.device import Device
from dpsort.engine.calls import forget
from tests.support.planning import H100
from tests.support.recording_gpu import RecordingGpu
from tests.support.reference import assert_same_bits

HOST = generate("normal", 3000, "float32")


def test_a_new_length_does_not_wait_for_another_threads_compilation(device, monkeypatch):
    x, is_compiling, may_end = device.put(HOST), threading.Event(), threading.Event()
    dpsort.warmup(dpsort.argsort, x)

    def compile_for_long(*_):
        is_compiling.set()
        may_end.wait(60)
        raise InterruptedError

    monkeypatch.setattr(Device, "_compile_all", compile_for_long)
    with ThreadPoolExecutor(2) as pool:
        unheard_of = device.put(np.zeros((2,) * 18, np.uint8).transpose())
        pool.submit(dpsort.warmup, dpsort.sort, unheard_of, axis=None)
        assert is_compiling.wait(60)
        try:
            found = pool.submit(dpsort.argsort, x[:2987]).result(30)
        finally:
            may_end.set()
    assert_same_bits(device.get(found), HOST[:2987].argsort(stable=True))


def test_a_fork_during_a_load_leaves_the_child_no_lock():
    drivers_own_lock, is_loading = threading.Lock(), threading.Event()

    class SlowGpu(RecordingGpu):
        def _load_kernel(self, entry, binary):
            with drivers_own_lock:
                is_loading.set()
                time.sleep(0.5)
            return super()._load_kernel(entry, binary)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(dpsort.warmup, dpsort.sort, dpsort.ArraySpec((9,), "int32", SlowGpu(H100)))
        assert is_loading.wait(60)
        if (child := os.fork()) == 0:
            os._exit(drivers_own_lock.locked())
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.only("dpnp")
def test_a_forked_child_sorts_without_the_drivers_threads(place):
    script = """if True:
        import os, signal, dpsort, dpnp, numpy as np
        x = np.arange(3000, 0, -1, np.float32)
        dpsort.argsort(x), dpnp.asnumpy(dpsort.argsort(dpnp.asarray(x) * 2))
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(int(dpsort.argsort(x)[0]) != 2999)
        os._exit(os.wait()[1] != 0)"""
    assert subprocess.run([sys.executable, "-c", script], env=os.environ | {"DPSORT_DEVICE": "cpu"}).returncode == 0


@pytest.mark.only("dpnp")
def test_a_call_ends_while_another_thread_holds_the_gil(place):
    """A wait inside the SYCL runtime can keep out that thread's submission, so no task of ours may need the GIL."""
    import dpctl
    import dpnp

    queue = dpctl.SyclQueue(property="in_order")
    x = dpnp.asarray(np.tile(HOST, 1000), sycl_queue=queue)
    references = sys.getrefcount(x)
    dpsort.argsort(x)
    last = dpctl.utils.SequentialOrderManager[queue].host_task_events
    interval, deadline = sys.getswitchinterval(), time.monotonic() + 60
    sys.setswitchinterval(1000)
    try:
        while any(each.execution_status != dpctl.event_status_type.complete for each in last):
            assert time.monotonic() < deadline
    finally:
        sys.setswitchinterval(interval)
    dpsort.argsort(x[:9].copy())
    queue.wait()
    assert sys.getrefcount(x) == references


@pytest.mark.only("sycl")
def test_a_thread_with_a_stack_of_2_mb_sorts_on_the_cpu(device):
    """Threads get so much under `ulimit -s unlimited`. One that waits runs work-groups, on its own stack."""
    script = """if True:
        import threading
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np
        import dpsort
        threading.stack_size(2 << 20)
        keys = np.random.default_rng(0).integers(0, 1 << 63, 1_000_000, np.uint64)
        for values in (~keys, keys.astype(np.complex128)):
            with ThreadPoolExecutor(1) as pool:
                _, found = pool.submit(dpsort.sort_by_key, keys, values).result()
            assert np.array_equal(found, values[keys.argsort(stable=True)])"""
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | {"DPSORT_DEVICE": "opencl:cpu"})


@pytest.mark.only("dpnp")
class TestSharedQueues:
    """Intel's CPU driver can crash if one thread submits to an out-of-order queue while another waits for it."""

    @pytest.fixture
    def used_queues(self, monkeypatch):
        from dpsort.backends.sycl.device import runtime

        queues = []

        class Watched(runtime.SyclProgram):
            def launch(self, pointers, order):
                queues.append(order[0])
                return super().launch(pointers, order)

        monkeypatch.setattr(runtime, "SyclProgram", Watched)
        forget()
        yield queues
        forget()

    @pytest.mark.parametrize("in_order", [False, True])
    def test_an_out_of_order_one_is_left_once_a_second_thread_comes(self, place, used_queues, in_order):
        import dpctl
        import dpnp

        queue = dpctl.SyclQueue("opencl:cpu", property=["in_order"] * in_order)
        x = dpnp.asarray(HOST, sycl_queue=queue)
        with ThreadPoolExecutor(1) as pool:
            results = [dpsort.argsort(x), pool.submit(dpsort.argsort, x).result(), dpsort.argsort(x * 1)]
        assert [each == queue for each in used_queues] == [True, in_order, in_order]
        for result in results:
            assert result.sycl_queue == queue
            assert_same_bits(place.get(result), HOST.argsort(stable=True))

    def test_host_arrays_take_a_queue_for_each_thread(self, place, used_queues, monkeypatch):
        monkeypatch.setenv("DPSORT_DEVICE", "opencl:cpu")
        dpsort.argsort(HOST)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(dpsort.argsort, HOST).result()
        assert [each.is_in_order for each in used_queues] == [True, True]
        assert used_queues[0] != used_queues[1]

    def test_a_private_queue_is_polled_since_a_wait_beside_dpnps_can_hang(self, place, monkeypatch):
        import dpnp  # noqa: F401

        from dpsort.backends.sycl.device import runtime

        monkeypatch.setenv("DPSORT_DEVICE", "opencl:cpu")
        monkeypatch.setattr(runtime, "submit_and_wait", watched := Mock(wraps=runtime.submit_and_wait))
        assert_same_bits(dpsort.argsort(HOST), HOST.argsort(stable=True))
        assert [polls for (_, _, polls), _ in watched.call_args_list] == [True]
