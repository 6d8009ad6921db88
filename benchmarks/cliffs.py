"""Selections of awkward shapes and options, each against a call that does about as much work, or more."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import dpsort
from benchmarks import filters
from benchmarks.inputs import normal_scores, require, require_quantiles, require_top_k
from benchmarks.report import Case, Row
from benchmarks.timing import cold_time
from dpsort import ArraySpec

_SORTED_SHAPES = [(1, 131_072), (64, 131_072), (1024, 32_768), (4096, 4096), (16_384, 1000), (1, 1 << 24)]
_MEDIAN_LENGTHS = [7, 49, 200, 1000, 3001, 8193, 32_769, 131_073, 1_000_003, 1 << 26]
_MEDIAN_KEYS = 1 << 26
_MANY_QUANTILES = [
    (65_536, 100, 9),
    (4096, 4096, 12),
    (128, 131_072, 12),
    (128, 131_072, 99),
    (1, 1 << 24, 12),
    (1, 1 << 24, 99),
]
_TOP_ONE = [
    ((32, 21, 512, 512), 1),
    ((256, 1000, 7, 7), 1),
    ((5, 4_000_000), 0),
    ((4096, 4096), 0),
    ((1_000_000, 30), 0),
    ((4_000_000, 10), 1),
    ((8192, 1000), 1),
    ((64, 151_936), 1),
    ((1 << 26,), 0),
]
_SHORT_VOCABULARIES = [(1 << 20, 4), (1 << 18, 18), (65_536, 128), (16_384, 1000)]

_SEGMENTED_KEYS = 1 << 24
_SEGMENT_WEIGHTS: dict[str, Callable[[Any], Any]] = {
    "even": lambda u: u.new_ones(u.shape),
    "uneven": lambda u: u,
    "power-law": lambda u: 1 / (1 - u),
    "tiny and one huge": lambda u: (u == u.max()) * float(_SEGMENTED_KEYS) + 1,
}
"""Each makes the segments' relative lengths of uniform numbers from 0 to 1."""
_SEGMENTS = [
    ("even", 1 << 21, 3),
    ("even", 1 << 16, 10),
    ("even", 4096, 50),
    ("even", 128, 50),
    ("uneven", 1 << 21, 3),
    ("uneven", 4096, 50),
    ("power-law", 1 << 20, 3),
    ("power-law", 4096, 50),
    ("tiny and one huge", 256, 50),
    ("tiny and one huge", 1 << 20, 3),
]
"""The kind of lengths, the number of segments, and k."""


