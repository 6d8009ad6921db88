"""aux_scores, aux_loss and their gradients."""

import numpy as np
import pytest

from dpsort import moe
from tests.router import reference, running
from tests.router.reference import FORMATS, SCORES, normal
from tests.support.jax_arrays import jax_or_skip


@pytest.mark.parametrize("dtype", FORMATS)
@pytest.mark.parametrize(("experts", "k"), [(8, 2), (61, 61), (256, 8), (2304, 36)])
def test_aux_scores_and_their_gradient(device, dtype, experts, k):
    place, logits = device.having(dtype), normal((2, 3, experts), dtype)
    grad, everyone = normal(logits.shape, seed=1, spread=1.0), np.tile(np.arange(experts), (2, 3, 1))
    for score in SCORES:
        scores, mask = place.junk(logits.shape, np.float32), place.junk(logits.shape, np.bool_)
        moe.aux_scores(place.put(logits), k, score=score, out=(scores.array, mask.array))
        reference.assert_close(scores.read(), reference.normalised_scores(logits, score))
        reference.assert_choice(reference.marked(mask.read(), k), logits, k, in_order=False)
        found = running.backward(place, moe.aux_scores_backward, grad, logits, score=score)
        reference.assert_close(found, reference.gradient(grad, logits, everyone, score=score), 3e-7)


def loss_inputs(shape, counts_dtype=np.int64):
    generator = np.random.default_rng(0)
    return generator.random(shape, np.float32), generator.integers(0, 500, shape[-1]).astype(counts_dtype)


@pytest.mark.parametrize("shape", [(8,), (1, 1), (5, 7, 60), (5003, 129), (301, 2304), (3, 16_384)])
@pytest.mark.parametrize("counts_dtype", [np.int32, np.int64, np.float32])
def test_aux_loss_and_its_gradient(device, shape, counts_dtype):
    scores, counts = loss_inputs(shape, counts_dtype)
    arrays = device.put(scores), device.put(counts)
    for total_tokens in (None, 70_000):
        options = {"coeff": 0.01, "total_tokens": total_tokens}
        factor = 0.01 * shape[-1] / (total_tokens or scores[..., 0].size) ** 2
        loss, result = device.junk((), np.float32), device.junk(shape, np.float32)
        moe.aux_loss(*arrays, 1, out=loss.array, **options)
        reference.assert_close(loss.read(), factor * (reference.wide(scores) * counts).sum(), floor=0)
        for grad in (-3, device.put(np.array(-3, np.float32))):
            moe.aux_loss_backward(grad, *arrays, 1, out=result.array, **options)
            reference.assert_close(result.read(), np.broadcast_to(-3 * factor * reference.wide(counts), shape), floor=0)


def check_loss_of(place, scores, counts, total_tokens, counted_as):
    arrays, options = (place.put(scores), place.put(counts), 2), {"coeff": 0.5, "total_tokens": total_tokens}
    row = 0.5 * scores.shape[-1] / (2 * counted_as**2) * reference.wide(counts)
    loss, result = place.junk((), np.float32), place.junk(scores.shape, np.float32)
    moe.aux_loss(*arrays, out=loss.array, **options)
    reference.assert_close(loss.read(), (scores * row).sum(), floor=0)
    for grad in (-3, place.put(np.array(-3, np.float32))):
        moe.aux_loss_backward(grad, *arrays, out=result.array, **options)
        reference.assert_close(result.read(), np.broadcast_to(-3 * row, scores.shape), floor=0)


@pytest.mark.parametrize(
    ("dtype", "total"),
    [
        (np.int64, 2**33 + 5),
        (np.uint64, 70_000),
        (np.int32, 70_000),
        (np.uint8, 200),
        (np.float64, 37.5),
        *((dtype, 37.5) for dtype in FORMATS),
    ],
)
def test_total_tokens_may_be_an_array(device, dtype, total):
    place = device.having(dtype)
    check_loss_of(place, *loss_inputs((5, 7, 60)), place.put(np.array(total, dtype)), total)


def test_total_tokens_is_read_anew_by_each_call(place):
    for total in (40, 41, 1):
        check_loss_of(place, *loss_inputs((9, 60)), place.put(np.array(total)), total)


@pytest.mark.parametrize("total", [0, -7])
def test_a_device_s_total_under_one_counts_as_one(device, total):
    scores, counts = loss_inputs((9, 60))
    for each in (counts, 0 * counts):
        check_loss_of(device, scores, each, device.put(np.array(total)), 1)


def test_jax_traces_total_tokens():
    jax = jax_or_skip()
    scores, counts = map(jax.numpy.asarray, loss_inputs((9, 60), np.int32))

    def loss(scores, total):
        return moe.aux_loss(scores, counts, 2, total_tokens=total)

    step = jax.jit(jax.value_and_grad(loss))
    for total in (40, 70_000, 37.5):
        row = 60 / (2 * total**2) * reference.wide(counts)
        value, grad = step(scores, total)
        reference.assert_close(np.asarray(value), (reference.wide(scores) * row).sum(), floor=0)
        reference.assert_close(np.asarray(grad), np.tile(row, (9, 1)), floor=0)
    expected = 60 / (2 * np.array([40, 7]) ** 2) * (reference.wide(scores) * reference.wide(counts)).sum()
    reference.assert_close(np.asarray(jax.vmap(loss, (None, 0))(scores, jax.numpy.array([40, 7]))), expected)
    reference.assert_close(np.array([loss(scores, 40), loss(scores, jax.numpy.array(7))]), expected)
    with pytest.raises(ValueError, match="total_tokens must be at least 1"):
        loss(scores, 0)


def test_the_loss_may_be_written_over_its_total(device):
    (scores, counts), total = loss_inputs((9, 60)), device.put(np.array(12, np.float32))
    moe.aux_loss(device.put(scores), device.put(counts), 2, total_tokens=total, out=total)
    reference.assert_close(device.get(total), 60 / (2 * 12**2) * (reference.wide(scores) * counts).sum())


@pytest.mark.parametrize("dtype", FORMATS[1:])
def test_half_precision_scores(device, dtype):
    place, (scores, counts) = device.having(dtype), loss_inputs((50, 64))
    scores, factor = scores.astype(dtype), 64 / (4 * 50**2)
    arrays = place.put(scores), place.put(counts)
    reference.assert_close(place.get(moe.aux_loss(*arrays, 4)), factor * (reference.wide(scores) * counts).sum())
    reference.assert_close(place.get(moe.aux_loss_backward(1.0, *arrays, 4)), np.tile(factor * counts, (50, 1)))


def test_aux_loss_has_the_same_bits_every_run_and_for_any_view(place):
    scores, counts = loss_inputs((4000, 256))
    padded = np.zeros((4000, 259), np.float32)
    padded[:, 1:257] = scores
    views = [place.put(scores)] * 5 + [place.put(padded[:, 1:257]), place.put(np.asfortranarray(scores))]
    assert len({place.get(moe.aux_loss(view, place.put(counts), 8)).tobytes() for view in views}) == 1


def test_no_tokens_give_no_loss(place):
    scores, counts = map(place.put, loss_inputs((0, 16)))
    assert place.get(moe.aux_loss(scores, counts, 2)) == 0
    assert moe.aux_loss_backward(1.0, scores, counts, 2).shape == (0, 16)
