"""Threads, leaks, refused memory, Ctrl-C and exit. Each returns a line on what it saw, or raises."""

import gc
import itertools
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np

import dpsort
from benchmarks.distributions import generate
from dpsort.backends.cache import cache_folder
from dpsort.backends.discovery import device_for_host_arrays
from tests.support.places import one_place_per_backend
from tests.support.reference import assert_same_bits

THREADS = 8
_SLACK_BYTES = 4 << 20

_SPIN = """extern "C" __global__ void spin(long long cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) {}
}"""


def run_job(backend, function, arguments, needs_cold_cache):
    place = next(each for each in one_place_per_backend() if backend in (None, each.backend))
    with tempfile.TemporaryDirectory() as folder:
        if needs_cold_cache:
            os.environ["DPSORT_CACHE_DIR"] = folder
        return f"{function.__name__} on {place.backend}: {function(place, *arguments)}"


@contextmanager
def _own_queue(place):
    """Yields a function that uploads an array."""
    if place.backend == "cuda":
        import cupy

        with cupy.cuda.Stream(non_blocking=True):
            yield cupy.asarray
    else:
        import dpctl
        import dpnp

        queue = dpctl.SyclQueue(property="in_order")  # With others, dpnp's own waits can hang Intel's CPU driver.
        yield lambda host: dpnp.asarray(host, sycl_queue=queue)


