"""The filters in float64, one row at a time, and checks that allow for float32's rounding at a boundary alone."""

import numpy as np

from dpsort import sampling
from tests.support.calling import call_guarded
from tests.support.reference import assert_same_bits

ROUNDING = 4e-6


def best_first(row, temperature=1.0, top_k=None, **_):
    """The tokens that top_k leaves, and their weights."""
    values = row.astype(np.float64)
    order = np.argsort(-values, stable=True)
    order = order[values[order] > -np.inf][: 1 if temperature == 0 else top_k if top_k and top_k > 0 else None]
    with np.errstate(invalid="ignore"):
        gaps = np.where(values[order] == values[order[:1]], 0, values[order[:1]] - values[order])
    return order, np.exp(-gaps / (temperature or 1))


def kept_count(weights, slack=0.0, top_p=None, min_p=None, **_):
    count = len(weights)
    if count and top_p is not None and top_p < 1:
        count = min(count, 1 + np.searchsorted(np.cumsum(weights), top_p * weights.sum() * (1 + slack)))
    if count and min_p:
        count = min(count, max(np.count_nonzero(weights >= min_p * (1 - slack)), 1))
    return count


def probabilities(row, **settings):
    order, weights = best_first(row, **settings)
    count, result = kept_count(weights, **settings), np.zeros(len(row))
    result[order[:count]] = weights[:count] / weights[:count].sum()
    return result


def check_filters(place, logits, **settings):
    """Checks all three functions. Returns how many tokens each row keeps."""
    (masked,) = call_guarded(place, sampling.mask_logits, (logits,), [logits], **settings)
    (probs,) = call_guarded(place, sampling.probs, (logits,), [np.empty(logits.shape, np.float32)], **settings)
    (tokens,) = call_guarded(place, sampling.sample, (logits,), [np.empty(len(logits), np.int32)], seed=1, **settings)
    counts = []
    for number, row in enumerate(logits):
        own = {name: each[number].item() if isinstance(each, np.ndarray) else each for name, each in settings.items()}
        order, weights = best_first(row, **own)
        count = np.count_nonzero(masked[number] != -np.inf)
        assert kept_count(weights, -ROUNDING, **own) <= count <= kept_count(weights, ROUNDING, **own), (number, own)
        expected, shares = np.full_like(row, -np.inf), np.zeros(len(row))
        expected[order[:count]], shares[order[:count]] = row[order[:count]], weights[:count] / weights[:count].sum()
        assert_same_bits(masked[number], expected)
        np.testing.assert_allclose(probs[number], shares, rtol=3e-5, atol=1e-37)
        assert shares[tokens[number]] > 0 if count else tokens[number] == -1, (number, own)
        counts.append(count)
    return counts


def philox(key, low, high):
    """The two 64-bit words that Philox4x32-10 makes of a 64-bit key and a 128-bit counter."""
    words, keys = [*divmod(low, 2**32)[::-1], *divmod(high, 2**32)[::-1]], divmod(key, 2**32)[::-1]
    for _ in range(10):
        (high0, low0), (high1, low1) = divmod(0xD2511F53 * words[0], 2**32), divmod(0xCD9E8D57 * words[2], 2**32)
        words = [high1 ^ words[1] ^ keys[0], low1, high0 ^ words[3] ^ keys[1], low0]
        keys = (keys[0] + 0x9E3779B9) % 2**32, (keys[1] + 0xBB67AE85) % 2**32
    return words[1] << 32 | words[0], words[3] << 32 | words[2]
