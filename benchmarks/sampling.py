"""Sampling and the grouping of tokens, beside FlashInfer and SGLang where they are installed, and beside PyTorch."""

import importlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from benchmarks.inputs import require, rotated
from benchmarks.peers import flashinfer, sglang
from benchmarks.report import Case, Row
from benchmarks.timing import copy_rate, cuda_time
from dpsort import moe, sampling

_VOCABULARY = 151_936
_SPREADS = {"peaked": 4.0, "flat": 1.0}
"""Standard deviations of the logits. The nucleus at 0.9 has a few hundred tokens, or over half of them."""
_EXPERTS, _BLOCK = 256, 64


def cuda_cases() -> Iterator[Case]:
    works = [
        *((sampling.sample, rows, {"top_p": 0.9}) for rows in (1, 64, 256)),
        *((sampling.sample, rows, {"top_k": 50, "top_p": 0.9}) for rows in (1, 64, 256)),
        (sampling.mask_logits, 64, {"top_k": 50}),
        (sampling.probs, 64, {"top_p": 0.9}),
    ]
    for kind, spread in _SPREADS.items():
        for function, rows, settings in works:
            spelled = ", ".join(f"{name}={value}" for name, value in settings.items())
            name = f"{function.__name__}, {rows} x {_VOCABULARY:,} {kind}, {spelled}"
            yield Case(name, partial(_filter, function, rows, spread, settings), mean_of="sampling")
    for tokens in (128, 16_384):
        yield Case(f"group_by_expert, {tokens:,} x 8 of {_EXPERTS}", partial(_grouping, tokens))


def _by_sorting(logits: Any, top_k: int | None = None, top_p: float = 1.0) -> Any:
    """The probabilities."""
    best, order = logits.sort(descending=True, stable=True)
    shares = best[:, :top_k].softmax(-1)
    shares = shares.masked_fill(shares.cumsum(-1) - shares >= top_p, 0)
    return logits.new_zeros(logits.shape).scatter(1, order[:, :top_k], shares / shares.sum(-1, keepdim=True))


def _in_pytorch(function: Any, logits: Any, **settings: Any) -> Any:
    if function is sampling.mask_logits:
        return logits.masked_fill(logits < logits.topk(settings["top_k"]).values[:, -1:], -float("inf"))
    shares = _by_sorting(logits, **settings)
    return shares if function is sampling.probs else (shares / shares.new_empty(shares.shape).exponential_()).argmax(-1)


def _in_flashinfer(function: Any, logits: Any, top_k: int | None = None, top_p: float = 1.0) -> Any:
    from flashinfer import sampling as theirs

    if function is sampling.mask_logits:
        return theirs.top_k_mask_logits(logits, top_k)
    if function is sampling.probs:
        return theirs.top_p_renorm_probs(theirs.softmax(logits), top_p)
    if top_k:
        return theirs.top_k_top_p_sampling_from_logits(logits, top_k, top_p, seed=1, offset=0)
    return theirs.top_p_sampling_from_probs(theirs.softmax(logits), top_p, seed=1, offset=0)


def _filter(function: Callable[..., Any], rows: int, spread: float, settings: dict[str, Any]) -> Row:
    inputs = [spread * each for each in rotated("normal", (rows, _VOCABULARY), "float32")]
    shares = _by_sorting(inputs[0].double(), **settings)
    require((sampling.probs(inputs[0], **settings) - shares).abs().sum(-1).max() < 1e-3, "differs from PyTorch")
    require(shares.gather(1, sampling.sample(inputs[0], seed=1, **settings)[:, None].long()).all(), "a dropped token")
    peers = {"FlashInfer": _in_flashinfer} if flashinfer.is_available() else {}
    peers["PyTorch"] = _in_pytorch
    times = {name: cuda_time([partial(peer, function, x, **settings) for x in inputs]) for name, peer in peers.items()}
    own = {"seed": 1, **settings} if function is sampling.sample else settings
    moved = inputs[0].nbytes * (1 if function is sampling.sample else 2)
    return Row(cuda_time([partial(function, x, **own) for x in inputs]), times, moved / copy_rate())


def _grouping(tokens: int) -> Row:
    (logits,) = rotated("normal", (tokens, _EXPERTS), "float32", most=1)
    ids = moe.route(logits, 8).indices
    ours = partial(moe.group_by_expert, ids, _EXPERTS, block=_BLOCK)
    order, peers = ours().order, {}
    require(order[order < ids.numel()].equal(ids.flatten().argsort(stable=True).int()), "differs from a stable sort")
    if sglang.is_available():
        module = importlib.import_module("sglang.srt.layers.moe.moe_runner.triton_utils.moe_align_block_size")
        peers["SGLang"] = cuda_time([partial(module.moe_align_block_size, ids, _BLOCK, _EXPERTS)])
    peers["torch.argsort alone"] = cuda_time([partial(ids.flatten().argsort, stable=True)])
    return Row(cuda_time([ours]), peers, note="warm")
