"""The router's formulas in float64 NumPy, and checks of results against them."""

import ml_dtypes
import numpy as np

SCORES = ("softmax", "sigmoid", "sqrtsoftplus")
FORMATS = (np.float32, np.float16, ml_dtypes.bfloat16)
EPSILON = 1e-20
NEAR_TIE = 2e-6

MODELS = {
    "DeepSeek-V3": (256, 8, {"score": "sigmoid", "bias": True, "groups": 8, "top_groups": 4, "scale": 2.5}),
    "Kimi K2": (384, 8, {"score": "sigmoid", "bias": True, "groups": 1, "top_groups": 1, "scale": 2.827}),
    "Qwen3": (128, 8, {}),
    "GPT-OSS": (128, 4, {}),
    "Mixtral": (8, 2, {}),
}


def normal(shape, dtype=np.float32, seed=0, spread=2.0):
    return (spread * np.random.default_rng(seed).standard_normal(shape)).astype(dtype)


def random_bias(experts, dtype=np.float32):
    return normal(experts, dtype, seed=99, spread=0.1)


def wide(array):
    with np.errstate(invalid="ignore"):
        return np.asarray(array).astype(np.float64)


def scores(logits, score):
    x = wide(logits)
    with np.errstate(all="ignore"):
        if score == "sigmoid":
            return 1 / (1 + np.exp(-x))
        if score == "sqrtsoftplus":
            return np.sqrt(np.where(x > 20, x, np.log1p(np.exp(x))))
        powers = np.exp(x - x.max(-1, keepdims=True))
        return powers / powers.sum(-1, keepdims=True)


def best_first(keys, excluded=False):
    """Stable, with NaN after all numbers, and excluded experts after that."""
    return np.lexsort((-keys, np.broadcast_to(excluded, keys.shape)))


def weights(logits, indices, *, score="softmax", normalize=True, scale=1.0, **_):
    if score == "softmax" and normalize:
        return scale * scores(np.take_along_axis(wide(logits), indices, -1), score)
    chosen = np.take_along_axis(scores(logits, score), indices, -1)
    with np.errstate(invalid="ignore"):
        return scale * (chosen / (chosen.sum(-1, keepdims=True) + EPSILON) if normalize else chosen)


def normalised_scores(logits, score):
    all_scores = scores(logits, score)
    return all_scores / (all_scores.sum(-1, keepdims=True) + EPSILON)


def ranking(
    logits,
    k,
    *,
    score="softmax",
    bias=None,
    groups=None,
    top_groups=None,
    group_score_k=None,
    group_score="scores",
    **_,
):
    """The keys, the k best experts, and which tokens have no near tie between a kept and a dropped group."""
    biased = scores(logits, score) + (0 if bias is None else wide(bias))
    keys = wide(logits) if bias is None else biased
    excluded, is_clear = False, np.ones(keys.shape[:-1], bool)
    if groups is not None and top_groups < groups:
        by_group = (keys if group_score == "logits" else biased).reshape(*keys.shape[:-1], groups, -1)
        totals = -np.sort(-by_group)[..., : group_score_k or max(k // top_groups, 1)].sum(-1)
        order = best_first(totals)
        excluded = np.repeat(np.argsort(order) >= top_groups, keys.shape[-1] // groups, -1)
        last_kept, first_dropped = np.moveaxis(np.take_along_axis(totals, order, -1), -1, 0)[top_groups - 1 :][:2]
        is_clear = (last_kept == first_dropped) | ~np.isclose(last_kept, first_dropped, rtol=NEAR_TIE, atol=0)
    return keys, best_first(keys, excluded)[..., :k], is_clear


def scatter(values, indices, experts):
    dense = np.zeros((*indices.shape[:-1], experts), np.asarray(values).dtype)
    np.put_along_axis(dense, indices, values, -1)
    return dense


def gradient(grad, logits, indices, *, score="softmax", normalize=True, scale=1.0):
    """The chain rule through the scores. test_gradients checks it against finite differences."""
    x, experts = wide(logits), logits.shape[-1]
    if score == "softmax" and normalize:
        x = np.where(scatter(True, indices, experts), x, -np.inf)
    a, to_scores = scores(x, score), scale * wide(grad)
    if normalize and score != "softmax":
        chosen = np.take_along_axis(a, indices, -1)
        total = chosen.sum(-1, keepdims=True) + EPSILON
        to_scores = (to_scores - (to_scores * chosen).sum(-1, keepdims=True) / total) / total
    to_scores = scatter(to_scores, indices, experts)
    if score == "softmax":
        return a * (to_scores - (to_scores * a).sum(-1, keepdims=True))
    if score == "sigmoid":
        return to_scores * a * scores(-x, "sigmoid")
    return to_scores * np.divide(scores(x, "sigmoid"), 2 * a, out=np.zeros_like(a), where=a > 0)


def assert_close(found, expected, floor=1e-12):
    """Within float32 arithmetic and one rounding to the result's format."""
    limits = ml_dtypes.finfo(found.dtype)
    rtol, atol = 2e-5 + float(limits.eps) / 2, floor + float(limits.smallest_subnormal)
    assert found.shape == expected.shape
    np.testing.assert_allclose(wide(found), expected, rtol=rtol, atol=atol)


def assert_choice(indices, logits, k, *, in_order=True, **options):
    """Exact for logits as keys. Biased scores may swap where they are within rounding of each other."""
    keys, expected, is_clear = ranking(logits, k, **options)
    assert indices.shape == expected.shape
    assert ((indices >= 0) & (indices < logits.shape[-1])).all()
    assert (np.diff(np.sort(indices)) > 0).all(), "an expert was chosen twice"
    assert is_clear.mean() > 0.7, "too few tokens are left to check"
    if not in_order:
        indices = np.take_along_axis(indices, best_first(np.take_along_axis(keys, indices, -1)), -1)
    if options.get("bias") is None:
        np.testing.assert_array_equal(indices[is_clear], expected[is_clear])
    else:
        found, best = (np.take_along_axis(keys, each, -1)[is_clear] for each in (indices, expected))
        np.testing.assert_allclose(found, best, rtol=NEAR_TIE, atol=NEAR_TIE / 10)


def marked(mask, k):
    assert mask.dtype == np.bool_
    assert (mask.view(np.uint8) <= 1).all()
    assert (mask.sum(-1) == k).all()
    return np.nonzero(mask)[-1].reshape(*mask.shape[:-1], k)
