"""How q and the step between two items are rounded."""

import ml_dtypes
import numpy as np
import pytest

import dpsort
from dpsort import distributed
from dpsort.plans.statistics.requested_ranks import as_written
from tests.distributed.test_many_ranks import on_all_ranks
from tests.support.reference import assert_same_bits

pytestmark = pytest.mark.xdist_group("statistics")


def units_off(found, exact):
    return abs(found - exact) / np.spacing(abs(exact).astype(np.float32))


@pytest.mark.parametrize("length", [2, 302])
def test_a_step_that_is_small_beside_its_ends(device, length):
    pairs = [(-1000, 0), (0, 1000), (-1000, 1000), (-999.9, 0.3), (-1e-3, 7e4), (-3e38, 3.1e38), (5, 5.0000005)]
    x = np.full((len(pairs), length), np.nan, np.float32)
    x[:, :2] = pairs
    q = [0.9999, 1 - 2**-40, 1e-4, 1e-12, 0.5001, 0.4999, 0.9997, 1.43e-8, 0.4918]
    found = device.get(dpsort.quantile(device.put(x), q, axis=1, nan="omit"))
    assert units_off(found, np.quantile(x[:, :2].astype(np.float64), q, axis=1)).max() < 0.51


def test_the_gradient_of_the_far_end(device):
    grad, x = device.put(np.ones((), np.float32)), device.put(np.float32([-1000, 0]))
    assert_same_bits(device.get(dpsort.statistics.quantile_backward(grad, x, 0.9999)), np.float32([1e-4, 0.9999]))


def test_float32_steps_are_as_if_made_in_float64(device):
    random = np.random.default_rng(0)
    x = (random.normal(size=(500, 2)) * 10.0 ** random.integers(-3, 4, (500, 2))).astype(np.float32)
    q = random.random(100).tolist()
    found = device.get(dpsort.quantile(device.put(x), q, axis=1))
    assert units_off(found, np.quantile(x.astype(np.float64), q, axis=1)).max() < 0.51


def test_tenths_in_float32_pick_the_tenths(place):
    x, q = place.put(np.arange(11, dtype=np.float32)), np.array([0.1, 0.7, 0.9], np.float32)
    for interpolation in ("lower", "higher", "linear"):
        assert place.get(dpsort.quantile(x, place.put(q), interpolation=interpolation)).tolist() == [1, 7, 9]


@pytest.mark.parametrize(("dtype", "steps"), [(np.float32, 10**6), (np.float16, 1000), (ml_dtypes.bfloat16, 100)])
def test_each_decimal_that_a_format_keeps_is_taken_as_written(device, dtype, steps):
    """The quantile of 0 and 1 is q itself."""
    place, q = device.having(dtype), np.arange(steps + 1) / steps
    found = dpsort.quantile(place.put(np.array([0.0, 1.0])), place.put(q.astype(dtype)))
    assert_same_bits(place.get(found), q)
    assert_same_bits(as_written(q.astype(dtype), np.dtype(dtype).name), q)


def test_any_other_q_is_taken_as_it_is(device):
    near = np.nextafter(np.float32([0.1, 0.7, 1, 1e-6]), np.float32(0))
    q = np.concatenate([near, np.float32([1 / 3, 1 / 128, 1e-7, 1e-30])])
    assert_same_bits(device.get(dpsort.quantile(device.put(np.array([0.0, 1.0])), device.put(q))), q.astype(np.float64))
    assert_same_bits(as_written(q, "float32"), q.astype(np.float64))


@pytest.mark.usefixtures("device")
def test_distributed_quantiles_round_alike():
    def found(whole, q, **options):
        return on_all_ranks(lambda x, comm: distributed.quantile(x, q, comm, **options), np.float32(whole))[0][0]

    assert found([-1000, 0], 0.9999) == np.float32(-0.1)
    tenths = np.float32([0.1, 0.7, 0.9])
    for q in (tenths, list(tenths)):
        assert found(range(11), q, interpolation="lower", axis=np.array(0)).tolist() == [1, 7, 9]
    with pytest.raises(ValueError, match="q must be from 0 to 1, got 5"):
        found(range(11), np.float32([5, 0.5]))
