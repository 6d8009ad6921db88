"""`sample`, `mask_logits` and `probs`, by name: our call, PyTorch's way, and the check of a result."""

from functools import partial
from typing import Any

from benchmarks.inputs import require
from dpsort import sampling

_NUCLEUS_MARGIN = 1e-3
"""Rounding may move the end of the nucleus by this share of the probability."""
_NEGLIGIBLE_SHARE = 1e-12


def ours(function: str, **settings: Any) -> partial[Any]:
    seeds = {"seed": 1} if function == "sample" else {}
    return partial(getattr(sampling, function), **seeds, **settings)


def in_pytorch(function: str, logits: Any, **settings: Any) -> Any:
    if function == "mask_logits":
        return logits.masked_fill(logits < logits.topk(settings["top_k"]).values[:, -1:], -float("inf"))
    shares = _by_sorting(logits, **settings)
    return shares if function == "probs" else (shares / shares.new_empty(shares.shape).exponential_()).argmax(-1)


def require_result(function: str, logits: Any, found: Any, top_k: int | None = None, top_p: float = 1.0) -> None:
    exact = logits.double().masked_fill(logits.isnan(), -float("inf")) + 0  # -0 + 0 is 0.
    may_keep = _by_sorting(exact, top_k, top_p + _NUCLEUS_MARGIN) > 0
    if function == "sample":
        require(bool((found >= 0).all() and may_keep.gather(1, found[:, None].long()).all()), "a dropped token")
        return
    is_kept = found > 0 if function == "probs" else found.isfinite()
    must_keep = _by_sorting(exact, top_k, top_p - _NUCLEUS_MARGIN) > _NEGLIGIBLE_SHARE
    require(bool((may_keep >= is_kept).all() and (is_kept >= must_keep).all()), "other tokens are kept")
    masked = exact.masked_fill(~is_kept, -float("inf"))
    if function == "probs":
        require(bool((found - masked.softmax(-1)).abs().sum(-1).max() < 1e-3), "differs from a softmax")
    else:
        require(found.double().equal(masked), "a kept logit differs")


def _by_sorting(logits: Any, top_k: int | None = None, top_p: float = 1.0) -> Any:
    """The probabilities."""
    best, order = logits.sort(descending=True, stable=True)
    shares = best[:, :top_k].softmax(-1)
    shares = shares.masked_fill(shares.cumsum(-1) - shares >= top_p, 0)
    return logits.new_zeros(logits.shape).scatter(1, order[:, :top_k], shares / shares.sum(-1, keepdim=True))
