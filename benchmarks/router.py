"""The router, against SGLang and the same routing in PyTorch on CUDA, and in NumPy on SYCL."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

import dpsort
from benchmarks.distributions import generate
from benchmarks.inputs import require, rotated
from benchmarks.peers import sglang
from benchmarks.report import Case, Row
from benchmarks.timing import copy_rate, cuda_time, host_cost, wall_time
from dpsort import moe

_TOKENS = 16_384
_DEEPSEEK = {"score": "sigmoid", "groups": 8, "top_groups": 4, "scale": 2.5}
_MODELS = {
    "DeepSeek-V3": (256, _DEEPSEEK),
    "Kimi": (384, {"score": "sigmoid", "scale": 2.827}),
    "a softmax": (128, {"score": "softmax", "scale": 1.0}),
}
_DENSE_SHAPE, _DENSE_K = (8192, 2304), 36


def cuda_cases() -> Iterator[Case]:
    for (model, (experts, options)), tokens in product(_MODELS.items(), (1, 128, _TOKENS) * sglang.is_available()):
        name, measure = (
            f"route, {model}, {tokens:,} x {experts}, cold",
            partial(_beside_sglang, tokens, experts, options),
        )
        yield Case(name, measure, mean_of="against SGLang")
    for tokens in (_TOKENS, 128, 16, 1):
        yield Case(f"route, DeepSeek-V3, {tokens:,} x 256", partial(_deepseek, tokens))
    for experts, k in ((8, 2), (128, 4), (128, 8), (384, 8), (1024, 16), (1024, 32), (1024, 64), (1024, 128)):
        yield Case(f"route, {_TOKENS:,} x {experts:,}, k = {k}", partial(_softmax_route, _TOKENS, experts, k))
    yield Case("route, 2,048 x 16,384, k = 64", partial(_softmax_route, 2048, 16_384, 64))
    for normalize in (True, False):
        work = f"8,192 x 2,304, k = {_DENSE_K}, normalize={normalize}"
        yield Case(f"route_dense, {work}", partial(_dense, normalize))
        yield Case(f"route_dense_backward, {work}", partial(_dense_backward, normalize))
    yield Case(f"aux_scores, {_TOKENS:,} x 256", _aux_scores)
    yield Case(f"aux_loss, {_TOKENS:,} x 256", _aux_loss)
    yield Case("host cost, route of 16 tokens", _host_cost)


def sycl_cases() -> Iterator[Case]:
    for experts, k in ((256, 8), (8, 2)):
        yield Case(f"route, {_TOKENS:,} x {experts}, k = {k}", partial(_against_numpy, experts, k))


def _torch_deepseek(logits: Any, bias: Any) -> tuple[Any, Any]:
    scores = logits.sigmoid()
    keys = (scores + bias).unflatten(1, (8, -1))
    kept = keys.topk(2, sorted=False).values.sum(-1).topk(4, sorted=False).indices
    dropped = keys.new_ones(keys.shape[:2], dtype=bool).scatter(1, kept, False)
    indices = keys.masked_fill(dropped[..., None], -float("inf")).flatten(1).topk(8).indices
    chosen = scores.gather(1, indices)
    return 2.5 * chosen / (chosen.sum(-1, keepdim=True) + 1e-20), indices


def _torch_softmax_route(logits: Any, k: int) -> tuple[Any, Any]:
    chosen, indices = logits.topk(k)
    return chosen.softmax(-1), indices


def _torch_dense(logits: Any, normalize: bool) -> tuple[Any, Any]:
    import torch

    chosen, indices = (logits if normalize else logits.softmax(-1)).topk(_DENSE_K, sorted=False)
    probs = torch.zeros_like(logits).scatter(1, indices, chosen.softmax(-1) if normalize else chosen)
    return probs, torch.zeros_like(logits, dtype=bool).scatter(1, indices, True)


def _require_close(ours: Any, theirs: Any, what: str) -> None:
    """A few tokens may differ, since PyTorch leaves ties to chance."""
    agree = ours.double().isclose(theirs.double(), rtol=1e-4, atol=1e-6).all(-1)
    require(agree.double().mean() > 0.995, what)


def _row(runs: list[Any], peers: dict[str, float], moved_bytes: int, note: str = "") -> Row:
    time, floor = cuda_time(runs), moved_bytes / copy_rate()
    return Row(time, peers, floor, f"{floor / time:.0%} of the copy rate{note}")


def _deepseek(tokens: int) -> Row:
    inputs = rotated("normal", (tokens, 256), "float32")
    bias = 0.1 * inputs[-1][0]
    runs = [partial(moe.route, logits, 8, bias=bias, **_DEEPSEEK) for logits in inputs]
    for ours, theirs in zip(runs[0](), _torch_deepseek(inputs[0], bias), strict=True):
        _require_close(ours, theirs, "differs from PyTorch")
    peers = {"PyTorch": cuda_time([partial(_torch_deepseek, x, bias) for x in inputs[:16]])}
    launches = dpsort.explain(moe.route, inputs[0], 8, bias=bias, **_DEEPSEEK).launches
    return Row(cuda_time(runs), peers, tokens * (256 * 4 + 8 * 8) / copy_rate(), f"{len(launches)} launch")


def _beside_sglang(tokens: int, experts: int, options: dict[str, Any]) -> Row:
    inputs = rotated("normal", (tokens, experts), "float32")
    options = options | ({"bias": 0.1 * inputs[-1][0]} if options["score"] == "sigmoid" else {})
    runs, peer = ([partial(each, logits, 8, **options) for logits in inputs] for each in (moe.route, sglang.route))
    for ours, theirs in zip(runs[0](), peer[0](), strict=True):
        _require_close(ours, theirs, "differs from SGLang")
    return Row(cuda_time(runs, cold=True), {"SGLang": cuda_time(peer, cold=True)})


def _softmax_route(tokens: int, experts: int, k: int) -> Row:
    inputs = rotated("normal", (tokens, experts), "float32")
    runs, peer = ([partial(each, logits, k) for logits in inputs] for each in (moe.route, _torch_softmax_route))
    for ours, theirs in zip(runs[0](), peer[0](), strict=True):
        _require_close(ours, theirs, "differs from PyTorch")
    path = dpsort.explain(moe.route, inputs[0], k).path
    return _row(runs, {"PyTorch": cuda_time(peer[:16])}, tokens * (4 * experts + 8 * k), f"; {path}")


def _dense(normalize: bool) -> Row:
    inputs = rotated("normal", _DENSE_SHAPE, "float32")
    outputs = [moe.route_dense(logits, _DENSE_K, normalize=normalize) for logits in inputs]
    for ours, theirs in zip(outputs[0], _torch_dense(inputs[0], normalize), strict=True):
        _require_close(ours, theirs, "differs from PyTorch")
    pairs = zip(inputs, outputs, strict=True)
    runs = [partial(moe.route_dense, logits, _DENSE_K, normalize=normalize, out=out) for logits, out in pairs]
    peer = cuda_time([partial(_torch_dense, logits, normalize) for logits in inputs])
    return _row(runs, {"PyTorch": peer}, 9 * inputs[0].numel())


def _dense_backward(normalize: bool) -> Row:
    """Counts only bytes that must move: the mask, the result, and the logits and gradients that take part."""
    import torch

    inputs, grads = (rotated("normal", _DENSE_SHAPE, "float32", seed) for seed in (0, 1000))
    runs = [
        partial(
            moe.route_dense_backward, grad, x, moe.route_dense(x, _DENSE_K).mask, normalize=normalize, out=x.clone()
        )
        for grad, x in zip(grads, inputs, strict=True)
    ]
    leaf = inputs[0].clone().requires_grad_()
    peer = partial(torch.autograd.grad, _torch_dense(leaf, normalize)[0], leaf, grads[0], retain_graph=True)
    _require_close(runs[0](), peer()[0], "differs from autograd")
    chosen, everyone = _DENSE_SHAPE[0] * _DENSE_K, inputs[0].numel()
    moved = 5 * everyone + 4 * chosen + 4 * (chosen if normalize else everyone)
    row = _row(runs, {"autograd": cuda_time([peer], allow_graph=False)}, moved)
    return row._replace(note=f"{row.note}; {13 * everyone / copy_rate() / row.ours:.0%} counting the arrays whole")


def _aux_scores() -> Row:
    import torch

    def in_torch(logits: Any) -> tuple[Any, Any]:
        return logits.softmax(-1), torch.zeros_like(logits, dtype=bool).scatter(1, logits.topk(8).indices, True)

    inputs = rotated("normal", (_TOKENS, 256), "float32")
    runs = [partial(moe.aux_scores, logits, 8, out=moe.aux_scores(logits, 8)) for logits in inputs]
    for ours, theirs in zip(runs[0](), in_torch(inputs[0]), strict=True):
        _require_close(ours, theirs, "differs from PyTorch")
    return _row(runs, {"PyTorch": cuda_time([partial(in_torch, x) for x in inputs])}, 9 * inputs[0].numel())


def _aux_loss() -> Row:
    inputs = [logits.softmax(-1) for logits in rotated("normal", (_TOKENS, 256), "float32")]
    counts = moe.aux_scores(inputs[0], 8).mask.sum(0)

    def in_torch(scores: Any) -> Any:
        return (scores.sum(0) * counts).sum() * (256 / (8 * _TOKENS**2))

    runs = [partial(moe.aux_loss, scores, counts, 8) for scores in inputs]
    _require_close(runs[0](), in_torch(inputs[0]), "differs from PyTorch")
    return _row(runs, {"PyTorch": cuda_time([partial(in_torch, x) for x in inputs])}, inputs[0].nbytes)


def _host_cost() -> Row:
    import torch

    logits = torch.randn(16, 256, device="cuda")
    ours, theirs = partial(moe.route, logits, 8), partial(_torch_softmax_route, logits, 8)
    _require_close(ours()[1], theirs()[1], "differs from PyTorch")
    return Row(host_cost(ours), {"PyTorch": host_cost(theirs)}, note="both allocate their results")


def _against_numpy(experts: int, k: int) -> Row:
    import dpnp

    host = generate("normal", (_TOKENS, experts), "float32")
    logits = dpnp.asarray(host)

    def in_numpy() -> Any:
        chosen = np.take_along_axis(host, np.argpartition(-host, k - 1)[:, :k], -1)
        powers = np.exp(-np.sort(-chosen) - chosen.max(-1, keepdims=True))
        return powers / powers.sum(-1, keepdims=True)

    require(np.allclose(moe.route(logits, k).weights.asnumpy(), in_numpy()), "differs from NumPy")
    return Row(wall_time(lambda: moe.route(logits, k).weights.sycl_queue.wait()), {"NumPy": wall_time(in_numpy)})
