"""Random calls across functions, types, shapes, strides, distributions and forced paths, checked bit for bit."""

import itertools
from dataclasses import replace
from functools import partial

import ml_dtypes  # noqa: F401  (it teaches NumPy the name bfloat16)
import numpy as np

import dpsort
from benchmarks.distributions import ADVERSARIES, DISTRIBUTIONS, generate
from dpsort import attention
from dpsort.plans.tuning import forced
from tests.select.checks import expected_indices, index_order
from tests.sort.checks import expected_order
from tests.statistics.checks import UNIQUE_FLAGS, expected_unique, stable_partition
from tests.support.reference import assert_same_bits, stable_lexsort, take
from tests.support.tunings import (
    EAGER_PARTITION,
    NEVER_COUNTING,
    NO_CLUSTERS,
    PREFILTERS,
    SHORT_PARTITION,
    SMALL_GPU,
    SMALL_PARTITION,
    SMALL_SELECT,
    SMALL_SERIAL,
    TWO_CLASS_GPU,
    has_clusters,
)

CALLS_IN_FLIGHT = 8

_SMALL_GPUS = [SMALL_GPU, TWO_CLASS_GPU, replace(SMALL_GPU, least_share=3000, most_reduced_keys=1 << 20, patience=3)]
_PARTITIONS = [
    SMALL_PARTITION,
    *(replace(SHORT_PARTITION, passes=(passes,)) for passes in (1, 2)),
    *(replace(EAGER_PARTITION, passes=(passes,)) for passes in (1, 2, 3)),
    *(
        replace(EAGER_PARTITION, passes=(2,), counted_samples=1024, least_stride_bytes=2, slack_samples=slack)
        for slack in (5, 200)
    ),
]
_SELECTIONS = [
    SMALL_SELECT,
    *(replace(SMALL_SELECT, **sharing) for sharing in (NO_CLUSTERS, PREFILTERS | NEVER_COUNTING)),
]
_SORT_METHODS = (
    "auto",
    "auto",
    "onesweep",
    "reduce_then_scan",
    "partition",
    "partition",
    "on_chip",
    "merge",
    "counting",
)
_SELECT_METHODS = ("auto", "auto", "radix", "gvr", "split_radix", "split_gvr", "on_chip", "lane", "sort", "team")


