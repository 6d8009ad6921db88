"""Sorts and selects on every device found, checks the results against NumPy, and prints the rates."""

import importlib.util
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import dpsort
from dpsort.backends.discovery import device_for_host_arrays, survey_cuda, survey_sycl
from dpsort.cli.known_calls import KnownCall, known_calls
from dpsort.engine.blueprint import load_all
from dpsort.frontends.dispatch import operation_of

_REPEATS = 3


class _Transport(NamedTuple):
    description: str
    put: Callable[[np.ndarray], Any]
    get: Callable[[Any], np.ndarray]


def check_all_devices() -> bool:
    selectors = survey_cuda().selectors + survey_sycl().selectors
    if not selectors:
        print(f"No device found. CUDA: {survey_cuda().reasons}. SYCL: {survey_sycl().reasons}.", file=sys.stderr)
        return False
    for reason in survey_cuda().passed_over + survey_sycl().passed_over:
        print(f"Not usable: {reason}")

    calls = known_calls()
    with ThreadPoolExecutor(1) as pool:  # NumPy works while the kernels compile.
        expected = pool.submit(lambda: [call.expect() for call in calls])
        outcomes = [_check_device(selector, calls, expected) for selector in selectors]
    return all(outcomes)


def _check_device(selector: str, calls: list[KnownCall], expected: Future[list[np.ndarray]]) -> bool:
    try:
        transport = _transport(selector)
        print(f"{device_for_host_arrays(selector).facts.name} ({selector}), {transport.description}", flush=True)
        calls = [_moved(call, transport) for call in calls]
        load_all([operation_of(call.function).caller.resolve(call.arguments, call.options).bind() for call in calls])
        outcomes = [_check(transport, *each) for each in zip(calls, expected.result(), strict=True)]
    except (RuntimeError, ValueError, MemoryError) as error:
        print(f"{selector} failed: {error}", file=sys.stderr)
        return False
    return all(outcomes)


def _moved(call: KnownCall, transport: _Transport) -> KnownCall:
    def put(argument: Any) -> Any:
        return transport.put(argument) if isinstance(argument, np.ndarray) else argument

    options = {name: put(each) for name, each in call.options.items()}
    return call._replace(arguments=tuple(map(put, call.arguments)), options=options)


def _check(transport: _Transport, call: KnownCall, expected: np.ndarray) -> bool:
    arguments, options = call.arguments, call.options

    def run() -> Any:
        result = call.function(*arguments, **options)
        return result[-1] if isinstance(result, tuple) else result

    is_exact = np.array_equal(transport.get(run()), expected)
    start = time.perf_counter()
    for _ in range(_REPEATS):
        result = run()
    transport.get(result[:1])
    rate = _REPEATS * call.arguments[0].size / (time.perf_counter() - start) / 1e6
    path, verdict = dpsort.explain(call.function, *arguments, **options).path, "exact" if is_exact else "WRONG"
    print(f"  {call.name:<38} {path:<12} {verdict} {rate:>9,.0f} million keys/s", flush=True)
    return is_exact


def _transport(selector: str) -> _Transport:
    if not selector.startswith("cuda"):
        import dpnp

        return _Transport("dpnp arrays", partial(dpnp.asarray, device=selector), dpnp.asnumpy)
    if importlib.util.find_spec("cupy"):
        import cupy

        cupy.cuda.Device(int(selector.removeprefix("cuda:"))).use()
        return _Transport("CuPy arrays", cupy.asarray, cupy.asnumpy)
    if importlib.util.find_spec("torch"):
        import torch

        if torch.cuda.is_available():
            return _Transport("PyTorch tensors", lambda x: torch.from_numpy(x).to(selector), lambda x: x.cpu().numpy())
    os.environ["DPSORT_DEVICE"] = selector
    return _Transport("NumPy arrays, so the rates include the copies", np.asarray, np.asarray)
