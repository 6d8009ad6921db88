"""dpnp arrays on a `cuda:gpu` SYCL device. dpnp only allocates and copies here, as PyPI's build can do no more."""

import gc
import sys
from dataclasses import replace

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from dpsort.cli.info import print_info
from dpsort.distributed.memory import memory_of
from dpsort.engine.calls import forget
from tests.sort.checks import check_argsort, check_sort
from tests.support.gate import Gate
from tests.support.places import DpnpPlace
from tests.support.reference import assert_same_bits

dpnp = pytest.importorskip("dpnp")
dpctl = pytest.importorskip("dpctl")

HOST = generate("uniform", 1 << 22, "uint32")
SHORT = generate("normal", 3000, "float32")

both_orders = pytest.mark.parametrize("gpu", [[], ["in_order"]], ids=["out_of_order", "in_order"], indirect=True)


class OnGpu(DpnpPlace):
    backend = "cuda"

    def __init__(self, queue):
        self.queue, self.order = queue, dpctl.utils.SequentialOrderManager[queue]

    def upload(self, memory):
        return dpnp.asarray(memory, sycl_queue=self.queue)


@pytest.fixture
def gpu(request):
    if not dpctl.get_devices(backend="cuda"):
        pytest.skip("needs a cuda:gpu SYCL device")
    place = OnGpu(dpctl.SyclQueue("cuda:gpu", property=getattr(request, "param", [])))
    yield place
    place.queue.wait()


def slow_to_copy(gpu, host):
    """A GPU takes longer over a copy from the host's memory than the host takes to submit it."""
    return dpnp.asarray(host, sycl_queue=gpu.queue, usm_type="host")


def serving(gpu):
    return dpsort.arrays.library_of(gpu.upload(SHORT)).device(gpu.queue)


@both_orders
@pytest.mark.parametrize("length", [0, 100, 3000, 1_000_003])
def test_out_and_workspace(gpu, length):
    check_sort(gpu, HOST[:length])
    check_argsort(gpu, HOST[:length], descending=True)


def test_a_view(gpu):
    check_argsort(gpu, SHORT.reshape(30, 100)[::-2, 3:90])


@pytest.mark.parametrize("usm_type", ["device", "shared", "host"])
@pytest.mark.parametrize("library", [dpnp, dpnp.tensor], ids=["dpnp", "usm"])
def test_results_keep_the_class_queue_and_kind_of_memory(gpu, library, usm_type):
    x = library.asarray(SHORT, sycl_queue=gpu.queue, usm_type=usm_type)
    values, indices = dpsort.top_k(x, 9)
    assert (type(indices), indices.sycl_queue, indices.usm_type) == (type(x), gpu.queue, usm_type)
    assert_same_bits(library.asnumpy(indices), np.argsort(-SHORT, stable=True)[:9])
    assert_same_bits(library.asnumpy(values), np.sort(SHORT)[:-10:-1])


@both_orders
def test_between_pending_copies(gpu):
    sources = [slow_to_copy(gpu, HOST + step) for step in range(2)]
    x, later = gpu.upload(HOST * 0), gpu.upload(HOST * 0)
    dpsort.warmup(dpsort.sort, x)
    for step in range(30):
        x[...] = sources[step % 2]
    result = dpsort.sort(x)
    x[...] = sources[0]
    later[...] = result
    assert_same_bits(gpu.get(later), np.sort(HOST + 1))


@both_orders
def test_behind_a_host_task(gpu):
    x, source = gpu.upload(SHORT * 0), gpu.upload(SHORT)
    dpsort.warmup(dpsort.argsort, x)
    gate = Gate(gpu.queue, 0.2)
    gpu.order.add_event_pair(gate.event, gate.event)
    x[...] = source
    assert_same_bits(gpu.get(dpsort.argsort(x)), SHORT.argsort(stable=True))


def test_the_host_does_not_wait(gpu):
    source, x, out = slow_to_copy(gpu, HOST), gpu.upload(HOST), gpu.upload(HOST)
    workspace = gpu.upload(np.zeros(dpsort.explain(dpsort.sort, x, out=out).scratch_bytes, np.uint8))
    dpsort.warmup(dpsort.sort, x, out=out, workspace=workspace)
    for _ in range(50):
        x[...] = source
    dpsort.sort(x, out=out, workspace=workspace)
    assert gpu.order.submitted_events
    assert_same_bits(gpu.get(out), np.sort(HOST))


