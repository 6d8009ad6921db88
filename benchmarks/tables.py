"""Searches, ranks and groups: beside PyTorch and CuPy, or beside the sort of ours that they are built on."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import dpsort
from benchmarks.distributions import generate
from benchmarks.inputs import require, rotated
from benchmarks.report import Case, Row
from benchmarks.timing import cuda_time, wall_time

_LONG = 20_000_000
_PEERS = "against the faster of PyTorch and CuPy"
_GROUP_SIZES: dict[str, Callable[[np.random.Generator], np.ndarray]] = {
    "4": lambda _: np.full(_LONG // 4, 4),
    "0 to 40": lambda random: random.integers(0, 41, _LONG // 19),
    "0 to 2,000": lambda random: random.integers(0, 2001, _LONG // 900),
    "Zipf sizes": lambda random: np.minimum(random.zipf(1.5, _LONG // 1000), _LONG // 20),
    "1,000,000": lambda _: np.full(20, _LONG // 20),
}


def cuda_cases() -> Iterator[Case]:
    for name, keys, queries, are_sorted in (
        ("20M float32 in 20M", _LONG, _LONG, False),
        ("20M sorted float32 in 20M", _LONG, _LONG, True),
        ("1,000 float32 in 20M", _LONG, 1000, False),
        ("20M float32 in 1,000", 1000, _LONG, False),
        ("1M float32 in 1M", 10**6, 10**6, False),
    ):
        yield Case(f"searchsorted, {name}", partial(_search, keys, queries, are_sorted), mean_of=_PEERS)
    yield Case("isin, 20M int64 in 2M", _isin, mean_of=_PEERS)
    yield Case("unique rows, 3M x 3 int32", _unique_rows, mean_of=_PEERS)
    yield Case("rankdata, 2^24 float32", _ranks)
    for name in _GROUP_SIZES:
        yield Case(f"medians of 20M float32, in groups of {name}", partial(_medians, name))
    yield Case("sort in place by lengths, 0.2M of 20M float32", _prefix)


def sycl_cases() -> Iterator[Case]:
    floats, integers = partial(generate, "normal", dtype="float32"), np.random.default_rng(0).integers
    yield Case(
        "searchsorted, 2^22 float32 in 2^22",
        lambda: _on_sycl("searchsorted", np.sort(floats(1 << 22)), floats(1 << 22, seed=1)),
    )
    yield Case("isin, 2^22 int64 in 2^19", lambda: _on_sycl("isin", *(integers(0, 1 << 21, 1 << n) for n in (22, 19))))
    yield Case(
        "unique rows, 2^20 x 3 int32", lambda: _on_sycl("unique", integers(0, 99, (1 << 20, 3), "int32"), axis=0)
    )


def _against_peers(name: str, inputs: list[tuple[Any, ...]], *, waits: bool = False) -> Row:
    """CuPy and PyTorch share the default stream."""
    import cupy
    import torch

    require(getattr(dpsort, name)(*inputs[0]).equal(getattr(torch, name)(*inputs[0])), "differs from PyTorch")

    def time(module: Any, inputs: list[tuple[Any, ...]], allow_graph: bool) -> float:
        return cuda_time([partial(getattr(module, name), *each) for each in inputs], allow_graph=allow_graph, cold=True)

    peers = {
        "PyTorch": time(torch, inputs, not waits),
        "CuPy": time(cupy, [tuple(map(cupy.from_dlpack, each)) for each in inputs], False),
    }
    path = dpsort.explain(getattr(dpsort, name), *inputs[0]).path
    return Row(time(dpsort, inputs, True), dict(sorted(peers.items(), key=lambda each: each[1])), note=path)


def _search(keys: int, queries: int, are_sorted: bool) -> Row:
    import torch

    def draw() -> tuple[Any, Any]:
        a, v = torch.randn(keys, device="cuda"), torch.randn(queries, device="cuda")
        return a.sort().values, v.sort().values if are_sorted else v

    return _against_peers("searchsorted", [draw() for _ in range(4)])


def _isin() -> Row:
    import torch

    x, test = (torch.randint(_LONG, (size,), device="cuda") for size in (_LONG, _LONG // 10))
    return _against_peers("isin", [(x, test)], waits=True)


def _unique_rows() -> Row:
    """Both sides wait for the count. CuPy compares rows in Python, and would take hours."""
    import torch

    x = torch.randint(150, (3_000_000, 3), dtype=torch.int32, device="cuda")
    ours, theirs = partial(dpsort.unique, x, axis=0), partial(torch.unique, x, dim=0)
    require(ours().equal(theirs()), "differs from PyTorch")
    return Row(cuda_time([ours], allow_graph=False), {"PyTorch": cuda_time([theirs], allow_graph=False)})


def _ranks() -> Row:
    import torch

    inputs = rotated("normal", (1 << 24,), "float32")
    least, greatest = (torch.searchsorted(inputs[0].sort().values, inputs[0], right=each) for each in (False, True))
    require(dpsort.rankdata(inputs[0]).equal((least + greatest + 1).double() / 2), "differs from a sort and a search")
    ours, sort = (cuda_time([partial(each, x) for x in inputs]) for each in (dpsort.rankdata, dpsort.argsort))
    return Row(ours, {"dpsort.argsort": sort})


def _medians(sizes: str) -> Row:
    import torch

    ends = np.cumsum([0, *_GROUP_SIZES[sizes](np.random.default_rng(0))])
    offsets = torch.from_numpy(np.append(ends[ends < _LONG], _LONG)).cuda()
    inputs = rotated("normal", (_LONG,), "float32")
    medians = dpsort.median(inputs[0], segments=offsets)
    for group in np.linspace(0, len(medians) - 1, 50).astype(int):
        if len(items := inputs[0][offsets[group] : offsets[group + 1]]):
            require(medians[group].isclose(items.quantile(0.5), atol=1e-6), "differs from PyTorch")
    ours, sort = (
        cuda_time([partial(each, x, segments=offsets) for x in inputs]) for each in (dpsort.median, dpsort.sort)
    )
    return Row(ours, {"dpsort.sort of those segments": sort})


def _prefix() -> Row:
    """Each run first restores the keys, and the time of that copy is taken off both sides."""
    import torch

    keys, buffer = torch.randn(_LONG // 100, device="cuda"), torch.zeros(_LONG, device="cuda")
    prefix, lengths = buffer[: len(keys)], torch.tensor(len(keys), device="cuda")

    def time(x: Any, **options: Any) -> float:
        found = cuda_time([lambda: (prefix.copy_(keys), dpsort.sort(x, out=x, **options))])
        require(prefix.equal(keys.sort().values) and not buffer[len(keys) :].any(), "differs from PyTorch")
        return found - cuda_time([partial(prefix.copy_, keys)])

    return Row(time(buffer, lengths=lengths), {"dpsort.sort of just those": time(prefix)})


def _on_sycl(name: str, *hosts: np.ndarray, **options: Any) -> Row:
    """dpnp's `unique` along an axis compares rows in Python, and would take hours."""
    import dpnp

    arrays = [dpnp.asarray(each) for each in hosts]

    def run(module: Any) -> Any:
        result = getattr(module, name)(*arrays, **options)
        arrays[0].sycl_queue.wait()
        return result

    on_host = partial(getattr(np, name), *hosts, **options)
    require(np.array_equal(run(dpsort).asnumpy(), on_host()), "differs from NumPy")
    peers = {} if options else {"dpnp": wall_time(partial(run, dpnp), repeats=3)}
    return Row(wall_time(partial(run, dpsort)), peers | {"NumPy": wall_time(on_host, repeats=3)})
