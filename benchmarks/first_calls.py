"""The wait for kernels. Each case runs in a new process with an empty cache, and then again with the cache full."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import dpsort
from benchmarks.distributions import generate
from benchmarks.report import Case, Row

_STALL_SECONDS = 0.3
_FORTY_LENGTHS = [(length,) for length in np.geomspace(10, 30_000_000, 40).astype(int).tolist()]
_CALLS: dict[str, Callable[[Any], Any]] = {
    "sort": dpsort.sort,
    "argsort": dpsort.argsort,
    "top_k": lambda x: dpsort.top_k(x, min(50, x.shape[-1])).indices,
    "quartiles": lambda x: dpsort.quantile(x, [0.25, 0.5, 0.75]),
    "sample": lambda x: dpsort.sampling.sample(x, top_k=50, top_p=0.9, seed=0),
    "unique": dpsort.unique,
}


def cuda_cases() -> Iterator[Case]:
    case = partial(_case, "cuda")
    for call in ("sort", "top_k", "quartiles"):
        for length in (1000, 100_000, 1_000_000, 30_000_000):
            yield case(call, "float32", (length,))
    yield case("sort", "int64", (30_000_000,))
    yield case("argsort", "float32", (5_000_000,))
    yield case("top_k", "float32", (64, 70_688))
    for shape in ((1, 151_936), (256, 32_000)):
        yield case("sample", "float32", shape)
    yield case("sort", "float32", *_FORTY_LENGTHS)


def sycl_cases() -> Iterator[Case]:
    for call in ("argsort", "top_k", "quartiles"):
        yield _case("sycl", call, "float32", (1_000_000,))
    yield _case("sycl", "unique", "int64", (1_000_000,))


def _case(backend: str, call: str, dtype: str, *shapes: tuple[int, ...]) -> Case:
    size = " x ".join(f"{each:,}" for each in shapes[0]) if len(shapes) == 1 else f"{len(shapes)} lengths of"
    return Case(f"first {call} of {size} {dtype}", partial(_measure, [backend, call, dtype, shapes]))


def _measure(work: list[Any]) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        command, environment = [sys.executable, "-m", __name__, json.dumps(work)], {"DPSORT_CACHE_DIR": folder}
        cold, warm = (json.loads(subprocess.check_output(command, env=os.environ | environment)) for _ in range(2))
    stalls = ", ".join(f"{each:.1f}" for each in cold if each > _STALL_SECONDS)
    return Row(sum(cold) * 1e6, {}, note=f"stalls of {stalls} s; {sum(warm):.2f} s from a full cache")


def _seconds_of_each(backend: str, call: str, dtype: str, shapes: list[list[int]]) -> Iterator[float]:
    library = __import__("cupy" if backend == "cuda" else "dpnp")
    keys = library.asarray(generate("normal", max(map(np.prod, shapes)), dtype))
    for shape in shapes:
        x = keys[: np.prod(shape)].reshape(shape)
        start = time.perf_counter()
        result = _CALLS[call](x)
        library.asnumpy(result[:1])
        yield time.perf_counter() - start


if __name__ == "__main__":
    print(json.dumps(list(_seconds_of_each(*json.loads(sys.argv[1])))))
