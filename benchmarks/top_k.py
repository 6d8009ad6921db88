"""Top-k, against FlashInfer, PyTorch and CUB on CUDA, and against dpnp and NumPy on SYCL."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import dpsort
from benchmarks.distributions import DISTRIBUTIONS, generate
from benchmarks.inputs import require, require_winners, rotated
from benchmarks.peers import cub, flashinfer
from benchmarks.report import Case, Row
from benchmarks.timing import copy_rate, cuda_time, host_cost, wall_time
from dpsort.plans.tuning import forced
from dpsort.plans.tuning.select import TABLE

Shape = tuple[int, int, int]

DECODE_SHAPES = [(rows, 70_688, 2048) for rows in (1, 64, 128, 512)]
SHAPES = [
    (1, 8192, 2048),
    *DECODE_SHAPES,
    (1, 131_072, 50),
    (64, 131_072, 50),
    (1024, 131_072, 1024),
    (1, 1 << 28, 1024),
    (16_384, 256, 8),
    (16_384, 1024, 32),
]
CLIFFS = [(4_000_000, 4, 1), (2_000_000, 9, 2), (32_768, 1025, 10), (2048, 8193, 5000), (1, 1 << 24, 1 << 23)]
"""Very short rows, rows just past a sub-group's usual reach, and a large k."""
_FEW_LONG_ROWS = [(1, 70_688, 2048), (4, 262_144, 1024), (16, 70_688, 2048)]
_FEW_INPUTS = 8

top_k = partial(dpsort.top_k, sorted=False, index_dtype="int32")


def cuda_cases() -> Iterator[Case]:
    def cases(label: str, measure: Any, shapes: Sequence[Shape] = SHAPES, **options: Any) -> list[Case]:
        return [
            Case("{:,} x {:,}, k = {:,}".format(*each) + label, partial(measure, *each, **options)) for each in shapes
        ]

    yield from cases("", _unsorted)
    for hit_rate in (0.45, 0.9):
        yield from cases(f", gvr with a {hit_rate:.0%} hint", _hinted, DECODE_SHAPES, hit_rate=hit_rate)
    yield from cases(", gvr", _against_own_radix, DECODE_SHAPES[:2])
    yield from cases(", without clusters", _without_clusters, _FEW_LONG_ROWS)
    yield Case("64 x 4,096 in 163,840 columns, k = 2,048", _padded_decode)
    yield from cases(", sorted", _against_torch, dtype="float32", sorted=True)
    yield from cases(", sorted, beside our sort", _beside_sorting, CLIFFS)
    yield from cases(", bfloat16", _against_torch, dtype="bfloat16", sorted=False)
    yield from cases(", worst input", _worst_input)
    yield Case("host cost, top_k", _host_cost)
    yield Case("host cost, decode_top_k", _decode_host_cost)


def sycl_cases() -> Iterator[Case]:
    yield Case("64 x 70,688, k = 2,048", partial(_against_dpnp, 64, 70_688, 2048))


def checked_time(inputs: Sequence[Any], k: int, hints: Sequence[Any] = (), **options: Any) -> float:
    runs = [partial(top_k, x, k, hint=hint, **options) for x, hint in itertools.zip_longest(inputs, hints)]
    require_winners(inputs[0], k, runs[0]().indices)
    return cuda_time(runs, repeats=5)


def _hints(x: Any, k: int, hit_rate: float) -> Any:
    """Some winners, and for the rest the nearest losers, as after a decode step."""
    import torch

    order, hits = x.argsort(descending=True), round(hit_rate * k)
    winners, losers = torch.randperm(k)[:hits], k + torch.randperm(k)[: k - hits]
    return order[:, torch.cat([winners, losers])].sort().values.int()


def _torch_time(inputs: Sequence[Any], k: int, sorted: bool = False) -> float:
    return cuda_time([partial(x.topk, k, sorted=sorted) for x in inputs], repeats=3)


def _unsorted(rows: int, n: int, k: int) -> Row:
    import torch

    inputs, peers = rotated("normal", (rows, n), "float32"), {}
    if rows == 1 and n > 1 << 24 and cub.is_available("cub_top_k"):
        results = [torch.empty(k, dtype=dtype, device="cuda") for dtype in (torch.float32, torch.int32)]
        run = cub.bind("cub_top_k", "top_k_float32", [inputs[0], *results], n, k)
        peers[cub.label()] = cuda_time([run])
    elif n > 1024 and flashinfer.is_available():
        peers["FlashInfer"] = flashinfer.fastest_time(inputs, k)
    peers["torch.topk"] = _torch_time(inputs, k)
    ours = checked_time(inputs, k)
    return Row(
        ours, peers, inputs[0].nbytes / copy_rate(), dpsort.explain(dpsort.top_k, inputs[0], k, sorted=False).path
    )


