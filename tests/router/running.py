"""Runs the router into guarded junk, and checks it against the reference."""

from dataclasses import replace

import numpy as np

from dpsort import moe
from dpsort.plans.tuning import forced
from dpsort.plans.tuning.router import TABLE
from tests.router import reference


def tuned(place, **changes):
    return forced(replace(TABLE[place.family], **changes))


def most_experts(place):
    return 10_000 if place.family == "turing" else 16_384  # A chosen one takes 6 bytes of a T4's 64 KB.


def on(place, options):
    return {name: place.put(value) if isinstance(value, np.ndarray) else value for name, value in options.items()}


def route(place, logits, k, **options):
    shape = (*logits.shape[:-1], k)
    outputs = place.junk(shape, np.float32), place.junk(shape, options.get("index_dtype", np.int32))
    moe.route(place.put(logits), k, out=[each.array for each in outputs], **on(place, options))
    return [each.read() for each in outputs]


def route_dense(place, logits, k, **options):
    outputs = place.junk(logits.shape, logits.dtype), place.junk(logits.shape, np.bool_)
    moe.route_dense(place.put(logits), k, out=[each.array for each in outputs], **on(place, options))
    return [each.read() for each in outputs]


def backward(place, function, grad, logits, *others, **options):
    result = place.junk(logits.shape, logits.dtype)
    function(*map(place.put, (grad, logits, *others)), out=result.array, **options)
    return result.read()


def check_routing(place, logits, k, **options):
    """Checks route and route_dense. Weights are compared for tokens where the formulas give numbers."""
    weights, indices = route(place, logits, k, **options)
    reference.assert_choice(indices, logits, k, **options)
    expected = reference.weights(logits, indices, **options)
    defined = np.isfinite(expected).all(-1)
    reference.assert_close(weights[defined], expected[defined])

    probs, mask = route_dense(place, logits, k, **options)
    np.testing.assert_array_equal(reference.marked(mask, k), np.sort(indices))
    reference.assert_close(probs[defined], reference.scatter(expected, indices, logits.shape[-1])[defined])
    assert not reference.wide(probs)[~mask].any()
    return weights, indices


def check_gradients(place, logits, k, **options):
    """Checks both backward functions. The dense gradient is NaN wherever it must not be used."""
    experts = logits.shape[-1]
    indices = reference.ranking(logits, k)[1]
    grad = reference.normal(indices.shape, logits.dtype, seed=5, spread=1.0)
    expected = reference.gradient(grad, logits, indices, **options)
    mask = reference.scatter(True, indices, experts)
    dense_grad = np.where(mask, reference.scatter(grad, indices, experts), np.array(np.nan, grad.dtype))
    for function, given, choice in (
        (moe.route_backward, grad.astype(np.float32), indices.astype(np.int32)),
        (moe.route_dense_backward, dense_grad, mask),
    ):
        found = backward(place, function, given, logits, choice, **options)
        # A gradient is a difference of terms of order 1, and so has their absolute error.
        reference.assert_close(found, expected, floor=2e-6 * options.get("scale", 1.0) / k**0.5)