def cuda_cases() -> Iterator[Case]:
    for shape, k in itertools.product(_SORTED_SHAPES, (8, 50, 256)):
        ours, peer = (partial(dpsort.top_k, k=k, sorted=each) for each in (True, False))
        yield _case(f"sorted top {k}", shape, ours, partial(_require_top_k, k, -1), "unsorted", peer)
    for (kind, count, k), sorted in itertools.product(_SEGMENTS, (True, False)):
        yield from _segmented_cases(kind, count, k, sorted)
    for n in _MEDIAN_LENGTHS:
        ours, peer = partial(dpsort.median, axis=-1), partial(dpsort.kth_value, k=n // 2)
        yield _case("median", (_MEDIAN_KEYS // n, n), ours, _require_median, "our kth_value", peer)
    for rows, n, count in _MANY_QUANTILES:
        q = [(each + 1) / (count + 1) for each in range(count)]
        ours, check = partial(dpsort.quantile, q=q, axis=-1), partial(_require_quantiles, q)
        yield _case(f"{count} quantiles", (rows, n), ours, check, "our sort", partial(dpsort.sort))
    for any_shape, axis in _TOP_ONE:
        ours, check = partial(dpsort.top_k, k=1, axis=axis), partial(_require_top_k, 1, axis)
        yield _case(f"top 1 along axis {axis}", any_shape, ours, check, "torch.max", lambda x, axis=axis: x.max(axis))
    for shape in _SHORT_VOCABULARIES:
        ours, check = filters.ours("sample"), partial(filters.require_result, "sample")
        yield _case("sample", shape, ours, check, "softmax and multinomial", lambda x: x.softmax(-1).multinomial(1))


def _case(
    work: str,
    shape: tuple[int, ...],
    ours: partial[Any],
    check: Callable[[Any, Any], None],
    peer_name: str,
    peer: Callable[..., Any],
) -> Case:
    """`check` takes the scores and our result. A peer that is a call of dpsort comes as a `partial`."""

    def measure() -> Row:
        inputs = normal_scores(shape)
        check(inputs[0], ours(inputs[0]))
        path = dpsort.explain(ours.func, inputs[0], **ours.keywords).path
        return Row(cold_time(ours, inputs), {peer_name: cold_time(peer, inputs)}, note=path)

    calls = [partial(each, ArraySpec(shape, "float32")) for each in (ours, peer) if isinstance(each, partial)]
    name = f"{work}, {' x '.join(f'{size:,}' for size in shape)}"
    return Case(name, measure, mean_of=f"against {peer_name}", calls=calls)


def _require_top_k(k: int, axis: int, x: Any, found: Any) -> None:
    require_top_k(x, k, found, axis)


def _require_quantiles(q: Sequence[float], x: Any, found: Any) -> None:
    require_quantiles(x, q, found)


def _require_median(x: Any, found: Any) -> None:
    require_quantiles(x, [0.5], found[None])


def _segmented_cases(kind: str, count: int, k: int, sorted: bool) -> Iterator[Case]:
    keys, offsets = ArraySpec((_SEGMENTED_KEYS,), "float32"), ArraySpec((count + 1,), "int64")
    select = partial(dpsort.top_k, k=k, sorted=sorted)
    peers = {"our segmented sort": partial(dpsort.sort_with_indices, keys, descending=True, segments=offsets)}
    if kind == "even":
        peers["dense rows"] = partial(select, ArraySpec((count, _SEGMENTED_KEYS // count), "float32"))
    for peer_name, peer in peers.items():
        yield Case(
            f"{'sorted' if sorted else 'unsorted'} top {k} of {count:,} segments, {kind}, beside {peer_name}",
            partial(_measure_segments, kind, count, select, peer_name),
            mean_of=f"against {peer_name}",
            calls=[partial(select, keys, segments=offsets), peer],
        )


def _measure_segments(kind: str, count: int, select: partial[Any], peer_name: str) -> Row:
    inputs, offsets = normal_scores((_SEGMENTED_KEYS,)), _offsets(kind, count)
    ours = partial(select, segments=offsets)
    _require_top_k_of_segments(inputs[0], offsets, ours(inputs[0]), **select.keywords)
    if peer_name == "dense rows":
        peer_time = cold_time(select, [x.view(count, -1) for x in inputs])
    else:
        peer_time = cold_time(partial(dpsort.sort_with_indices, descending=True, segments=offsets), inputs)
    return Row(cold_time(ours, inputs), {peer_name: peer_time})


def _offsets(kind: str, count: int) -> Any:
    import torch

    uniform = torch.rand(count, dtype=torch.float64, generator=torch.Generator("cuda").manual_seed(0), device="cuda")
    ends = _SEGMENT_WEIGHTS[kind](uniform).double().cumsum(0)
    return torch.nn.functional.pad((ends / ends[-1] * _SEGMENTED_KEYS).round().long(), (1, 0))


def _require_top_k_of_segments(x: Any, offsets: Any, found: Any, k: int, sorted: bool) -> None:
    import torch

    by_score = x.argsort(descending=True, stable=True)
    order = by_score[torch.searchsorted(offsets, by_score, right=True).argsort(stable=True)]
    places = offsets[:-1, None] + torch.arange(k, device=x.device)
    expected = order[places.clamp(max=len(x) - 1)].masked_fill(places >= offsets[1:, None], -1)
    values, indices = found
    require(indices.equal(expected) if sorted else indices.sort()[0].equal(expected.sort()[0]), "indices")
    require(values.equal(x[indices].masked_fill(indices < 0, -float("inf"))), "values")