def _hinted(rows: int, n: int, k: int, hit_rate: float) -> Row:
    inputs = rotated("normal", (rows, n), "float32")
    hinted = checked_time(inputs, k, [_hints(x, k, hit_rate) for x in inputs], method="gvr")
    return Row(hinted, {"ours with no hint": checked_time(inputs, k, method="gvr")})


def _beside_sorting(rows: int, n: int, k: int) -> Row:
    inputs = rotated("normal", (rows, n), "float32")
    whole = cuda_time([partial(dpsort.sort_with_indices, x, descending=True, index_dtype="int32") for x in inputs])
    peers = {"torch.topk": _torch_time(inputs, k, sorted=True), "our whole sort": whole}
    return Row(checked_time(inputs, k, sorted=True), peers, note=dpsort.explain(dpsort.top_k, inputs[0], k).path)


def _against_own_radix(rows: int, n: int, k: int) -> Row:
    inputs = rotated("normal", (rows, n), "float32")
    return Row(checked_time(inputs, k, method="gvr"), {"our radix select": checked_time(inputs, k, method="radix")})


def _padded_decode() -> Row:
    import torch

    seq_lens = torch.full((64,), 4096, dtype=torch.int32, device="cuda")
    narrow = rotated("normal", (64, 4096), "float32")
    wide = [torch.nn.functional.pad(x, (0, 163_840 - 4096), value=9.0) for x in narrow]
    runs = [[partial(dpsort.attention.decode_top_k, x, seq_lens, 2048) for x in each] for each in (wide, narrow)]
    require(torch.equal(*(each[0]().sort().values for each in runs)), "padding changed the result")
    return Row(cuda_time(runs[0]), {"ours, unpadded": cuda_time(runs[1])})


def _against_torch(rows: int, n: int, k: int, dtype: str, sorted: bool) -> Row:
    inputs = rotated("normal", (rows, n), dtype)
    return Row(checked_time(inputs, k, sorted=sorted), {"torch.topk": _torch_time(inputs, k, sorted)})


def _worst_input(rows: int, n: int, k: int) -> Row:
    def measure(name: str) -> Row:
        inputs = rotated(name, (rows, n), "float32", most=_FEW_INPUTS)
        return Row(checked_time(inputs, k), {"torch.topk": _torch_time(inputs, k)}, note=name)

    return min(map(measure, DISTRIBUTIONS), key=lambda row: row.ratio or 0)


def _without_clusters(rows: int, n: int, k: int) -> Row:
    """The way of other GPUs, on this one."""
    inputs, times = rotated("normal", (rows, n), "float32"), []
    for prefilters in ({}, {"most_prefilters": 1}):
        with forced(replace(TABLE["hopper"], cluster_shares={1: 1.0}, **prefilters)):
            times.append(checked_time(inputs, k))
    return Row(times[0], {"with no pre-filters": times[1]})


def _host_cost() -> Row:
    x = rotated("normal", (4, 1000), "float32", most=1)[0]
    ours, theirs = host_cost(lambda: dpsort.top_k(x, 8)), host_cost(lambda: x.topk(8))
    return Row(ours, {"torch.topk": theirs}, note="both allocate values and indices")


def _decode_host_cost() -> Row:
    import torch

    x = rotated("normal", (4, 1000), "float32", most=1)[0]
    seq_lens = torch.full((4,), 1000, dtype=torch.int32, device="cuda")
    ours, theirs = host_cost(lambda: dpsort.attention.decode_top_k(x, seq_lens, 8)), host_cost(lambda: x.topk(8))
    return Row(ours, {"torch.topk": theirs}, note="ours allocates indices alone")


def _against_dpnp(rows: int, n: int, k: int) -> Row:
    import dpnp.tensor

    host = generate("normal", (rows, n), "float32")
    x = dpnp.tensor.asarray(host)
    require(np.array_equal(np.sort(dpnp.tensor.asnumpy(top_k(x, k).values)), np.sort(host)[:, -k:]), "values")
    peers = {
        "dpnp": wall_time(lambda: dpnp.tensor.top_k(x, k, axis=-1).values.sycl_queue.wait(), repeats=3),
        "numpy.argpartition": wall_time(lambda: np.argpartition(host, n - k)),
    }
    return Row(wall_time(lambda: top_k(x, k).values.sycl_queue.wait(), repeats=15), peers)
