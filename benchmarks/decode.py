"""Top-k at a decode step's shapes, cold, against the fastest of SGLang, DeepSelect, CUB and FlashInfer."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import dpsort
from benchmarks.inputs import require_winners, rotated
from benchmarks.peers import cub, flashinfer, sglang
from benchmarks.report import Case, Row
from benchmarks.timing import copy_rate, cuda_time

SHAPES = [
    (1, 8192, 2048),
    (1, 70_688, 2048),
    (1, 131_072, 50),
    (4, 262_144, 1024),
    (16, 70_688, 2048),
    (64, 16_384, 512),
    (64, 70_688, 2048),
    (64, 131_072, 50),
    (128, 70_688, 2048),
    (256, 32_768, 512),
    (512, 70_688, 2048),
    (1024, 131_072, 1024),
]
_CROWDS: dict[str, Callable[[Any], Any]] = {
    "a large offset": lambda x: x + 1000,
    "heavy ties": lambda x: (2 * x).round(),
    "99% -inf": lambda x: x.masked_fill(x.roll(1, 1).abs() < 2.576, -float("inf")),
}
_PAGE_SIZE = 64

_select = partial(dpsort.top_k, sorted=False, index_dtype="int32")


def cuda_cases() -> Iterator[Case]:
    def cases(label: str, measure: Callable[..., Row], *options: Any) -> Iterator[Case]:
        for shape in SHAPES:
            name = "{:,} x {:,}, k = {:,}".format(*shape)
            calls = _calls(*shape, "bfloat16" if "bfloat16" in options else "float32")
            yield Case(f"{name}, {label}", partial(measure, *shape, *options), mean_of=label, calls=calls)

    for dtype in ("float32", "bfloat16"):
        yield from cases(dtype, _against_peers, dtype)
    for name, crowd in _CROWDS.items():
        yield from cases(name, _crowded, crowd)
    yield from cases("a page table", _paged)


def _calls(rows: int, n: int, k: int, dtype: str) -> list[partial[Any]]:
    x, lengths = dpsort.ArraySpec((rows, n), dtype), dpsort.ArraySpec((rows,), "int32")
    return [partial(_select, x, k), partial(dpsort.attention.decode_top_k, x, lengths, k)]


def _cold_time(inputs: Sequence[Any], k: int, runs: Sequence[Callable[[], Any]]) -> float:
    require_winners(inputs[0], k, runs[0]())
    return cuda_time(runs, repeats=5, cold=True)


def _our_time(inputs: Sequence[Any], k: int) -> float:
    return _cold_time(inputs, k, [lambda x=x: _select(x, k).indices for x in inputs])


def _our_time_for_indices(inputs: Sequence[Any], k: int, **paging: Any) -> float:
    import torch

    lengths = torch.full(inputs[0].shape[:1], inputs[0].shape[1], dtype=torch.int32, device="cuda")
    return _cold_time(inputs, k, [partial(dpsort.attention.decode_top_k, x, lengths, k, **paging) for x in inputs])


def _against_peers(rows: int, n: int, k: int, dtype: str) -> Row:
    """We write values too only if the fastest peer does."""
    inputs = rotated("normal", (rows, n), dtype)
    without_values = sglang.top_k_forms(inputs, k) if sglang.is_available() else {}
    forms = without_values | (cub.batched_top_k_forms(inputs, k) if cub.is_available("cub_batched_top_k") else {})
    forms |= sglang.top_k_forms_with_values(inputs, k) if sglang.is_available() else {}
    peers = {name: _cold_time(inputs, k, runs) for name, runs in forms.items()}
    if flashinfer.is_available():
        peers["FlashInfer"] = flashinfer.fastest_time(inputs, k, cold=True)
    note = dpsort.explain(dpsort.top_k, inputs[0], k, sorted=False).path
    fastest = min(peers, key=peers.__getitem__, default="")
    ours = (_our_time_for_indices if fastest in without_values else _our_time)(inputs, k)
    return Row(ours, peers, inputs[0].nbytes / copy_rate(), note).with_fastest_first()


def _crowded(rows: int, n: int, k: int, crowd: Callable[[Any], Any]) -> Row:
    normal = rotated("normal", (rows, n), "float32")
    inputs = [crowd(x) for x in normal]
    return Row(_our_time(inputs, k), {"ours on normal scores": _our_time(normal, k)})


def _paged(rows: int, n: int, k: int) -> Row:
    import torch

    inputs = rotated("normal", (rows, n), "float32")
    pages = torch.arange(-(-n // _PAGE_SIZE), dtype=torch.int32, device="cuda").repeat(rows, 1)
    paged = _our_time_for_indices(inputs, k, page_table=pages, page_size=_PAGE_SIZE)
    return Row(paged, {"ours with no table": _our_time_for_indices(inputs, k)})
