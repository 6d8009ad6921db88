"""Quantiles of segments, and of datetime64 and timedelta64."""

import itertools

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import ADVERSARIES, DISTRIBUTIONS, generate
from dpsort.plans.statistics.requested_ranks import INTERPOLATIONS
from dpsort.statistics import quantile_backward
from tests.statistics.checks import numpy_quantile, tuned
from tests.support.calling import call_guarded
from tests.support.reference import assert_same_bits

pytestmark = pytest.mark.xdist_group("statistics")

OFFSETS = 3 + np.cumsum([0, 0, 1, 2, 3, 0, 64, 9, 1000, 20_000, *range(30), 0])


def check_segments(place, x, q, offsets, **options):
    bounds = itertools.pairwise(itertools.accumulate((min(max(int(each), 0), len(x)) for each in offsets), max))
    blends = options.get("interpolation", "linear") in ("linear", "midpoint")
    dtype = np.dtype(np.float64) if blends and x.dtype.kind == "i" else x.dtype
    exact, scale = np.full((2, *np.shape(q), len(offsets) - 1), np.nan if dtype.kind == "f" else 0, np.longdouble)
    for number, (begin, end) in enumerate(bounds):
        if end > begin:
            exact[..., number], scale[..., number] = numpy_quantile(x[begin:end], q, **options)
    (found,) = call_guarded(place, dpsort.quantile, (x, q), [np.empty(exact.shape, dtype)], segments=offsets, **options)
    rounding = 2 * np.finfo(dtype).eps * scale + np.finfo(dtype).smallest_subnormal if blends else 0
    with np.errstate(invalid="ignore"):
        assert ((found == exact) | (np.isnan(found) & np.isnan(exact)) | (abs(found - exact) <= rounding)).all()


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.exhaustive_for("int64")
@pytest.mark.compiled_together
def test_segments_of_every_distribution(device, dtype):
    for name in DISTRIBUTIONS | ADVERSARIES:
        x = generate(name, OFFSETS[-1] + 5, dtype)
        check_segments(device, x, 0.5, OFFSETS)
        check_segments(device, x, [0, 0.3, 1], OFFSETS, nan="omit", interpolation="lower")


def test_an_array_of_q_and_offsets_that_make_no_sense(device):
    x, q = generate("normal", 3000, "float32"), np.array([[0.1, 0.9], [0.5, 1]], np.float32)
    for offsets in ([5, 4], [0, 100, 2**62, 200], [2000, -1, 3000], [7]):
        check_segments(device, x, q, np.array(offsets), interpolation="higher")
    check_segments(device, x[:0], q, np.array([0, 0, 9]))


def test_medians_of_groups(place):
    x, offsets = np.float32([9, 1, 4, 7, 2, 5]), np.array([0, 3, 3, 5])
    np.testing.assert_array_equal(place.get(dpsort.median(place.put(x), segments=place.put(offsets))), [4, np.nan, 4.5])


def test_each_segments_gradient_is_that_of_a_row(device):
    x, q = generate("small_values", OFFSETS[-1] + 5, "float32"), np.float32([0.25, 0.5, 1])
    grad, expected = np.arange(3.0 * (len(OFFSETS) - 1), dtype=np.float32).reshape(3, -1), np.zeros_like(x)
    for number, (begin, end) in enumerate(itertools.pairwise(OFFSETS)):
        if end > begin:
            order, (share, lower) = begin + np.argsort(x[begin:end], stable=True), np.modf(q * float(end - begin - 1))
            np.add.at(expected, order[lower.astype(int)], grad[:, number] * (1 - share))
            np.add.at(expected, order[lower.astype(int) + (share > 0)], grad[:, number] * share)
    assert_same_bits(call_guarded(device, quantile_backward, (grad, x, q), [x], segments=OFFSETS)[0], expected)


@pytest.mark.parametrize(
    ("shape", "offsets", "options", "message"),
    [
        ((2, 3), [0, 3], {}, "segments needs 1-D"),
        (6, [0, 3], {"keepdims": True}, "no keepdims"),
        (6, [], {}, "segments"),
        (6, [4, 3], {}, "must not decrease"),
    ],
)
def test_bad_segments(shape, offsets, options, message):
    with pytest.raises(ValueError, match=message):
        dpsort.median(np.ones(shape), segments=np.array(offsets, np.int64), **options)


@pytest.mark.only("numpy")
@pytest.mark.parametrize("dtype", ["datetime64[ns]", "timedelta64[s]"])
@pytest.mark.parametrize("length", [8, 301, pytest.param(30_000, marks=pytest.mark.exhaustive)])
@pytest.mark.compiled_together
def test_times_are_numpys(place, dtype, length):
    x, q = np.random.default_rng(0).integers(-(10**18), 10**18, (4, length)).astype(dtype), [0.3, 0.5, 0.77]
    x[1, 2] = "NaT"
    with tuned(place):
        for interpolation in INTERPOLATIONS:
            expected = np.quantile(x, q, axis=1, method=interpolation)
            assert_same_bits(dpsort.quantile(x, q, axis=1, interpolation=interpolation), expected)
        assert_same_bits(dpsort.quantile(x[1], q, nan="omit"), np.quantile(np.delete(x[1], 2), q))
        expected = np.median(x, axis=1) if dtype.startswith("timedelta") else np.quantile(x, 0.5, axis=1)
        assert_same_bits(dpsort.median(x, axis=1), expected)


@pytest.mark.only("numpy")
def test_few_times(place):
    x = np.array([[-3, 0], [-1, 0], [1, 2], [-2, 5]], "m8[s]")
    assert_same_bits(dpsort.median(x, axis=1), np.median(x, axis=1))
    assert np.isnat(dpsort.median(x[:0]))
    with pytest.raises(TypeError, match="keep that type"):
        dpsort.median(x, float_dtype="float64")
