"""Ordinary calls drawn at random, against the fastest way that PyTorch has for each."""

import math
import random
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import dpsort
from benchmarks.inputs import few_rotated, require, require_quantiles, require_top_k
from benchmarks.report import Case, Row
from benchmarks.timing import cold_time, contenders

CALLS = 200
_FEWEST_ITEMS, _MOST_ITEMS = 10**4, 10**8
_MOST_AXES = 4
_MOST_WINNERS = 4096
_TYPE_WEIGHTS = {"float32": 8, "float16": 2, "bfloat16": 2, "float64": 2, "int32": 2, "int64": 3, "uint8": 1}
_FLOAT_KEYS = ("normal", "uniform", "log-normal", "half zeros")
_INTEGER_KEYS = ("uniform", "power-law")


class Keys(NamedTuple):
    shape: tuple[int, ...]
    dtype: str
    kind: str
    bound: int
    """Integers lie below it."""
    seed: int


class Work(NamedTuple):
    options: str
    ours: partial[Any]
    in_pytorch: dict[str, Callable[[Any], Any]]
    check: Callable[[Any, Any], None]
    """Takes the keys and our result."""
    waits: bool = False
    """For the size of its result, on both sides, so that no graph can hold it."""


def cuda_cases(seed: int) -> Iterator[Case]:
    return (case for case, _, _ in drawn(seed))


def drawn(seed: int) -> Iterator[tuple[Case, Keys, Work]]:
    draw, functions = random.Random(seed), {"top_k": _top_k, "median": _median, "sort": _sort, "unique": _unique}
    for number in range(CALLS):
        function, keys = list(functions)[number % len(functions)], _keys(draw)
        work, shape = functions[function](draw, keys.shape), " x ".join(f"{size:,}" for size in keys.shape)
        case = Case(
            f"{function}, {shape} {keys.kind} {keys.dtype}, {work.options}",
            partial(_measure, keys, work),
            mean_of=function,
            calls=[partial(work.ours, dpsort.ArraySpec(keys.shape, keys.dtype))],
        )
        yield case, keys, work


def _log_uniform(draw: random.Random, low: int, high: int) -> int:
    return min(math.floor(low * ((high + 1) / low) ** draw.random()), high)


def _keys(draw: random.Random) -> Keys:
    """The axes share the logarithm of the number of items at random."""
    items = _log_uniform(draw, _FEWEST_ITEMS, _MOST_ITEMS)
    shares = [draw.gammavariate(2, 1) for _ in range(draw.randint(1, _MOST_AXES))]
    shape = tuple(max(round(items ** (share / sum(shares))), 2) for share in shares)
    (dtype,) = draw.choices(list(_TYPE_WEIGHTS), list(_TYPE_WEIGHTS.values()))
    kind = draw.choice(_FLOAT_KEYS if "float" in dtype else _INTEGER_KEYS)
    bound = 256 if dtype == "uint8" else _log_uniform(draw, 100, 2**31 - 1 if dtype == "int32" else 2**48)
    return Keys(shape, dtype, kind, bound, draw.getrandbits(32))


def _axis(draw: random.Random, shape: tuple[int, ...]) -> int:
    """Half of the calls leave it at the default."""
    return len(shape) - 1 if draw.random() < 0.5 else draw.randrange(len(shape))


def _top_k(draw: random.Random, shape: tuple[int, ...]) -> Work:
    axis, is_largest, is_sorted = _axis(draw, shape), draw.random() < 0.75, draw.random() < 0.75
    k = _log_uniform(draw, 1, min(shape[axis] // 2, _MOST_WINNERS))
    options: dict[str, Any] = {"axis": axis, "mode": "largest" if is_largest else "smallest", "sorted": is_sorted}
    forms = {
        "torch.topk": lambda x: x.topk(k, axis, is_largest, is_sorted),
        "torch.sort": lambda x: x.sort(axis, is_largest),
    }
    if k == 1:
        forms["torch.max" if is_largest else "torch.min"] = lambda x: x.max(axis) if is_largest else x.min(axis)
    return Work(
        f"axis {axis}, {k:,} {options['mode']}{'' if is_sorted else ', unsorted'}",
        partial(dpsort.top_k, k=k, **options),
        forms,
        lambda x, found: require_top_k(x, k, found, **options),
    )


def _median(draw: random.Random, shape: tuple[int, ...]) -> Work:
    """PyTorch is spared the mean of the middle two."""
    axis = _axis(draw, shape)
    return Work(
        f"axis {axis}",
        partial(dpsort.median, axis=axis),
        {"torch.median": lambda x: x.median(axis), "torch.sort": lambda x: x.sort(axis)},
        lambda x, found: require_quantiles(x, [0.5], found[None], axis),
    )


def _sort(draw: random.Random, shape: tuple[int, ...]) -> Work:
    axis, descending, gives_indices = _axis(draw, shape), draw.random() < 0.25, draw.random() < 0.5

    def check(x: Any, found: Any) -> None:
        values, indices = (x + 0).sort(dim=axis, descending=descending, stable=True)  # -0 + 0 is 0.
        require(found[0].equal(values) and found[1].equal(indices) if gives_indices else found.equal(values), "order")

    return Work(
        f"axis {axis}{', descending' * descending}{', with indices' * gives_indices}",
        partial(dpsort.sort_with_indices if gives_indices else dpsort.sort, axis=axis, descending=descending),
        {
            "torch.sort": lambda x: x.sort(axis, descending),
            "torch.sort, stable": lambda x: x.sort(dim=axis, descending=descending, stable=True),
        },
        check,
    )


def _unique(draw: random.Random, shape: tuple[int, ...]) -> Work:
    flags = {name: True for name in ("return_inverse", "return_counts") if draw.random() < 0.5}

    def check(x: Any, found: Any) -> None:
        expected = x.unique(**flags)
        pairs = zip(found, expected, strict=True) if flags else [(found, expected)]
        require(all(ours.equal(theirs) for ours, theirs in pairs), "differs from PyTorch")

    forms = {"torch.unique": lambda x: x.unique(**flags)}
    return Work(", ".join(flags) or "keys alone", partial(dpsort.unique, **flags), forms, check, waits=True)


def inputs_of(keys: Keys) -> list[Any]:
    import torch

    dtype = getattr(torch, keys.dtype)
    options = {
        "generator": torch.Generator("cuda").manual_seed(keys.seed),
        "device": "cuda",
        "dtype": torch.float32 if dtype.is_floating_point and dtype != torch.float64 else torch.float64,
    }
    normal, uniform = (partial(each, keys.shape, **options) for each in (torch.randn, torch.rand))
    make = {
        "normal": normal,
        "uniform": uniform if dtype.is_floating_point else lambda: uniform() * keys.bound,
        "log-normal": lambda: (1.5 * normal()).exp(),
        "half zeros": lambda: normal().relu(),
        "power-law": lambda: keys.bound ** uniform() - 1,  # Zipf's law: key n comes in proportion to 1 / n.
    }[keys.kind]
    return few_rotated(lambda: make().to(dtype))


def _measure(keys: Keys, work: Work) -> Row:
    inputs = inputs_of(keys)
    work.check(inputs[0], work.ours(inputs[0]))
    if work.waits:
        peers = {name: cold_time(form, inputs, allow_graph=False) for name, form in work.in_pytorch.items()}
    else:
        peers = contenders(work.in_pytorch, inputs)
    path = dpsort.explain(work.ours.func, inputs[0], **work.ours.keywords).path
    return Row(cold_time(work.ours, inputs, allow_graph=not work.waits), peers, note=path)
