"""Sorts of patterns of keys, against our own time on random keys of the same length, and against `torch.sort`."""

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import dpsort
from benchmarks.comparisons import beside_cub
from benchmarks.inputs import few_rotated, require, same_bits
from benchmarks.peers import cub
from benchmarks.report import Case, Row
from benchmarks.sampled import places_for_splitters
from benchmarks.timing import cold_time
from dpsort.backends.discovery import device_for_host_arrays
from dpsort.plans.tuning import forced, partition, row_for

Pattern = Callable[[Any], Any]
"""Makes keys from a vector of normal ones."""

LENGTHS = (100_000, 1_160_000, 1 << 22, (1 << 24) - 1, 30_000_000)
WORKS: dict[str, Callable[[Any], Any]] = {"keys alone": dpsort.sort, "with indices": dpsort.sort_with_indices}
_LONG_CAUCHY = 177_000_000


def _places(x: Any) -> Any:
    import torch

    return torch.arange(len(x), device=x.device)


def _draws_below(end: int, x: Any) -> Any:
    import torch

    return torch.randint(end, x.shape, device=x.device)


def _sawtooth(period: int, x: Any) -> Any:
    return (_places(x) % period).to(x.dtype)


def _distinct_values(count: int, x: Any) -> Any:
    return x[_draws_below(count, x)]


def _zipf(x: Any) -> Any:
    """Whole numbers, with an exponent of 1.2."""
    return ((1 - x.uniform_()) ** -5).floor().clamp(max=2.0**31)


def _nested_clusters(x: Any) -> Any:
    """Three levels, each of 16 clusters to one of the level above. Each level takes a quarter of the mantissa."""
    import torch

    narrowing, leaf = torch.finfo(x.dtype).eps ** 0.25, _draws_below(16**3, x)
    return sum(x[leaf >> 4 * (2 - level)] * narrowing**level for level in range(3)) + x * narrowing**3


def _one_outlier(x: Any) -> Any:
    keys = 1000 + x
    keys[len(x) // 2] = 1e38
    return keys


def _against_the_sample(x: Any) -> Any:
    """Zeros wherever a partition's sample would lie if it weren't salted."""
    for work in WORKS.values():
        x[places_for_splitters(dpsort.explain(work, x, method="partition"), len(x))] = 0
    return x


PATTERNS: dict[str, Pattern] = {
    **{f"a sawtooth of {period:,}": partial(_sawtooth, period) for period in (128, 1000, 5557, 65_536)},
    "a noisy sawtooth of 5,557": lambda x: _sawtooth(5557, x) + 10 * x,
    "each value twice in a row": lambda x: x[_places(x) // 2],
    **{f"{count:,} distinct values": partial(_distinct_values, count) for count in (2, 16, 100, 300, 5000)},
    "Cauchy": lambda x: x.cauchy_(),
    "Zipf": _zipf,
    "sorted": lambda x: x.sort().values,
    "reversed": lambda x: x.sort(descending=True).values,
    "clusters within clusters": _nested_clusters,
    "one outlier": _one_outlier,
    "95% zeros": lambda x: x.masked_fill(_draws_below(20, x) > 0, 0),
    "zeros at the unsalted sample": _against_the_sample,
}


def cuda_cases() -> Iterator[Case]:
    for dtype, length, pattern, work in itertools.product(("float32", "float64"), LENGTHS, PATTERNS, WORKS):
        yield Case(
            f"{work}, {length:,} {dtype}, {pattern}",
            partial(_measure, work, dtype, length, PATTERNS[pattern]),
            mean_of=f"{work}, {dtype}",
            calls=[partial(WORKS[work], dpsort.ArraySpec((length,), dtype))],
        )
    for dtype, length in itertools.product(("float32", "float64"), LENGTHS):
        yield Case(f"the fallback: {length:,} {dtype}", partial(_measure_fallback, dtype, length), mean_of="fallback")
    if cub.is_available("cub_sort"):
        yield Case(
            f"against CUB: keys alone, {_LONG_CAUCHY:,} float32, Cauchy",
            lambda: beside_cub([(x,) for x in _inputs("float32", _LONG_CAUCHY, PATTERNS["Cauchy"])]),
            calls=[partial(dpsort.sort, dpsort.ArraySpec((_LONG_CAUCHY,), "float32"))],
        )


def _keys(dtype: str, length: int, pattern: Pattern = lambda x: x) -> list[Any]:
    import torch

    torch.manual_seed(0)
    return few_rotated(lambda: pattern(torch.randn(length, dtype=getattr(torch, dtype), device="cuda")))


_inputs = functools.lru_cache(maxsize=1)(_keys)


@functools.cache
def _time_on_random_keys(work: str, dtype: str, length: int) -> float:
    import torch

    torch.cuda.empty_cache()  # The memory pools of earlier cases' graphs.
    return cold_time(WORKS[work], _keys(dtype, length))


@functools.cache
def _time_in_pytorch(dtype: str, length: int, pattern: Pattern) -> float:
    """PyTorch has no sort without indices."""
    return cold_time(lambda x: x.sort(stable=True), _inputs(dtype, length, pattern))


def _measure(work: str, dtype: str, length: int, pattern: Pattern) -> Row:
    ours, inputs = WORKS[work], _inputs(dtype, length, pattern)
    found, expected = ours(inputs[0]), inputs[0].sort(stable=True)
    is_right = same_bits(found, expected.values) if ours is dpsort.sort else all(map(same_bits, found, expected))
    require(is_right, "differs from torch.sort")
    time, in_pytorch = cold_time(ours, inputs), _time_in_pytorch(dtype, length, pattern)
    peers = {"ours on random keys": _time_on_random_keys(work, dtype, length), "torch.sort": in_pytorch}
    return Row(time, peers, note=f"{in_pytorch / time:.2f}x torch.sort; {dpsort.explain(ours, inputs[0]).path}")


def _measure_fallback(dtype: str, length: int) -> Row:
    """With the salt turned off, which no user can do, the sample is misled and onesweep sorts nearly all the keys."""
    _time_on_random_keys("keys alone", dtype, length)
    with forced(replace(row_for(partition.TABLE, device_for_host_arrays("cuda").facts), salts_samples=False)):
        return _measure("keys alone", dtype, length, _against_the_sample)
