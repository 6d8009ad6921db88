"""Shapes, axes, `out` and errors of top_k and kth_value, on every array library."""

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from tests.select.checks import small_tuning
from tests.support.reference import assert_same_bits, stable_argsort, take

X = generate("nans_and_zeros", (5, 6, 30), "float32")


@pytest.mark.parametrize("axis", [0, 1, -1, None])
@pytest.mark.parametrize("x", [X, X.T, X[:, ::2, 1:]], ids=["c_order", "fortran_order", "strided"])
@pytest.mark.compiled_together
def test_axes_and_views(place, x, axis):
    order = stable_argsort(x, axis, descending=True)
    best = np.take(order, range(3), axis)
    result = dpsort.top_k(place.put(x), 3, axis=axis, hint=place.put(best))
    assert_same_bits(place.get(result.indices), best)
    assert_same_bits(place.get(result.values), take(x, best, axis))
    third = dpsort.kth_value(place.put(x), 2, axis=axis, mode="largest")
    assert_same_bits(place.get(third.indices), np.take(order, 2, axis))
    assert_same_bits(place.get(third.values), np.take(take(x, best, axis), 2, axis))


def test_lengths_follow_the_other_axes(place):
    lengths = np.random.default_rng(0).integers(0, 7, (5, 30))
    indices = place.get(dpsort.top_k(place.put(X), 6, axis=1, lengths=place.put(lengths), sorted="index").indices)
    assert_same_bits(indices, np.where(np.arange(6)[:, None] < lengths[:, None], np.arange(6)[:, None], -1))


@pytest.mark.parametrize(
    ("shape", "k", "result_shape"),
    [((), 1, ()), ((), 0, (0,)), ((0,), 0, (0,)), ((4, 9), 0, (4, 0)), ((0, 9), 2, (0, 2)), ((4, 1), 1, (4, 1))],
)
def test_degenerate_shapes(place, shape, k, result_shape):
    result = dpsort.top_k(place.put(np.full(shape, 2.5, np.float32)), k)
    assert_same_bits(place.get(result.values), np.full(result_shape, 2.5, np.float32))
    assert_same_bits(place.get(result.indices), np.zeros(result_shape, np.int64))


def test_out_may_be_the_input_when_k_is_n(place):
    x, indices = place.put(X), place.junk(X.shape, np.int64)
    dpsort.top_k(x, 30, out=(x, indices.array))
    assert_same_bits(indices.read(), stable_argsort(X, descending=True))
    assert_same_bits(place.get(x), take(X, indices.read()))


@pytest.mark.parametrize("method", ["serial", "gvr", "split_gvr"])
@pytest.mark.exhaustive_for("gvr", "split_gvr")
@pytest.mark.compiled_together
def test_strided_out_leaves_its_gaps(device, method):
    x = generate("normal", (2, 3, 2000), "float32")
    values, indices = device.junk((2, 4, 700), np.float32), device.junk((2, 3, 1200), np.int64)
    expected_values, expected_indices = values.read(), indices.read()
    with small_tuning():
        dpsort.top_k(device.put(x), 600, out=(values.array[:, :3, :600], indices.array[..., ::2]), method=method)
    expected_indices[..., ::2] = stable_argsort(x, descending=True)[..., :600]
    expected_values[:, :3, :600] = take(x, expected_indices[..., ::2])
    assert_same_bits(indices.read(), expected_indices)
    assert_same_bits(values.read(), expected_values)


@pytest.mark.parametrize(
    ("k", "options", "error", "message"),
    [
        (31, {}, ValueError, "k must be from 0 to 30, got 31"),
        (-1, {}, ValueError, "k must be from 0 to 30, got -1"),
        (2.0, {}, TypeError, "k must be an integer, got 2.0"),
        (2, {"mode": "max"}, ValueError, "mode must be one of 'largest', 'smallest', got 'max'"),
        (2, {"sorted": "value"}, ValueError, "sorted must be True, False or 'index', got 'value'"),
        (2, {"sorted": 1}, TypeError, "sorted must be True, False or 'index', got 1"),
        (2, {"method": "heap"}, ValueError, "method must be one of 'auto', 'radix', 'gvr'"),
        (2, {"lengths": np.zeros(5, int)}, ValueError, r"lengths has shape \(5,\); it must have shape \(5, 6\)"),
        (2, {"lengths": np.zeros((5, 6))}, TypeError, "lengths has dtype float64; it must have an integer dtype"),
        (2, {"lengths": [1] * 30}, TypeError, "lengths must be a dpnp"),
        (2, {"hint": np.zeros((30, 2), int)}, ValueError, r"hint has shape \(30, 2\); .* shape \(5, 6, any\)"),
        (300, {"axis": None, "method": "subgroup"}, ValueError, "method 'subgroup' takes k up to 256 and rows of"),
    ],
)
def test_bad_arguments(k, options, error, message):
    with pytest.raises(error, match=message):
        dpsort.top_k(X, k, **options)


def test_kth_value_counts_from_zero():
    with pytest.raises(ValueError, match="k must be from 0 to 29, got 30"):
        dpsort.kth_value(X, 30)
    with pytest.raises(ValueError, match="at least one key"):
        dpsort.kth_value(X[..., :0], 0)
