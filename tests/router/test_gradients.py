"""The backward functions against the float64 reference, and that against finite differences."""

import numpy as np
import pytest

from dpsort import moe
from tests.router import reference, running
from tests.router.reference import FORMATS, SCORES, normal
from tests.router.running import backward, check_gradients


def finite_differences(function, x, step=1e-6):
    """The gradient of a function that gives one number for each row."""
    nudges = step * np.eye(x.shape[-1])
    return np.stack([(function(x + nudge) - function(x - nudge)) / (2 * step) for nudge in nudges], -1)


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("normalize", [True, False])
def test_against_finite_differences(place, score, normalize):
    options = {"score": score, "normalize": normalize, "scale": 2.5}
    logits, grad = normal((6, 20)), normal((6, 5), seed=1, spread=1.0)
    indices = running.route(place, logits, 5, bias=reference.random_bias(20), index_dtype="int64", **options)[1]

    def loss(x):
        return (grad * reference.weights(x, indices, **options)).sum(-1)

    expected = finite_differences(loss, reference.wide(logits))
    np.testing.assert_allclose(reference.gradient(grad, logits, indices, **options), expected, atol=1e-7)
    reference.assert_close(backward(place, moe.route_backward, grad, logits, indices, **options), expected, 3e-6)


@pytest.mark.parametrize("score", SCORES)
def test_aux_scores_against_finite_differences(place, score):
    logits, grad = normal((6, 21)), normal((6, 21), seed=1, spread=1.0)
    expected = finite_differences(
        lambda x: (grad * reference.normalised_scores(x, score)).sum(-1), reference.wide(logits)
    )
    reference.assert_close(backward(place, moe.aux_scores_backward, grad, logits, score=score), expected, 1e-6)


@pytest.mark.parametrize("experts", [8, 60, 128, 256, 384, 1024, 1027, 2304])
def test_every_k_and_score(device, experts):
    for k in [k for k in (1, 2, 8, 15, 16, 32, 36, 65) if k < experts] + [experts]:
        for score in SCORES:
            for normalize in (True, False):
                check_gradients(device, normal((5, experts)), k, score=score, normalize=normalize, scale=2.5)


@pytest.mark.parametrize("dtype", FORMATS[1:])
@pytest.mark.parametrize("experts", [61, 1100])
def test_half_precision(device, dtype, experts):
    for score in SCORES:
        for normalize in (True, False):
            check_gradients(device.having(dtype), normal((5, experts), dtype), 8, score=score, normalize=normalize)


def test_the_most_experts(device):
    experts = running.most_experts(device)
    check_gradients(device, normal((3, experts)), experts, score="sigmoid")


@pytest.mark.parametrize("score", SCORES)
def test_extreme_logits(device, score):
    logits = normal((7, 300)) + np.array([[-200], [-30], [25], [1e4], [-1e4], [0], [0]], np.float32)
    logits[5, 3:] = -np.inf
    logits[6] *= 1e4
    for normalize in (True, False):
        check_gradients(device, logits, 8, score=score, normalize=normalize)
    grad, everyone = normal(logits.shape, seed=1, spread=1.0), np.tile(np.arange(300), (7, 1))
    found = backward(device, moe.aux_scores_backward, grad, logits, score=score)
    reference.assert_close(found, reference.gradient(grad, logits, everyone, score=score), 2e-6)


@pytest.mark.parametrize("normalize", [True, False])
def test_indices_out_of_range_count_as_not_chosen(device, normalize):
    logits, grad = normal((1, 12)), np.array([[1, np.nan, -2, np.nan, np.nan]], np.float32)
    indices = np.array([[3, -1, 7, 12, 2**32 + 5]])
    expected = reference.gradient(grad[:, [0, 2]], logits, indices[:, [0, 2]], normalize=normalize)
    reference.assert_close(backward(device, moe.route_backward, grad, logits, indices, normalize=normalize), expected)


def test_masks_may_mark_any_number_with_any_true_byte(device):
    logits, grad = normal((3, 300)), normal((3, 300), seed=1, spread=1.0)
    mask = np.zeros((3, 300), np.uint8)
    mask[1, [4, 299]], mask[2, 1:256] = 0x80, np.arange(1, 256)
    found = backward(device, moe.route_dense_backward, grad, logits, mask.view(np.bool_))
    assert not found[0].any()
    for token in (1, 2):
        (indices,) = mask[token].nonzero()
        reference.assert_close(found[token], reference.gradient(grad[token, indices], logits[token], indices), 1e-6)
