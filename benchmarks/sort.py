"""Sorting, against CUB, PyTorch and CuPy on CUDA, and against dpnp and NumPy on SYCL."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import dpsort
from benchmarks.distributions import DISTRIBUTIONS, generate
from benchmarks.inputs import require, rotated, same_bits
from benchmarks.peers import cub
from benchmarks.report import Case, Row
from benchmarks.timing import copy_rate, cuda_time, host_cost, wall_time

_ROW_SHAPES = ((65_536, 1024), (8192, 8192), (64, 131_072))


def cuda_cases() -> Iterator[Case]:
    if cub.is_available("cub_sort"):
        for power in (20, 24, 28):
            for dtypes in (["uint32"], ["uint32", "uint32"], ["uint64"]):
                yield Case(f"2^{power} uniform {' + '.join(dtypes)}", partial(_against_cub, power, dtypes))
        for name in list(DISTRIBUTIONS)[1:]:
            yield Case(f"2^26 {name} uint32", partial(_against_cub, 26, ["uint32"], name))
    yield Case("argsort, 2^28 normal float32", partial(_against_torch, dpsort.argsort, (1 << 28,)))
    for shape in ((1 << 28,), *_ROW_SHAPES):
        name = " x ".join(f"{size:,}" for size in shape)
        yield Case(
            f"sort_with_indices, {name} normal float32", partial(_against_torch, dpsort.sort_with_indices, shape)
        )
    for length in (1000, 100_000):
        yield Case(f"host cost, {length:,} keys", partial(_host_cost, length))
    yield Case("first call, cache warm", partial(_first_call, "import cupy; x = cupy.zeros(1 << 20, 'uint32')"))


def sycl_cases() -> Iterator[Case]:
    for name in ("sort", "argsort"):
        yield Case(f"{name}, 2^24 uniform uint32", partial(_against_dpnp, name))
    yield Case("first call, cache warm", partial(_first_call, "import dpnp; x = dpnp.zeros(1 << 20, dtype='uint32')"))


def _against_cub(power: int, dtypes: list[str], distribution: str = "uniform") -> Row:
    import torch

    columns = [rotated(distribution, (1 << power,), dtype, seed=1000 * index) for index, dtype in enumerate(dtypes)]
    ours, theirs = ([torch.empty_like(column[0]) for column in columns] for _ in range(2))
    function, out = (dpsort.sort, ours[0]) if len(dtypes) == 1 else (dpsort.sort_by_key, ours)
    inputs = list(zip(*columns, strict=True))
    runs = [partial(function, *each, out=out, method="onesweep") for each in inputs]
    peer = [cub.bind("cub_sort", "_".join(["sort", *dtypes]), [*each, *theirs], 1 << power) for each in inputs]
    runs[0](), peer[0]()
    require(all(map(same_bits, ours, theirs)), "differs from CUB")
    size = sum(each.nbytes for each in ours)
    scratch = dpsort.explain(function, *inputs[0], method="onesweep").scratch_bytes
    note = f"scratch {scratch / size:.3f} copies" if distribution == "uniform" else ""
    return Row(cuda_time(runs), {cub.label("cub_sort"): cuda_time(peer)}, 2 * size / copy_rate(), note)


def _against_torch(function: Any, shape: tuple[int, ...]) -> Row:
    import cupy
    import torch

    inputs = rotated("normal", shape, "float32")
    result = function(inputs[0])
    only_indices = function is dpsort.argsort
    require(same_bits(result if only_indices else result[1], torch.sort(inputs[0], stable=True)[1]), "indices")
    peers = {"torch.sort": cuda_time([partial(torch.sort, x, stable=True) for x in inputs], allow_graph=False)}
    if only_indices:
        peers["cupy.argsort"] = cuda_time([partial(cupy.argsort, cupy.from_dlpack(inputs[0]))], allow_graph=False)
    moved = inputs[0].numel() * (12 if only_indices else 16)
    note = f"{dpsort.explain(function, inputs[0]).path}; int64 indices"
    return Row(cuda_time([partial(function, x) for x in inputs]), peers, moved / copy_rate(), note)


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


def _against_dpnp(name: str) -> Row:
    import dpnp

    host = generate("uniform", 1 << 24, "uint32")
    x = dpnp.asarray(host)

    def timed(function: Any, repeats: int = 5, **options: Any) -> float:
        return wall_time(lambda: function(x, **options).sycl_queue.wait(), repeats=repeats)

    ours, on_host = getattr(dpsort, name), partial(getattr(np, name), host, stable=name == "argsort")
    require(np.array_equal(ours(x, method="onesweep").asnumpy(), on_host()), "differs from NumPy")
    kinds = {f"dpnp {kind}": timed(getattr(dpnp, name), 3, kind=kind) for kind in ("radixsort", "mergesort")}
    peers = dict(sorted(kinds.items(), key=lambda kind: kind[1])) | {"NumPy": wall_time(on_host, repeats=3, warm=False)}
    return Row(timed(ours, method="onesweep"), peers)
