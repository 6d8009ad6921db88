"""Quantiles, partitions and `unique`: beside PyTorch and CuPy on CUDA, and beside dpnp and NumPy on SYCL."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import dpsort
from benchmarks.distributions import generate
from benchmarks.inputs import require, rotated
from benchmarks.report import Case, Row
from benchmarks.timing import copy_rate, cuda_time, wall_time

_QUARTILES = (0.25, 0.5, 0.75)
_DISTINCT = 5_000_000


def cuda_cases() -> Iterator[Case]:
    yield Case("quartiles, 16,000,000 float32", _quartiles)
    yield Case("median, 2^26 float32", partial(_median, (1 << 26,)))
    yield Case("median, 9 x 4,000,000 float32, axis 0", partial(_median, (9, 4_000_000)))
    yield Case("argpartition, 2^26 float32", _argpartition)
    yield Case("unique with inverse and counts, 2^26 int64 of 5,000,000 values", _unique)


def sycl_cases() -> Iterator[Case]:
    floats = partial(generate, "normal", dtype="float32")
    yield Case("median, 2^24 float32", lambda: _on_sycl("median", floats(1 << 24)))
    yield Case("median, 9 x 2^21 float32, axis 0", lambda: _on_sycl("median", floats((9, 1 << 21)), axis=0))
    yield Case("median, 4,096 x 4,096 float32, axis 1", lambda: _on_sycl("median", floats((4096, 4096)), axis=1))
    yield Case("quartiles, 2^24 float32", lambda: _on_sycl("quantile", floats(1 << 24), _QUARTILES))
    yield Case("argpartition, 2^24 float32", lambda: _on_sycl("argpartition", floats(1 << 24), 1 << 23))
    yield Case(
        "unique with inverse, 2^24 int64 of 5,000,000 values",
        lambda: _on_sycl("unique", np.random.default_rng(0).integers(0, _DISTINCT, 1 << 24), return_inverse=True),
    )


def _row(function: Callable[..., Any], inputs: list[Any], peers: dict[str, float], *args: Any, **options: Any) -> Row:
    plan, size = dpsort.explain(function, inputs[0], *args, **options), inputs[0].nbytes
    time = cuda_time([partial(function, x, *args, **options) for x in inputs])
    note = f"{plan.path}; {size / copy_rate() / time:.0%} of one read; scratch {plan.scratch_bytes / size:.2f} copies"
    return Row(time, peers, size / copy_rate(), note)


def _cupy_time(name: str, inputs: list[Any], *args: Any, **options: Any) -> float:
    """CuPy and PyTorch share the default stream."""
    import cupy

    runs = [partial(getattr(cupy, name), cupy.from_dlpack(x), *args, **options) for x in inputs]
    return cuda_time(runs, allow_graph=False)


def _quartiles() -> Row:
    inputs = rotated("normal", (16_000_000,), "float32")
    q = inputs[0].new_tensor(_QUARTILES)
    require(dpsort.quantile(inputs[0], _QUARTILES).allclose(inputs[0].quantile(q), atol=1e-6), "differs from PyTorch")
    peer = cuda_time([partial(x.quantile, q) for x in inputs], allow_graph=False)
    return _row(dpsort.quantile, inputs, {"torch.quantile": peer}, _QUARTILES)


def _median(shape: tuple[int, ...]) -> Row:
    inputs, length = rotated("normal", shape, "float32"), shape[0]
    middle = inputs[0].sort(0).values[(length - 1) // 2 : length // 2 + 1].mean(0)
    require(dpsort.median(inputs[0], axis=0).equal(middle), "differs from a sort")
    return _row(dpsort.median, inputs, {"cupy.median": _cupy_time("median", inputs, axis=0)}, axis=0)


def _argpartition() -> Row:
    inputs, kth = rotated("normal", (1 << 26,), "float32"), 1 << 25
    found, order = dpsort.argpartition(inputs[0], kth), inputs[0].argsort(stable=True)
    require(found[:kth].equal(order[:kth].sort().values) and found[kth] == order[kth], "differs from a sort")
    return _row(dpsort.argpartition, inputs, {"cupy.argpartition": _cupy_time("argpartition", inputs, kth)}, kth)


def _unique() -> Row:
    """Both sides wait for the count."""
    import torch

    x, flags = torch.randint(_DISTINCT, (1 << 26,), device="cuda"), {"return_inverse": True, "return_counts": True}
    ours, theirs = partial(dpsort.unique, x, **flags), partial(torch.unique, x, **flags)
    require(all(map(torch.equal, ours(), theirs())), "differs from PyTorch")
    return Row(cuda_time([ours], allow_graph=False), {"torch.unique": cuda_time([theirs], allow_graph=False)})


def _on_sycl(name: str, host: np.ndarray, *args: Any, **options: Any) -> Row:
    import dpnp

    x = dpnp.asarray(host)

    def run(module: Any, array: Any = x) -> Any:
        result = getattr(module, name)(array, *args, **options)
        x.sycl_queue.wait()
        return result[-1] if isinstance(result, tuple) else result

    found, expected = run(dpsort).asnumpy(), run(np, host)
    if name == "argpartition":
        found, expected = found[args[0]], expected[args[0]]
    require(np.allclose(found, expected, rtol=1e-6 * (found.dtype.kind == "f"), atol=0), "differs from NumPy")
    peers = {"dpnp": wall_time(partial(run, dpnp), repeats=1)} if hasattr(dpnp, name) else {}
    peers["NumPy"] = wall_time(partial(run, np, host), repeats=3)
    return Row(
        wall_time(partial(run, dpsort)), peers, note=dpsort.explain(getattr(dpsort, name), x, *args, **options).path
    )
