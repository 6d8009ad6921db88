"""Ctrl-C at any point of a call on a SYCL queue frees no memory under running work, and keeps that work in order."""

import ctypes
import dis
import itertools
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from tests.intel import tools
from tests.support.gate import Gate
from tests.support.reference import assert_same_bits

pytestmark = pytest.mark.only("dpnp")
HOST = generate("normal", 30_000, "float32")


def interrupt_at(point, one_point_before, function, *arguments, **options):
    """Returns whether the call got that far. Python handles signals on entry, after a call, and at a loop's end."""
    points, last_instructions = itertools.count(), {}

    def trace(frame, event, _):
        frame.f_trace_opcodes = True
        if event == "call":
            last_instructions[id(frame)] = "CALL"
        if event == "opcode":
            last = last_instructions[id(frame)]
            last_instructions[id(frame)] = dis.opname[frame.f_code.co_code[frame.f_lasti]]
            if last in ("CALL", "CALL_KW", "CALL_FUNCTION_EX", "JUMP_BACKWARD"):
                number = next(points)
                if number == point:
                    raise KeyboardInterrupt
                if number == point - 1:
                    one_point_before()
        return trace

    sys._getframe().f_trace_opcodes = True  # Python 3.12 reports instructions only if a frame has asked beforehand.
    usual = sys.gettrace()
    sys.settrace(trace)
    try:
        function(*arguments, **options)
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(usual)
    return False


def holders(objects):
    """How many references each has beside the list's."""
    objects.append(object())
    *counts, least = map(sys.getrefcount, objects)
    objects.pop()
    return [count - least for count in counts]


@pytest.mark.parametrize("way", ["dpnp", "dpnp, from two threads", "numpy"])
def test_at_every_point(place, monkeypatch, way):
    import dpctl
    import dpnp

    from dpsort.backends.sycl.device import sycl_device

    cpu = tools.cpu_queue().sycl_device
    queue = dpctl.SyclQueue(cpu, property=["in_order"] * (way == "dpnp"))
    working_queue = queue if way == "dpnp" else sycl_device(queue).own_queue()
    monkeypatch.setenv("DPSORT_DEVICE", cpu.filter_string)
    x, out = HOST, np.empty(len(HOST), np.int64)
    if way != "numpy":
        x, out = dpnp.asarray(x, sycl_queue=queue), dpnp.asarray(out, sycl_queue=queue)
    out_address = out.ctypes.data if way == "numpy" else out.get_array()._pointer
    for _ in range(2):  # The second call finds the first one's plan, as all later ones will.
        dpsort.argsort(x, out=out)
    if way == "dpnp, from two threads":
        with ThreadPoolExecutor(1) as pool:
            pool.submit(dpsort.argsort, x, out=out).result()
    queue.wait()

    allocate, used, gates = dpctl.memory.MemoryUSMDevice, [], []
    monkeypatch.setattr(
        dpctl.memory, "MemoryUSMDevice", lambda size, queue: used.append(allocate(size, queue=queue)) or used[-1]
    )

    def contents():
        """A CPU device's memory is the host's, so this waits for nothing."""
        spans = [(out_address, out.nbytes), *((each._pointer, each.nbytes) for each in used[2:])]
        return [ctypes.string_at(*span) for span in spans]

    outcomes = set()
    for point in itertools.count():
        ctypes.memset(out_address, 0xA5, out.nbytes)
        used[:], gates[:] = [x[:], out[:]], []
        was_interrupted = interrupt_at(
            point, lambda: gates.append(Gate(working_queue, 0.1)), dpsort.argsort, used[0], out=used[1]
        )
        is_in_order, is_held = dpctl.utils.SequentialOrderManager[queue].submitted_events, all(holders(used))
        left = contents()
        for gate in gates:
            gate.open()
        working_queue.wait()
        final = contents()
        assert (is_in_order and is_held) or left == final, f"work was abandoned at point {point}"
        if not was_interrupted:
            break
        outcomes.add(final[0])
    assert outcomes == {b"\xa5" * out.nbytes, HOST.argsort(stable=True).tobytes()}
    assert_same_bits(np.frombuffer(final[0], np.int64), HOST.argsort(stable=True))


@pytest.mark.parametrize(("function", "library"), [("lexsort", "dpnp"), ("argsort", "dpnp"), ("argsort", "numpy")])
def test_real_signals_during_a_loop_of_calls(place, function, library):
    script = f"""if True:
        import signal, dpsort, dpnp, numpy
        random = numpy.random.default_rng(0)
        host = random.integers(0, 3, (20, 30_000)).astype("float32")
        keys, expected = {library}.asarray(host), numpy.lexsort(host if "{function}" == "lexsort" else [host])
        dpsort.{function}(keys)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for delay in random.uniform(1e-4, 3e-3, 25):
            try:
                signal.setitimer(signal.ITIMER_REAL, delay)
                for _ in range(1000):  # Python drops an exception that comes during a finalizer.
                    dpsort.{function}(keys)
            except KeyboardInterrupt:
                pass
            found = dpsort.{function}(keys)
            assert numpy.array_equal(dpnp.asnumpy(found), expected)"""
    environment = os.environ | {"DPSORT_DEVICE": place.put(HOST[:1]).sycl_device.filter_string}
    assert subprocess.run([sys.executable, "-c", script], env=environment).returncode == 0
