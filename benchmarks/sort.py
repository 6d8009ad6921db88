"""Sorting, against CUB, PyTorch and CuPy on CUDA, and against NumPy and dpnp on SYCL."""

import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

import dpsort
from benchmarks.comparisons import beside_cub, beside_torch
from benchmarks.distributions import ADVERSARIES, DISTRIBUTIONS, generate, natural_dtype
from benchmarks.inputs import require, rotated, same_bits
from benchmarks.peers import cub, numpy_sorts
from benchmarks.report import Case, Row
from benchmarks.timing import copy_rate, cuda_time, host_cost, wall_time

ROW_SHAPES = ((1 << 20, 32), (65_536, 1024), (8192, 8192), (64, 131_072))
SUITE_SIZES = {"2^24": 1 << 24, "2^26": 1 << 26, "10^8": 10**8, "2^28": 1 << 28}
_LENGTHS_BY_POWER = {f"2^{power}": 1 << power for power in (*range(14, 27, 2), 28, 30)}
_SEGMENTED_KEYS = 1 << 26

SEGMENT_LENGTHS: dict[str, Callable[[np.random.Generator], np.ndarray]] = {
    "1 to 32 long": lambda random: random.integers(1, 33, _SEGMENTED_KEYS // 16),
    "500 to 1,500 long": lambda random: random.integers(500, 1501, _SEGMENTED_KEYS // 900),
    "power law": lambda random: np.minimum(4 * (1 + random.pareto(1.0, _SEGMENTED_KEYS // 16)), 1 << 23),
    "a few huge": lambda random: random.integers(1 << 23, 1 << 25, 8),
}


def cuda_cases() -> Iterator[Case]:
    if cub.is_available("cub_sort"):
        yield from _cub_cases()
    for method in ("onesweep", "auto"):
        measure = partial(_with_cupy_too, dpsort.argsort, (1 << 28,), method=method)
        yield Case(f"{method}: argsort, 2^28 normal float32", measure)
    for shape in ROW_SHAPES:
        name = " x ".join(f"{size:,}" for size in shape)
        yield Case(f"rows: {name} normal float32", partial(against_torch, dpsort.sort_with_indices, shape))
    for bits in (32, 64):
        for size, length in SUITE_SIZES.items():
            measure = partial(_over_suite, partial(_argsort_against_torch, length), bits)
            yield Case(f"suite: argsort, {size} {bits}-bit", measure)
        measure = partial(_over_suite, partial(against_own_onesweep, 1 << 28), bits, list(ADVERSARIES))
        yield Case(f"adversaries: 2^28 {bits}-bit", measure)
    for length in (1000, 100_000):
        yield Case(f"host cost, {length:,} keys", partial(_host_cost, length))
    yield Case("first call, cache warm", partial(_first_call, "import cupy; x = cupy.zeros(1 << 20, 'uint32')"))


def _cub_cases() -> Iterator[Case]:
    for power in (24, 28):
        for dtypes in (["uint32"], ["uint32", "uint32"], ["uint64"]):
            measure = partial(against_cub, 1 << power, "uniform", *dtypes, method="onesweep")
            yield Case(f"onesweep: 2^{power} uniform {' + '.join(dtypes)}", measure)
    for dtype in ("uint32", "uint64"):
        lengths = _LENGTHS_BY_POWER | {"3 x 2^25": 3 << 25, "3 x 2^27": 3 << 27, "3 x 2^28": 3 << 28}
        for size, length in sorted(lengths.items(), key=lambda each: each[1]):
            yield Case(
                f"sizes: {size} uniform {dtype}", partial(against_cub, length, "uniform", dtype), (dtype, length)
            )
    for name, *dtypes in (
        ("normal", "float32"),
        ("normal", "float64"),
        ("uniform", "uint32", "uint32"),
        ("uniform", "uint64", "uint32"),
        ("uniform", "uint8"),
        ("uniform", "uint16"),
    ):
        yield Case(f"types: 2^28 {name} {' + '.join(dtypes)}", partial(against_cub, 1 << 28, name, *dtypes))
    for bits in (32, 64):
        for size, length in SUITE_SIZES.items():
            yield Case(f"suite: sort, {size} {bits}-bit", partial(_over_suite, partial(against_cub, length), bits))
    for name in SEGMENT_LENGTHS:
        yield Case(f"segments: 2^26 uint32, {name}", partial(segments_against_cub, name))


def sycl_cases() -> Iterator[Case]:
    for function in ("sort", "argsort"):
        yield Case(
            f"onesweep: {function}, 2^24 uniform uint32", partial(_against_numpy, function, "uint32", "onesweep")
        )
        for dtype in ("uint32", "float64"):
            yield Case(f"{function}, 2^24 {dtype}", partial(_against_numpy, function, dtype, "auto"))
    yield Case("first call, cache warm", partial(_first_call, "import dpnp; x = dpnp.zeros(1 << 20, dtype='uint32')"))


def against_cub(length: int, distribution: str, *dtypes: str, method: str = "auto") -> Row:
    columns = [rotated(distribution, (length,), dtype, seed=1000 * index) for index, dtype in enumerate(dtypes)]
    return beside_cub(list(zip(*columns, strict=True)), method=method)


def against_torch(
    function: Any, shape: tuple[int, ...], distribution: str = "normal", dtype: str = "float32", method: str = "auto"
) -> Row:
    return beside_torch(function, rotated(distribution, shape, dtype), method=method)


def _with_cupy_too(function: Any, shape: tuple[int, ...], method: str = "auto") -> Row:
    import cupy

    row = against_torch(function, shape, method=method)
    runs = [partial(cupy.argsort, cupy.from_dlpack(x)) for x in rotated("normal", shape, "float32")]
    return row._replace(peers=row.peers | {"cupy.argsort": cuda_time(runs, repeats=3, allow_graph=False)})


def _argsort_against_torch(length: int, distribution: str, dtype: str) -> Row:
    return against_torch(dpsort.argsort, (length,), distribution, dtype.removeprefix("u"))


def against_own_onesweep(length: int, distribution: str, dtype: str) -> Row:
    inputs = rotated(distribution, (length,), dtype)
    runs = [[partial(dpsort.sort, x, method=method) for x in inputs] for method in ("auto", "onesweep")]
    require(same_bits(runs[0][0](), runs[1][0]()), "differs from onesweep")
    return Row(cuda_time(runs[0]), {"our onesweep": cuda_time(runs[1])})


def _over_suite(measure: Callable[[str, str], Row], bits: int, names: Sequence[str] = tuple(DISTRIBUTIONS)) -> Row:
    """Geometric means, with each distribution's ratio as a detail."""
    rows = {name: measure(name, natural_dtype(name, bits)) for name in names}
    ratios = {name: round(row.ratio or 0, 2) for name, row in rows.items()}
    (peer,), worst = rows[names[0]].peers, min(ratios, key=ratios.__getitem__)
    ours = statistics.geometric_mean(row.ours for row in rows.values())
    theirs = statistics.geometric_mean(row.peers[peer] for row in rows.values())
    return Row(ours, {peer: theirs}, note=f"geometric mean; the least is {ratios[worst]}x, on {worst}", details=ratios)


def segments_against_cub(name: str) -> Row:
    import torch

    ends = np.cumsum(SEGMENT_LENGTHS[name](np.random.default_rng(0)).astype(np.int64))
    offsets = torch.tensor([0, *ends[ends < _SEGMENTED_KEYS].tolist(), _SEGMENTED_KEYS], dtype=torch.int32).cuda()
    (x,) = rotated("uniform", (_SEGMENTED_KEYS,), "uint32")
    ours, theirs = torch.empty_like(x), torch.empty_like(x)
    time = cuda_time([partial(dpsort.sort, x, segments=offsets, out=ours)])
    peers = {}
    for function in ("segmented_sort", "segmented_radix_sort"):
        run = cub.bind("cub_segments", function, [x, theirs, offsets], len(x), len(offsets) - 1)
        peers[f"{cub.label()} {function}"] = cuda_time([run], repeats=3, allow_graph=False)
        require(same_bits(ours, theirs), "differs from CUB")
    return Row(time, _fastest_first(peers), 2 * x.nbytes / copy_rate(), f"{len(offsets) - 1:,} segments")


def _fastest_first(times: dict[str, float]) -> dict[str, float]:
    return dict(sorted(times.items(), key=lambda each: each[1]))


def _host_cost(length: int) -> Row:
    import torch

    x = torch.randn(length, device="cuda")
    ours, theirs = partial(dpsort.sort_with_indices, x), partial(torch.sort, x, stable=True)
    require(same_bits(ours()[1], theirs()[1]), "indices")
    return Row(host_cost(ours, 40), {"torch.sort": host_cost(theirs, 40)}, note="both allocate values and indices")


def _first_call(make_array: str) -> Row:
    script = f"""if True:
        import time
        start = time.perf_counter()
        import dpsort
        spent = time.perf_counter() - start
        {make_array}
        start = time.perf_counter()
        int(dpsort.sort(x)[0])
        print(spent + time.perf_counter() - start)"""
    seconds = [float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(2)]
    return Row(1e6 * seconds[-1], {}, note="import dpsort, then sort 2^20 keys")


def _against_numpy(name: str, dtype: str, method: str) -> Row:
    import dpnp

    distribution = "normal" if dtype == "float64" else "uniform"
    host = generate(distribution, 1 << 24, dtype)
    x = dpnp.asarray(host)

    def timed(function: Any, repeats: int = 7, **options: Any) -> float:
        return wall_time(lambda: function(x, **options).sycl_queue.wait(), repeats=repeats)

    ours, on_host = getattr(dpsort, name), partial(getattr(np, name), host, stable=name == "argsort")
    require(np.array_equal(ours(x, method=method).asnumpy(), on_host()), "differs from NumPy")
    time = timed(ours, method=method)
    if name == "sort":
        in_numpy = {"NumPy": numpy_sorts.sort_time(host)}
    elif dtype == "uint32":
        in_numpy = {"NumPy's sort of packed words": numpy_sorts.sort_time(numpy_sorts.packed_words(host))}
    else:
        in_numpy = {"NumPy, stable": wall_time(on_host, repeats=3, warm=False)}
    kinds = {f"dpnp {kind}": timed(getattr(dpnp, name), 1, kind=kind) for kind in ("radixsort", "mergesort")}
    return Row(time, in_numpy | _fastest_first(kinds), note=distribution)
