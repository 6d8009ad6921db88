"""Sampling and the grouping of tokens, beside FlashInfer and SGLang where they are installed, and beside PyTorch."""

import importlib
from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks import filters
from benchmarks.inputs import require, rotated
from benchmarks.peers import flashinfer, sglang
from benchmarks.report import Case, Row
from benchmarks.timing import copy_rate, cuda_time
from dpsort import ArraySpec, moe

_VOCABULARY = 151_936
_SPREADS = {"peaked": 4.0, "flat": 1.0}
"""Standard deviations of the logits. The nucleus at 0.9 has a few hundred tokens, or over half of them."""
_BLOCK = 64
_MOST_EXPERTS_BESIDE_SGLANG = 256


def cuda_cases() -> Iterator[Case]:
    works: list[tuple[str, int, dict[str, Any]]] = [
        *(("sample", rows, {"top_p": 0.9}) for rows in (1, 64, 256)),
        *(("sample", rows, {"top_k": k, "top_p": 0.9}) for k in (50, 1000) for rows in (1, 64, 256)),
        ("mask_logits", 64, {"top_k": 50}),
        ("probs", 64, {"top_p": 0.9}),
    ]
    for kind, spread in _SPREADS.items():
        for function, rows, settings in works:
            spelled = ", ".join(f"{name}={value}" for name, value in settings.items())
            name = f"{function}, {rows} x {_VOCABULARY:,} {kind}, {spelled}"
            call = partial(filters.ours(function, **settings), ArraySpec((rows, _VOCABULARY), "float32"))
            mean_of = "sample with top-k and top-p" if len(settings) > 1 else "top-k or top-p alone"
            yield Case(name, partial(_filter, function, rows, spread, settings), mean_of=mean_of, calls=[call])
    for tokens, experts in ((128, 256), (16_384, 128), (16_384, 256), (128, 16_384), (131_072, 16_384)):
        name = f"group_by_expert, {tokens:,} x 8 of {experts:,}"
        yield Case(name, partial(_grouping, tokens, experts), mean_of="group_by_expert")


def _filter(function: str, rows: int, spread: float, settings: dict[str, Any]) -> Row:
    inputs = [spread * each for each in rotated("normal", (rows, _VOCABULARY), "float32")]
    ours = filters.ours(function, **settings)
    peers = flashinfer.sampling_forms(function, **settings) if flashinfer.is_available() else {}
    peers["PyTorch"] = partial(filters.in_pytorch, function, **settings)
    for form in (ours, *peers.values()) if function == "sample" else (ours,):
        filters.require_result(function, inputs[0], form(inputs[0]), **settings)
    times = {name: cuda_time([partial(peer, x) for x in inputs]) for name, peer in peers.items()}
    moved = inputs[0].nbytes * (1 if function == "sample" else 2)
    return Row(cuda_time([partial(ours, x) for x in inputs]), times, moved / copy_rate()).with_fastest_first()


def _grouping(tokens: int, experts: int) -> Row:
    import torch

    ids = torch.randint(experts, (tokens, 8), dtype=torch.int32, device="cuda")
    ours = partial(moe.group_by_expert, ids, experts, block=_BLOCK)
    order, peers = ours().order, {}
    require(order[order < ids.numel()].equal(ids.flatten().argsort(stable=True).int()), "differs from a stable sort")
    if sglang.is_available() and experts <= _MOST_EXPERTS_BESIDE_SGLANG:
        module = importlib.import_module("sglang.srt.layers.moe.moe_runner.triton_utils.moe_align_block_size")
        peers["SGLang"] = cuda_time([partial(module.moe_align_block_size, ids, _BLOCK, experts)])
    peers["torch.sort alone"] = cuda_time([partial(ids.flatten().sort, stable=True)])
    return Row(cuda_time([ours]), peers, note="warm")