def test_arrays_dropped_in_flight(gpu):
    results = []
    for step in range(3):
        results.append(dpsort.sort(gpu.upload(HOST + step)))
        gc.collect()
        gpu.upload(HOST * 0)
    for step, result in enumerate(results):
        assert_same_bits(gpu.get(result), np.sort(HOST + step))


@pytest.mark.parametrize("is_held_up", [False, True])
def test_a_refused_launch_raises_from_its_own_call(gpu, monkeypatch, request, is_held_up):
    x, device = gpu.upload(HOST), serving(gpu)
    make_program = device._make_program

    def spoil_the_last_launch(plan, kernels):
        *earlier, last = plan.launches
        assert earlier
        last = last._replace(kernel=replace(last.kernel, threads=1 << 20))
        return make_program(replace(plan, launches=(*earlier, last)), kernels)

    forget()
    request.addfinalizer(forget)
    with monkeypatch.context() as patch:
        patch.setattr(device, "_make_program", spoil_the_last_launch)
        dpsort.warmup(dpsort.sort, x)
        references = sys.getrefcount(x)
        if is_held_up:
            gate = Gate(gpu.queue, 0.2)
            gpu.order.add_event_pair(gate.event, gate.event)
        with pytest.raises(RuntimeError, match="cuLaunchKernelEx failed with CUDA_ERROR_INVALID_VALUE"):
            dpsort.sort(x)
    gc.collect()
    assert sys.getrefcount(x) == references
    forget()
    assert_same_bits(gpu.get(dpsort.sort(x)), np.sort(HOST))


def test_refused_scratch(gpu, monkeypatch):
    x, allocate = gpu.upload(HOST), dpctl.memory.MemoryUSMDevice
    monkeypatch.setattr(dpctl.memory, "MemoryUSMDevice", lambda size, queue: allocate(size << 30, queue=queue))
    with pytest.raises(MemoryError, match="too little memory"):
        dpsort.sort(x, out=x)


def test_after_warmup_nothing_compiles(gpu, monkeypatch):
    x, device = gpu.upload(SHORT), serving(gpu)
    monkeypatch.setattr(device, "_loaded", {})
    forget()
    dpsort.warmup(dpsort.sort, x)
    monkeypatch.setattr(device, "_compile_all", None)
    assert_same_bits(gpu.get(dpsort.sort(x)), np.sort(SHORT))


def test_unique_reads_its_count(gpu):
    keys = np.round(SHORT * 10) + np.float32(0)
    found = dpsort.unique(gpu.upload(keys), return_counts=True)
    for each, expected in zip(found, np.unique(keys, return_counts=True), strict=True):
        assert_same_bits(gpu.get(each), expected)


def test_patch(gpu):
    with dpsort.patch(dpnp):
        found = dpnp.argsort(gpu.upload(SHORT))
    assert_same_bits(gpu.get(found), SHORT.argsort(stable=True))


def test_a_distributed_sort_of_one_rank(gpu):
    comm = pytest.importorskip("mpi4py.MPI").COMM_SELF
    from dpsort import distributed

    x = gpu.upload(SHORT)
    assert memory_of(x, "x").kind == "cuda"
    assert_same_bits(gpu.get(distributed.sort(x[7:], comm)), np.sort(SHORT[7:]))


def test_the_views_that_distributed_calls_make(gpu):
    memory = memory_of(gpu.upload(SHORT), "x")
    block = memory.upload(SHORT, "uint8", (SHORT.nbytes,))
    keys = memory.view(block[400:], "float32", (2900,))
    assert_same_bits(memory.download(dpsort.sort(keys, out=keys)), np.sort(SHORT[100:]))


def test_info_says_that_they_are_served(gpu, capsys):
    print_info()
    output, name = capsys.readouterr().out, gpu.queue.sycl_device.name.strip()
    assert f"cuda:gpu:0: {name}, whose dpnp arrays go to the CUDA backend" in output
    assert f"not usable: {name}" not in output
