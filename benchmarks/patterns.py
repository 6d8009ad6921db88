"""Top-k, sampling and quantiles on patterns of scores, against our own time on normal scores of the same shape."""

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import dpsort
from benchmarks import filters
from benchmarks.inputs import normal_scores, require_quantiles, require_top_k
from benchmarks.report import Case, Row
from benchmarks.sampled import places_for
from benchmarks.timing import cold_time
from dpsort.backends.discovery import device_for_host_arrays
from dpsort.plans.tuning import forced, row_for
from dpsort.plans.tuning.select import TABLE

Pattern = Callable[[Any], Any]
"""Makes rows of scores from a matrix of normal ones."""
Shape = tuple[int, int]

SHAPES = [(1, 131_072), (64, 131_072), (1024, 32_768), (1, 1 << 24)]
_QUARTILES = (0.25, 0.5, 0.75)


def _places(x: Any) -> Any:
    import torch

    return torch.arange(x.shape[1], device=x.device).expand_as(x)


def _lifted(period: int, x: Any) -> Any:
    return x + 4 * (_places(x) % period == 0)


def _sawtooth(period: int, x: Any) -> Any:
    return _places(x) % period * (6 / period) + x / 100


def _random_walk(x: Any) -> Any:
    walk = x.cumsum(1)
    return (walk - walk.mean(1, keepdim=True)) / walk.std(1, keepdim=True)


def _with_a_row_of_zeros(x: Any) -> Any:
    x[len(x) // 2] = 0
    return x


PATTERNS: dict[str, Pattern] = {
    "every fourth lifted": partial(_lifted, 4),
    "every eighth lifted": partial(_lifted, 8),
    "a sawtooth of 128": partial(_sawtooth, 128),
    "a sawtooth of 5,557": partial(_sawtooth, 5557),
    "ascending": lambda x: x.sort().values,
    "descending": lambda x: x.sort(descending=True).values,
    "a random walk": _random_walk,
    "heavy ties": lambda x: (2 * x).round(),
    "two values": lambda x: (x > 0).float(),
    "all equal": lambda x: x.new_ones(x.shape),
    "a large offset": lambda x: x + 1000,
    "99% -inf": lambda x: x.masked_fill(x.roll(1, 1).abs() < 2.576, -float("inf")),
    "one row of zeros": _with_a_row_of_zeros,
    "10% NaN": lambda x: x.masked_fill(x.roll(1, 1) > 1.282, float("nan")),
}
ADVERSARIES = {"sampled scores lifted": 8.0, "sampled scores lowered": -8.0}
"""What is added where the sample is taken, with its salt turned off. Their ratios are against PyTorch."""


class Work(NamedTuple):
    ours: partial[Any]
    in_pytorch: Callable[[Any], Any]
    check: Callable[[Any, Any], None]
    """Takes the scores and our result."""
    k: int | None = None
    """What its sample is sized for, if not the middle of the row."""


def _top_k(k: int, sorted: bool) -> Work:
    return Work(
        partial(dpsort.top_k, k=k, sorted=sorted),
        lambda x: x.topk(k, sorted=sorted),
        lambda x, found: require_top_k(x, k, found, sorted=sorted),
        k,
    )


def _filter(function: str, **settings: Any) -> Work:
    return Work(
        filters.ours(function, **settings),
        partial(filters.in_pytorch, function, **settings),
        partial(filters.require_result, function, **settings),
        settings.get("top_k"),
    )


WORKS = {
    "unsorted top 2,048": _top_k(2048, sorted=False),
    "sorted top 50": _top_k(50, sorted=True),
    "sample, top_p=0.9": _filter("sample", top_p=0.9),
    "sample, top_k=50, top_p=0.9": _filter("sample", top_k=50, top_p=0.9),
    "mask_logits, top_k=50": _filter("mask_logits", top_k=50),
    "probs, top_p=0.9": _filter("probs", top_p=0.9),
    "quartiles": Work(
        partial(dpsort.quantile, q=_QUARTILES, axis=-1, nan="omit"),
        lambda x: x.sort(),  # torch.quantile sorts too, and refuses long rows.
        lambda x, found: require_quantiles(x, _QUARTILES, found),
    ),
}


def cuda_cases() -> Iterator[Case]:
    for shape, pattern, work in itertools.product(SHAPES, PATTERNS | ADVERSARIES, WORKS):
        yield Case(
            "{}, {:,} x {:,}, {}".format(work, *shape, pattern),
            partial(_mislead if pattern in ADVERSARIES else _measure, work, shape, pattern),
            mean_of=f"{work}, built against the sample" if pattern in ADVERSARIES else work,
            calls=[partial(WORKS[work].ours, dpsort.ArraySpec(shape, "float32"))],
        )


@functools.lru_cache(maxsize=1)
def _inputs(shape: Shape, pattern: str) -> list[Any]:
    return normal_scores(shape, PATTERNS[pattern])


@functools.cache
def _time_on_normal_scores(work: str, shape: Shape) -> float:
    return cold_time(WORKS[work].ours, normal_scores(shape))


def _measure(work: str, shape: Shape, pattern: str) -> Row:
    ours, inputs = WORKS[work].ours, _inputs(shape, pattern)
    WORKS[work].check(inputs[0], ours(inputs[0]))
    return Row(cold_time(ours, inputs), {"ours on normal scores": _time_on_normal_scores(work, shape)})


def _mislead(work: str, shape: Shape, adversary: str) -> Row:
    (ours, in_pytorch, check, k), inputs = WORKS[work], normal_scores(shape)
    plan = dpsort.explain(ours.func, inputs[0], **ours.keywords)
    for x in inputs:
        x[:, places_for(plan, shape[1], k or shape[1] // 2 + 1)] += ADVERSARIES[adversary]
    with forced(replace(row_for(TABLE, device_for_host_arrays("cuda").facts), salts_samples=False)):
        check(inputs[0], ours(inputs[0]))
        return Row(cold_time(ours, inputs), {"PyTorch": cold_time(in_pytorch, inputs)})
