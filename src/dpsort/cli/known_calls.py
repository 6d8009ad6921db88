"""Calls whose results NumPy can check. On any device they take every path that `method="auto"` does."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import dpsort

LONG = 1 << 23


class KnownCall(NamedTuple):
    name: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    expect: Callable[[], np.ndarray]
    """The result, or the last of several."""
    options: dict[str, Any] = {}  # noqa: RUF012  (a tuple's field, which nobody changes)


def known_calls() -> list[KnownCall]:
    random = np.random.default_rng(0)
    words, floats = random.integers(0, 2**32, LONG, np.uint32), random.standard_normal(LONG, np.float32)

    def first(keys: np.ndarray, *shape: int) -> np.ndarray:
        return keys[: np.prod(shape)].reshape(shape)

    def title(work: str, x: np.ndarray) -> str:
        return f"{work} of {' x '.join(f'{size:,}' for size in x.shape)} {x.dtype}"

    def sort(x: np.ndarray, work: str = "sort", **options: Any) -> KnownCall:
        return KnownCall(title(work, x), dpsort.sort, (x,), lambda: np.sort(x), options)

    def argsort(x: np.ndarray) -> KnownCall:
        return KnownCall(title("argsort", x), dpsort.argsort, (x,), lambda: np.argsort(x, stable=True))

    def top(k: int, x: np.ndarray, function: Callable[..., Any] = dpsort.top_k, work: str = "top") -> KnownCall:
        return KnownCall(title(f"{work} {k:,}", x), function, (x, k), lambda: _largest(x, k))

    def search(v: np.ndarray) -> KnownCall:
        a = np.sort(first(floats, 100_000))
        return KnownCall(title("search", v), dpsort.searchsorted, (a, v), lambda: np.searchsorted(a, v))

    table = first(words, 10_000, 3) % 20
    ids, values = first(words, LONG // 8), first(floats, LONG // 8)
    stack, odd, logits = first(floats, 9, 100_000), first(floats, 2, 500_001), 3 * first(floats, 8, 50_000)
    cuts = np.array([0, 9, 500, 3000, len(values)], np.int32)
    return [
        sort(words),
        sort(first(words, 300_000), "onesweep", method="onesweep"),  # An H100 takes it only for much longer rows.
        sort(words.view(np.uint8)[:LONG]),
        argsort(first(floats, LONG // 2)),
        argsort(values.astype(np.float16)),
        argsort(first(words.view(np.uint8), 30_000)),
        argsort(first(floats, 200_000)),
        argsort(first(floats, 50_000)),
        argsort(first(floats, 64, 1281)),
        argsort(first(floats, 4096, 30)),
        KnownCall(
            title("sort_by_key", ids), dpsort.sort_by_key, (ids, values), lambda: values[ids.argsort(stable=True)]
        ),
        KnownCall(
            title("segmented sort", values),
            dpsort.sort,
            (values,),
            lambda: np.concatenate([np.sort(each, stable=True) for each in np.split(values, cuts)]),
            {"segments": cuts},
        ),
        top(2, first(floats, 100_000, 8)),
        top(8, first(floats, 4096, 256)),
        top(2000, first(floats, 64, 3000)),
        top(50, first(floats, 64, 2000)),
        top(50, first(floats, 64, 12_000)),
        top(1, first(floats, 64, 12_000)),
        top(1, first(floats, 2, 200_000)),
        top(50, first(floats, 2, 100_000)),
        top(1024, first(floats, 256, LONG // 256)),
        top(20_000, values),
        top(100, floats),
        top(2, first(floats, 4096, 8), dpsort.moe.route, "routing to"),
        top(1, first(floats, 4096, 64), dpsort.moe.route, "routing to"),
        top(8, first(floats, 4096, 128), dpsort.moe.route, "routing to"),
        KnownCall(title("median", stack), dpsort.median, (stack,), lambda: np.median(stack, 0), {"axis": 0}),
        KnownCall(title("median", odd), dpsort.median, (odd,), lambda: np.median(odd, 1), {"axis": 1}),
        search(first(floats, 1000)),
        search(values),
        KnownCall(title("unique rows", table), dpsort.unique, (table,), lambda: np.unique(table, axis=0), {"axis": 0}),
        KnownCall(
            title("top-p mask", logits),
            dpsort.sampling.mask_logits,
            (logits,),
            lambda: _nucleus(logits),
            {"top_p": 0.9},
        ),
    ]


def _largest(x: np.ndarray, k: int) -> np.ndarray:
    """The losers are made equal first, which a stable sort passes over quickly."""
    least = np.partition(x, -k)[..., -k, None]
    return np.argsort(np.where(x >= least, -x, np.inf), stable=True)[..., :k]


def _nucleus(logits: np.ndarray) -> np.ndarray:
    ordered = -np.sort(-logits)
    sums = np.exp(ordered.astype(np.float64)).cumsum(1)
    last = np.take_along_axis(ordered, (sums < 0.9 * sums[:, -1:]).sum(1, keepdims=True), 1)
    return np.where(logits >= last, logits, -np.inf)