def _keep_busy(place, stop):
    with _own_queue(place) as put:
        x = put(np.ones(1 << 22, np.float32))
        while not stop.is_set():
            if place.backend == "cuda":
                import cupy

                units = x.device.attributes["MultiProcessorCount"]
                cupy.RawKernel(_SPIN, "spin")((2 * units * 9 // 10,), (1024,), (cupy.int64(20_000_000),))
            float((x * x).sum())


def threads(place, rounds, longest):
    """The first calls race to compile. The later half of them compete with other work."""
    place.get(place.put(np.ones(9, np.float32)) * 2)  # dpnp itself can deadlock if threads race to its first use.
    start, stop = threading.Barrier(THREADS), threading.Event()
    busy = threading.Thread(target=_keep_busy, args=(place, stop))

    def work(number):
        with _own_queue(place) as put:
            for step in range(rounds):
                host = generate("normal", (longest, 700)[(number + step) % 2], "float32", [number, step])
                x, expected = put(host), np.argsort(-host, stable=True)
                if step in (0, rounds // 2) and start.wait() == 0 and step:
                    busy.start()
                results = dpsort.argsort(x, descending=True), dpsort.top_k(x, 500).indices
                assert_same_bits(place.get(results[0]), expected)
                assert_same_bits(place.get(results[1]), expected[:500])

    try:
        with ThreadPoolExecutor(THREADS) as pool:
            futures = [pool.submit(work, number) for number in range(THREADS)]
            for future in futures:
                future.add_done_callback(lambda done: done.exception() and start.abort())
            for future in futures:
                future.result()
    finally:
        stop.set()
    busy.join()
    return f"{2 * THREADS * rounds} calls on {THREADS} threads are exact"


def shared_queue(place, seconds):
    """Threads on the default queue or stream, each of which also waits for all of it, with host and device arrays."""
    host = generate("normal", 5000, "float32")
    on_device, start = place.put(host), threading.Barrier(THREADS)
    waiting = threading.Lock()  # Two waits at once crash Intel's CPU driver, with no call of ours.
    wait = on_device.sycl_queue.wait if place.backend == "sycl" else on_device.device.synchronize

    def fetch(array):
        """dpnp's own copies go through the shared queue, and would crash Intel's CPU driver by themselves."""
        if isinstance(array, np.ndarray):
            return array
        if place.backend == "sycl":
            import dpctl

            array = array.to_device(dpctl.SyclQueue(array.sycl_context, array.sycl_device, property="in_order"))
        return place.get(array)

    def work(number):
        dpsort.argsort(on_device), dpsort.top_k(on_device, 3)
        start.wait()
        end = time.monotonic() + seconds
        for step in itertools.count():
            part = slice(number, number + 10 + (number * 311 + step * 7) % 4000)
            keys, expected = (host if step % 2 else on_device)[part], np.argsort(host[part], stable=True)
            results = dpsort.argsort(keys), dpsort.top_k(keys, 3, mode="smallest").indices
            for _ in range(20):
                with waiting:
                    wait()
            assert_same_bits(fetch(results[0]), expected)
            assert_same_bits(fetch(results[1]), expected[:3])
            if time.monotonic() > end:
                return 2 * (step + 1)

    first = dpsort.argsort(on_device)
    wait()
    fetch(first)  # dpnp itself can deadlock if threads race to its first use.
    with ThreadPoolExecutor(THREADS) as pool:
        return f"{sum(pool.map(work, range(THREADS)))} calls on {THREADS} threads are exact"


def _memory_in_use(place):
    """On the host, and in the pool of a GPU. A CPU device's memory is the host's."""
    gc.collect()
    host = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    if place.backend != "cuda":
        return np.array([host, 0])
    import cupy

    pool = cupy.cuda.runtime.deviceGetDefaultMemPool(cupy.cuda.runtime.getDevice())
    stream_ordered = cupy.cuda.runtime.memPoolGetAttribute(pool, cupy.cuda.runtime.cudaMemPoolAttrUsedMemCurrent)
    return np.array([host, cupy.get_default_memory_pool().total_bytes() + stream_ordered])


def leaks(place, calls):
    host = generate("normal", 3000, "float32")
    x = place.put(host)

    def run(count):
        for _ in range(count // 3):
            dpsort.top_k(x, 9)
            dpsort.argsort(host)
            last = dpsort.argsort(x, method="onesweep")
        assert_same_bits(place.get(last), np.argsort(host, stable=True))
        return _memory_in_use(place)

    settled = [run(150) for _ in range(4)][-1]
    growth = [run(150) for _ in range(calls // 150)][-1] - settled
    assert (growth < _SLACK_BYTES).all(), f"memory grew by {growth} bytes"
    return f"after {calls} calls, host and device memory changed by {growth[0]} and {growth[1]} bytes"


@contextmanager
def _refusing(place, on_host, refused):
    """Makes allocation number `refused` fail as it would for want of memory."""
    numbers = itertools.count()

    def guarded(allocate, error):
        return lambda *args, **options: error() if next(numbers) == refused else allocate(*args, **options)

    if place.backend == "sycl":
        import dpctl.memory
        import dpnp

        refuse = mock.Mock(side_effect=dpctl.memory.USMAllocationError("refused"))
        with (
            mock.patch("dpsort.backends.sycl.memory.dpctl", wraps=dpctl) as module,
            mock.patch("dpnp.empty", guarded(dpnp.empty, refuse)),
        ):
            module.memory.USMAllocationError = dpctl.memory.USMAllocationError
            module.memory.MemoryUSMDevice = guarded(dpctl.memory.MemoryUSMDevice, refuse)
            dpsort.engine.calls.forget()  # Families hold on to their allocators.
            yield
        dpsort.engine.calls.forget()
    elif on_host:
        link = device_for_host_arrays("cuda").link
        new_stream = link.stream

        @contextmanager
        def stream():
            with new_stream() as real:
                yield mock.Mock(wraps=real, allocate=guarded(real.allocate, lambda: real.allocate([1 << 50])))

        with mock.patch.object(link, "stream", stream):
            yield
    else:
        import cupy

        pool = cupy.get_default_memory_pool()
        with cupy.cuda.using_allocator(guarded(pool.malloc, lambda: pool.malloc(1 << 50))):
            yield


def refused_memory(place):
    host, refusals = generate("normal", 30_000, "float32"), []
    for on_host, in_place in itertools.product((False, True), repeat=2):
        put, get = (np.array, np.array) if on_host else (place.put, place.get)
        for refused in itertools.count():
            x = put(host)
            out = (x, put(np.zeros(len(host), np.int64))) if in_place else None
            try:
                with _refusing(place, on_host, refused):
                    result = dpsort.sort_with_indices(x, out=out, method="onesweep")
                break
            except MemoryError:
                assert_same_bits(get(x), host)
        assert_same_bits(get(result.values), np.sort(host))
        refusals.append(refused)
    assert refusals == [3, 1, 0, 0], refusals  # Results and scratch. A call on host arrays goes on in parts.
    return f"{sum(refusals)} refusals left the input intact"


_CHILD = """if True:
    import sys, numpy, dpsort
    from tests.support.places import one_place_per_backend
    place = next(each for each in one_place_per_backend() if each.backend == sys.argv[1])
    host = numpy.random.default_rng(0).random(1 << 21, "float32")
    x = place.put(host)
    print("ready", flush=True)
    results = [dpsort.argsort(x, method="onesweep") for _ in range(3)]
    if sys.argv[2] == "check":
        assert (place.get(results[0]) == host.argsort(stable=True)).all()"""


def _start(place, mode):
    command = [sys.executable, "-c", _CHILD, place.backend, mode]
    child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert child.stdout.readline() == "ready\n", child.communicate()[1]
    return child


def interruptions(place, delays):
    """Needs an empty cache."""
    for delay in delays:
        child = _start(place, "check")
        time.sleep(delay)
        child.send_signal(signal.SIGINT)
        errors = child.communicate()[1]
        # Python exits with 1 instead if another thread has called eval since, as some imports do.
        assert child.returncode in (-signal.SIGINT, 1), (child.returncode, errors)
        assert errors.endswith("KeyboardInterrupt\n"), errors
        assert all(path.suffix == ".kernel" or path.name == "locks" for path in cache_folder().iterdir())
        for path in cache_folder().glob("*.kernel") if delay != delays[-1] else ():
            path.unlink()
    for mode in ("check", "leave"):
        child = _start(place, mode)
        errors = [line for line in child.communicate()[1].splitlines() if "compiling kernels" not in line]
        assert (errors, child.returncode) == ([], 0)
    return f"{len(delays)} interrupted compilations, and an exit with work in flight, left a sound cache"
