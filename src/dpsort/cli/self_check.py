"""Sorts and selects on every device found, checks the results against NumPy, and prints the rates."""

import importlib.util
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import dpsort
from dpsort.backends.discovery import device_for_host_arrays, survey_cuda, survey_sycl

_KEYS = 1 << 22
_ROWS = 64
_K = 1024
_REPEATS = 10


class _Transport(NamedTuple):
    description: str
    put: Callable[[np.ndarray], Any]
    get: Callable[[Any], np.ndarray]


def check_all_devices() -> bool:
    selectors = survey_cuda().selectors + survey_sycl().selectors
    if not selectors:
        print(f"No device found. CUDA: {survey_cuda().advice}. SYCL: {survey_sycl().advice}.", file=sys.stderr)
        return False

    random = np.random.default_rng(0)
    integers, floats = random.integers(0, 2**32, _KEYS, np.uint32), random.standard_normal(_KEYS, np.float32)
    rows = floats.reshape(_ROWS, -1)
    jobs: list[tuple[str, Callable[[Any], Any], np.ndarray, np.ndarray]] = [
        (f"sort of {_KEYS:,} uint32", dpsort.sort, integers, np.sort(integers)),
        (f"argsort of {_KEYS:,} float32", dpsort.argsort, floats, np.argsort(floats, stable=True)),
        (
            f"top {_K:,} of {_ROWS} x {rows.shape[1]:,} float32",
            lambda x: dpsort.top_k(x, _K).indices,
            rows,
            np.argsort(-rows, stable=True)[:, :_K],
        ),
    ]
    outcomes = []
    for selector in selectors:
        try:
            transport = _transport(selector)
            print(f"{device_for_host_arrays(selector).facts.name} ({selector}), {transport.description}")
            outcomes += [_check(transport, *job) for job in jobs]
        except (RuntimeError, ValueError, MemoryError) as error:
            print(f"{selector} failed: {error}", file=sys.stderr)
            outcomes.append(False)
    return all(outcomes)


def _check(transport: _Transport, name: str, run: Callable[[Any], Any], keys: np.ndarray, expected: np.ndarray) -> bool:
    x = transport.put(keys)
    is_exact = np.array_equal(transport.get(run(x)), expected)
    start = time.perf_counter()
    for _ in range(_REPEATS):
        result = run(x)
    transport.get(result[:1])
    rate = _REPEATS * keys.size / (time.perf_counter() - start) / 1e6
    print(f"  {name:<34} {'exact' if is_exact else 'WRONG'} {rate:>9,.0f} million keys/s", flush=True)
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