class Draw:
    """One signature: a function, its options, and views into a stack of inputs that differ in their data."""

    def __init__(self, place, dtype, seed):
        self.random = random = np.random.default_rng(seed)
        self.dtype, self.place = np.dtype(dtype), place.having(dtype)
        self.length = int(np.exp(random.uniform(0, np.log(30_000))))
        self.rows = 1 if self.flip() else int(random.integers(1, max(2, min(70, 10_000 // self.length))))
        self.order = {"descending": self.flip(), "nan": self.pick(["last", "largest"])}
        small_sort = self.pick(_SMALL_GPUS) if place.backend == "cuda" else SMALL_SERIAL
        small_select = self.pick(_SELECTIONS if has_clusters(place) else _SELECTIONS[1:])
        self.tunings = [small_sort, self.pick(_PARTITIONS), small_select] if random.random() < 0.6 else []

    def flip(self):
        return bool(self.random.integers(2))

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def arrays(self, dtype=None):
        """Pairs of a host view and the same view on the device, of shape (rows, length)."""
        dtype = np.dtype(dtype or self.dtype)
        names = [*DISTRIBUTIONS, *(ADVERSARIES if dtype.kind != "c" and dtype.itemsize >= 4 else ())]
        step, margin, transposed = self.pick([1, 1, 1, -1, 2]), int(self.random.integers(4)), self.random.random() < 0.2
        shape = (self.rows, self.length * abs(step) + margin)
        with np.errstate(all="ignore"):
            stack = np.stack([generate(self.pick(names), shape, dtype, self.random) for _ in range(CALLS_IN_FLIGHT)])
        stack = stack.transpose(0, 2, 1).copy() if transposed else stack
        views = (
            [each[call].T if transposed else each[call] for call in range(len(stack))] for each in self._both(stack)
        )
        return [[each[:, margin:][:, ::step] for each in pair] for pair in zip(*views, strict=True)]

    def integers(self, low, high, shape, arrange=np.asarray):
        return self._both(arrange(self.random.integers(low, high, shape)))

    def _both(self, host):
        return host, self.place.put(host)


def _sorts(draw):
    function = draw.pick([dpsort.sort, dpsort.sort, dpsort.argsort, dpsort.sort_with_indices, dpsort.sort_by_key])
    options = draw.order | {"method": draw.pick(_SORT_METHODS)}
    order = dict(draw.order)
    if draw.dtype.kind in "iu" and draw.random.random() < 0.3:
        options["bits"] = order["bits"] = tuple(
            sorted(draw.random.integers(0, 8 * draw.dtype.itemsize + 1, 2).tolist())
        )
    if draw.rows == 1 and draw.flip():
        order["segments"], options["segments"] = draw.integers(-9, draw.length + 9, draw.pick([2, 5, 40]), np.sort)
    elif draw.rows > 1 and draw.random.random() < 0.2:
        order["lengths"], options["lengths"] = draw.integers(-9, draw.length + 9, draw.rows)
    row = (0,) if draw.rows == 1 else ()
    for (x, keys), (y, values) in zip(draw.arrays(), draw.arrays("uint32"), strict=True):
        x, keys, y, values = (each[row] for each in (x, keys, y, values))
        indices = expected_order(x, order)
        expected = {
            dpsort.sort: [take(x, indices)],
            dpsort.argsort: [indices],
            dpsort.sort_with_indices: [take(x, indices), indices],
            dpsort.sort_by_key: [take(x, indices), take(y, indices)],
        }[function]
        yield partial(function, *[keys, values][: 1 + (function is dpsort.sort_by_key)], **options), expected


def _lexsorts(draw):
    flags = [draw.flip(), draw.flip()]
    for (x, first), (y, second) in zip(draw.arrays(), draw.arrays(), strict=True):
        yield partial(dpsort.lexsort, (first, second), descending=flags), [stable_lexsort((x, y), descending=flags)]


def _selections(draw):
    k, sorted = int(np.exp(draw.random.uniform(0, np.log(draw.length + 1)))), draw.pick([True, False, "index"])
    k, mode = min(k, draw.length), "largest" if draw.order["descending"] else "smallest"
    (ends, lengths), (_, hint) = draw.integers(-2, 2 * draw.length, draw.rows), draw.integers(-9, 9999, (draw.rows, 9))
    method = draw.pick(_SELECT_METHODS)
    options = {"method": "auto" if draw.dtype.itemsize == 16 else method}
    by_index = sorted is not True
    kind = draw.pick(["top_k", "kth_value", *["decode", "prefill"] * (draw.dtype.kind != "c")])
    for x, keys in draw.arrays():
        if kind == "top_k":
            indices = expected_indices(x, k, mode, draw.order["nan"], by_index=by_index)
            call = partial(dpsort.top_k, keys, k, mode=mode, nan=draw.order["nan"], sorted=sorted, hint=hint)
            expected = [take(x, indices), indices]
        elif kind == "kth_value":
            indices = expected_indices(x, k, mode)[:, -1:]
            call, expected = partial(dpsort.kth_value, keys, k - 1, mode=mode), [take(x, indices)[:, 0], indices[:, 0]]
        elif kind == "decode":
            call = partial(attention.decode_top_k, keys, lengths, k, previous=hint, sorted=sorted)
            expected = [expected_indices(x, k, ends=ends, by_index=by_index).astype(np.int32)]
        else:
            call = partial(attention.prefill_top_k, keys, draw.place.put(ends // 3), lengths, k, sorted=sorted)
            expected = [expected_indices(x, k, starts=ends // 3, ends=ends, by_index=by_index).astype(np.int32)]
        yield partial(call, **options), expected


def _partitions(draw):
    kth = tuple(draw.random.integers(draw.length, size=draw.pick([1, 3])).tolist())
    for x, keys in draw.arrays():
        yield partial(dpsort.argpartition, keys, kth), [stable_partition(x, kth)]


def _distinct_keys(draw):
    for x, keys in draw.arrays():
        size = int(draw.random.integers(x.size + 9))
        yield partial(dpsort.unique, keys, size=size, **UNIQUE_FLAGS), expected_unique(x, size)


def _in_index_order(arrays):
    """Winners that may come in any order, as a set. Their indices are the last array."""
    order = index_order(arrays[-1])
    return [take(each, order) for each in arrays]


def check_draw(place, dtype, seed):
    """Returns the number of calls made, which is 0 if the forced path refuses them."""
    draw = Draw(place, dtype, seed)
    for_real_keys = [_partitions, _distinct_keys] * (draw.dtype.kind != "c")
    calls = list(draw.pick([_sorts] * 5 + [_selections] * 4 + [_lexsorts] + for_real_keys)(draw))
    first = calls[0][0]
    with forced(*draw.tunings):
        try:
            results = [call() for call, _ in calls]
        except ValueError as error:
            if first.keywords.get("method", "auto") == "auto" or not str(error).startswith("method "):
                raise
            return 0
    try:
        for result, (_, expected) in zip(results, calls, strict=True):
            arrays = [draw.place.get(each) for each in (result if isinstance(result, tuple) else [result])]
            if first.keywords.get("sorted") is False:
                arrays = _in_index_order(arrays)
            for found, wanted in zip(arrays, expected, strict=True):
                assert_same_bits(found, wanted)
    except AssertionError as error:
        error.add_note(f"check_draw(place, {dtype!r}, {seed}): {first.func.__name__} of {draw.rows} x {draw.length}")
        raise
    return len(calls)


def random_calls(place, dtypes, count, seed):
    made = 0
    for number in itertools.count():
        if made >= count:
            return f"{made} calls are exact"
        made += check_draw(place, dtypes[number % len(dtypes)], [*seed, number])
