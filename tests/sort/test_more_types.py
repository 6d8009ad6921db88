"""Times as keys, and values with further axes."""

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from tests.statistics.checks import check_unique
from tests.support.calling import call_guarded
from tests.support.reference import assert_same_bits, stable_argsort

NOT_A_TIME = np.iinfo(np.int64).min


def times(length, dtype):
    ticks = generate("sixteen_values", length, "int64") + generate("small_values", length, "int64")
    ticks[::9], ticks[1], ticks[2] = NOT_A_TIME, NOT_A_TIME + 1, -1 - NOT_A_TIME
    return ticks.view(dtype)


@pytest.mark.only("numpy")
@pytest.mark.parametrize(
    ("length", "dtype"),
    [(300, "datetime64[ns]"), pytest.param(200_000, "timedelta64[D]", marks=pytest.mark.exhaustive)],
)
@pytest.mark.compiled_together
def test_nat_follows_the_rule_for_nan(place, length, dtype):
    x = times(length, dtype)
    as_floats = np.where(np.isnat(x), np.nan, np.unique(x.view(np.int64), return_inverse=True)[1])
    for descending, nan in ((False, "last"), (False, "largest"), (True, "last"), (True, "largest")):
        order = stable_argsort(as_floats, descending=descending, nan=nan)
        values, indices = dpsort.sort_with_indices(x, descending=descending, nan=nan)
        assert_same_bits(indices, order)
        assert_same_bits(values, x[order])
        best = dpsort.top_k(x, 50, mode="largest" if descending else "smallest", nan=nan, sorted="index")
        assert_same_bits(best.indices, np.sort(order[:50]))
    for equal_nan in (True, False):
        check_unique(place, x, equal_nan)


@pytest.mark.parametrize(
    ("further", "dtype"),
    [
        ((3,), "float32"),
        ((2, 2), "float32"),
        ((5,), "uint8"),
        ((1,), "float32"),
        ((3, 33), "float16"),
        ((0,), "float32"),
    ],
)
@pytest.mark.parametrize("axis", [0, -1, None])
@pytest.mark.compiled_together
def test_values_with_further_axes(device, further, dtype, axis):
    keys, values = generate("sixteen_values", (30, 20), "float32"), generate("uniform", (30, 20, *further), dtype)
    order = stable_argsort(keys, axis)
    rows, columns = np.indices(keys.shape)
    where = np.unravel_index(order, keys.shape) if axis is None else (order, columns) if axis == 0 else (rows, order)
    for given in (values, np.asfortranarray(values)):
        found = call_guarded(device, dpsort.sort_by_key, (keys, given), [keys[where], values[where]], axis=axis)
        assert_same_bits(found[1], values[where])


def test_positions_in_place_and_in_a_view(place):
    host_keys, host = generate("uniform", 500, "float32"), generate("uniform", (500, 7), "float32")
    keys, table = place.put(host_keys), place.put(host)
    positions, speeds = table[:, :3], place.put(np.asfortranarray(host))
    dpsort.sort_by_key(keys, (positions, speeds), out=(keys, (positions, speeds)))
    order = stable_argsort(host_keys)
    assert_same_bits(place.get(table), np.concatenate([host[order, :3], host[:, 3:]], 1))
    assert_same_bits(place.get(speeds), host[order])
