"""What the way of calling costs: sizes that change with every call, and `jax.jit`."""

import importlib.util
import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import dpsort
from benchmarks.distributions import generate
from benchmarks.inputs import require
from benchmarks.report import Case, Row
from benchmarks.timing import Run, cuda_time, wall_time
from dpsort import moe

_CALLS = 1000
_CHAINED = 20
_TIMED_MICROSECONDS = 100_000


class _Changing(NamedTuple):
    """A call in which one size goes from `least` up to twice that."""

    name: str
    shape: tuple[int, ...]
    least: int
    make: Callable[[Any, int], Run]


def _lengths(function: Callable[..., Any], least: int) -> _Changing:
    return _Changing(
        f"{function.__name__}, lengths from {least:,}", (2 * least,), least, lambda x, n: partial(function, x[:n])
    )


_CHANGING = (
    *(_lengths(dpsort.sort_with_indices, least) for least in (1000, 300_000, 3_000_000)),
    _Changing("sort, rows of 300 from 1,000", (2000, 300), 1000, lambda x, n: partial(dpsort.sort, x[:n])),
    _Changing("top_k, 4 rows from 70,000", (4, 140_000), 70_000, lambda x, n: partial(dpsort.top_k, x[:, :n], 2048)),
    _Changing("top_k, k from 1,000", (4, 70_688), 1000, lambda x, k: partial(dpsort.top_k, x, k)),
    _Changing("route, tokens from 1,000", (2000, 256), 1000, lambda x, n: partial(moe.route, x[:n], 8)),
)


def cuda_cases() -> Iterator[Case]:
    import torch

    def put(host: np.ndarray) -> Any:
        return torch.from_numpy(host).cuda()

    for each in _CHANGING:
        yield Case(f"host cost, {each.name}", partial(_host_cost, each, put, torch.cuda.synchronize))
    for each in _CHANGING[:3]:
        yield Case(f"call and wait, {each.name}", partial(_beside_torch, each, put))
    if importlib.util.find_spec("jax"):
        yield Case("under jax.jit, top 2,048 of 64 x 70,688", partial(_under_jit, (64, 70_688), 2048))
        yield Case("under jax.jit, argsort of 2^24 float32", partial(_under_jit, (1 << 24,), None))


def sycl_cases() -> Iterator[Case]:
    import dpnp

    for each in _CHANGING:
        if each.least < 1_000_000:
            yield Case(
                f"host cost, {each.name}", partial(_host_cost, each, dpnp.asarray, dpnp.empty(1).sycl_queue.wait)
            )


def _new_sizes(changing: _Changing, seed: int) -> list[int]:
    return (changing.least + np.random.default_rng(seed).choice(changing.least, _CALLS, replace=False)).tolist()


def _median_time(runs: Sequence[Run], wait: Run, *, includes_wait: bool = False) -> float:
    times = []
    for run in runs:
        wait()
        start = time.perf_counter()
        result = run()
        if includes_wait:
            wait()
        times.append(1e6 * (time.perf_counter() - start))
        del result
    return statistics.median(times)


def _compiled_but_unplanned(runs: Sequence[Run]) -> Sequence[Run]:
    for run in runs:
        run()
    dpsort.engine.calls.forget()
    return runs


def _host_cost(changing: _Changing, put: Callable[[np.ndarray], Any], wait: Run) -> Row:
    x = put(generate("normal", changing.shape, "float32"))
    runs = _compiled_but_unplanned([changing.make(x, size) for size in _new_sizes(changing, 0)])
    return Row(_median_time(runs, wait), {"one of them, repeated": _median_time(runs[:1] * _CALLS, wait)})


def _beside_torch(changing: _Changing, put: Callable[[np.ndarray], Any]) -> Row:
    import torch

    x, sizes = put(generate("normal", changing.shape, "float32")), _new_sizes(changing, 1)
    ours = _compiled_but_unplanned([changing.make(x, size) for size in sizes])
    theirs = [partial(torch.sort, x[:size], stable=True) for size in sizes]
    require(torch.equal(ours[0]()[1], theirs[0]()[1]), "indices")
    timed = partial(_median_time, wait=torch.cuda.synchronize, includes_wait=True)
    return Row(timed(ours), {"torch.sort": timed(theirs)})


def _under_jit(shape: tuple[int, ...], k: int | None) -> Row:
    """One program, run many times, makes the call on many inputs and keeps the results to itself, as a model does.

    JAX's own cost for each call, and for each array that it returns, then counts for little.
    """
    import jax
    import torch

    hosts = [generate("normal", shape, "float32", seed) for seed in range(_CHAINED)]
    inputs = [jax.device_put(each) for each in hosts]
    ours = partial(dpsort.top_k, k=k, index_dtype="int32") if k else partial(dpsort.argsort, index_dtype="int32")
    peer, theirs = ("lax.top_k", partial(jax.lax.top_k, k=k)) if k else ("jnp.argsort", jax.numpy.argsort)
    found, expected = (jax.tree.leaves(jax.jit(function)(inputs[0]))[-1] for function in (ours, theirs))
    require(np.array_equal(*(np.take_along_axis(hosts[0], np.asarray(each), -1) for each in (found, expected))), "keys")

    def timed(function: Callable[..., Any]) -> float:
        @jax.jit
        def program(arrays: list[Any]) -> Any:
            results = jax.lax.optimization_barrier([function(each) for each in arrays])
            return sum(each.ravel()[0] for each in jax.tree.leaves(results))

        def time_of(runs: int) -> float:
            return wall_time(lambda: jax.block_until_ready([program(inputs) for _ in range(runs)])) / runs

        return time_of(math.ceil(_TIMED_MICROSECONDS / time_of(1))) / _CHAINED

    with_torch = cuda_time([partial(ours, torch.from_numpy(each).cuda()) for each in hosts])
    return Row(timed(ours), {peer: timed(theirs), "dpsort with PyTorch": with_torch})
