"""Other libraries' contexts, captures and dependent launches on the same NVIDIA GPU."""

import ctypes
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from dpsort.backends.discovery import device_for_host_arrays
from dpsort.engine.calls import forget
from tests.select.checks import check_top_k
from tests.support.recording_gpu import INVALID_CLUSTER_SIZE, LAUNCH_KERNEL, cluster_size
from tests.support.reference import assert_same_bits
from tests.support.tunings import has_clusters

HOST = generate("uniform", 1 << 20, "int32")

_HASTY_COPY = """extern "C" __global__ void hasty_copy(const volatile long long* source, long long* target) {
  target[threadIdx.x] = source[threadIdx.x];
  asm volatile("griddepcontrol.wait;" ::: "memory");
}"""


def stale_reads(trials=40):
    """How often a dependent kernel that reads our result before its own wait sees the old contents."""
    import cupy
    from cuda.bindings import driver

    copy = cupy.RawKernel(_HASTY_COPY, "hasty_copy").kernel
    dependent = driver.CUlaunchAttribute()
    dependent.id = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
    dependent.value.programmaticStreamSerializationAllowed = 1
    config, stale = driver.CUlaunchConfig(), 0
    config.gridDimX = config.gridDimY = config.gridDimZ = config.blockDimY = config.blockDimZ = 1
    config.blockDimX, config.attrs, config.numAttrs = 256, [dependent], 1
    x, busy = cupy.asarray(HOST[:150_000]), cupy.ones(1 << 28, "float32")
    out, seen = (cupy.empty(256, "int32"), cupy.empty(256, "int64")), cupy.empty(256, "int64")
    for _ in range(trials):
        out[1].fill(-1)
        busy += 1  # The launches then queue up, as they do in a loaded program.
        dpsort.top_k(x, 256, out=out)
        arguments = ((out[1].data.ptr, seen.data.ptr), (ctypes.c_void_p,) * 2)
        assert driver.cuLaunchKernelEx(config, copy.ptr, arguments, 0) == (0,)
        stale += not np.array_equal(seen.get(), np.argsort(~HOST[:150_000], stable=True)[:256])
    return stale


@pytest.mark.only("cupy")
@pytest.mark.parametrize("dependent_launch", ["0", "1"])
def test_a_follower_that_reads_before_its_wait(place, dependent_launch):
    import cupy

    if int(cupy.cuda.Device().compute_capability) < 90:
        pytest.skip("needs sm_90")
    command = [sys.executable, "-c", f"from {__name__} import stale_reads; print(stale_reads())"]
    assert subprocess.check_output(command, env=os.environ | {"DPSORT_PDL": dependent_launch}) == b"0\n"


@pytest.mark.only("torch")
def test_in_a_green_context(place):
    import torch

    green = pytest.importorskip("torch.cuda.green_contexts").GreenContext.create(num_sms=16, device_id=0)
    x = place.put(HOST)
    dpsort.warmup(dpsort.sort, x)
    torch.cuda.synchronize()
    green.set_context()
    try:
        for _ in range(300):
            x += 1_234_567
        results = [place.get(each) for each in (dpsort.sort(x) ^ 5, dpsort.argsort(x))]
        on_host = dpsort.sort(HOST)
    finally:
        green.pop_context()
    moved = HOST + np.int32(300 * 1_234_567)
    assert_same_bits(results[0], np.sort(moved) ^ 5)
    assert_same_bits(results[1], moved.argsort(stable=True))
    assert_same_bits(on_host, np.sort(HOST))


@pytest.mark.only("torch")
@pytest.mark.parametrize("multiprocessors", [8, 16])
def test_teams_in_a_green_context(place, multiprocessors):
    import torch

    green = pytest.importorskip("torch.cuda.green_contexts").GreenContext.create(num_sms=multiprocessors, device_id=0)
    x = place.put(generate("normal", (3, 300_000), "float32"))

    def results():
        unsorted = dpsort.top_k(x, 999, sorted=False).indices.sort().values
        return unsorted, dpsort.top_k(x, 999).indices, dpsort.sampling.sample(x, seed=1, top_p=0.9)

    expected, graph = results(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    green.set_context()
    try:
        assert all(map(torch.equal, results(), expected))
    finally:
        green.pop_context()
    with torch.cuda.stream(green.Stream()):
        assert all(map(torch.equal, results(), expected))
        graph.capture_begin()
        captured = results()
        graph.capture_end()
        graph.replay()
        assert all(map(torch.equal, captured, expected))


def check_clusters_of_one_block(place):
    """The launcher halves a cluster for as long as the driver refuses it."""
    target, sizes = device_for_host_arrays("cuda:0")._target, []
    real = LAUNCH_KERNEL(target["launch_kernel_ex"])

    @LAUNCH_KERNEL
    def launch(config, *others):
        sizes.append(cluster_size(config.contents))
        return INVALID_CLUSTER_SIZE if sizes[-1] > 1 else real(config, *others)

    forget()
    try:
        with mock.patch.dict(target, launch_kernel_ex=ctypes.cast(launch, ctypes.c_void_p).value):
            for length in (6001, 300_000):
                x = np.stack([generate(name, length, "float32") for name in ("normal", "all_equal", "nans_and_zeros")])
                check_top_k(place, x, 999, method="team")
                check_top_k(place, x, 999, sorted=True)
    finally:
        forget()
    assert {1, 2, 16} <= set(sizes)


@pytest.mark.only("cupy")
def test_clusters_that_are_halved_to_one_block(place):
    if not has_clusters(place):
        pytest.skip("needs clusters")
    check_clusters_of_one_block(place)


@pytest.mark.only("torch")
def test_a_host_array_and_its_first_compilation_beside_a_capture(place):
    import torch

    x, graph, host = torch.zeros(9, device="cuda"), torch.cuda.CUDAGraph(), HOST.astype(">i2")[:77_777]
    with ThreadPoolExecutor(1) as pool, torch.cuda.graph(graph):
        x += 1
        results = [pool.submit(dpsort.argsort, host).result(), dpsort.argsort(host)]
        x += 2
    graph.replay()
    assert x.tolist() == [3] * 9
    for result in results:
        assert_same_bits(result, host.argsort(stable=True))


@pytest.mark.only("cupy")
def test_a_threads_first_cuda_call_on_its_per_thread_stream(place):
    import cupy

    x = place.put(HOST)
    dpsort.sort(x)  # The pool then serves the thread with no call of CUDA's.
    out = cupy.empty_like(x)
    cupy.cuda.Device().synchronize()

    def sort():
        with cupy.cuda.Stream.ptds as stream:
            dpsort.sort(x, out=out)
            stream.synchronize()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(sort).result()
    assert_same_bits(place.get(out), np.sort(HOST))


@pytest.mark.only("cupy")
def test_a_forked_child_does_not_take_its_parents_gpu(place):
    script = """if True:
        import os, numpy, dpsort
        from dpsort.backends.discovery import survey_cuda
        dpsort.sort(numpy.ones(3))
        if os.fork() == 0:
            print(survey_cuda().selectors, survey_cuda().reasons, flush=True)
            os._exit(0)
        os.wait()"""
    assert subprocess.check_output([sys.executable, "-c", script]).startswith(b"() CUDA can't be used in a process")
