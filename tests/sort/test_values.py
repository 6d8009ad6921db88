"""sort_by_key: item sizes, tuples, and sorting in place."""

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from dpsort.plans.tuning import forced
from tests.sort.checks import METHODS, check_sort_by_key, random_items
from tests.support.reference import assert_same_bits, stable_argsort, take
from tests.support.tunings import SMALL_GPU

pytestmark = pytest.mark.parametrize("method", METHODS)
KEYS = generate("zipf", (3, 2000), "uint32")


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64", "complex128"])
@pytest.mark.compiled_together
def test_carried_item_sizes(device, dtype, method):
    keys = KEYS[..., :1280] if (device.family, method, dtype) == ("turing", "on_chip", "complex128") else KEYS
    check_sort_by_key(device, keys, random_items(keys.shape, dtype), method=method)


@pytest.mark.exhaustive
def test_widest_items_in_gpu_shape(device, method):
    keys = KEYS[..., :700]
    with forced(SMALL_GPU):
        check_sort_by_key(device, keys, random_items(keys.shape, "complex128"), method=method)


@pytest.mark.only("numpy")
@pytest.mark.parametrize("dtype", ["V3", "S5", "V6", "i4,i4,f4", "V15"])
def test_odd_item_sizes(place, dtype, method):
    check_sort_by_key(place, KEYS, random_items(KEYS.shape, dtype), method=method)


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("dtypes", [(), ("int32",), ("uint8", "complex128", "float32")])
def test_tuples_of_values(place, dtypes, in_place, method):
    values = [random_items(KEYS.shape, dtype) for dtype in dtypes]
    given = place.put(KEYS), tuple(map(place.put, values))
    result = dpsort.sort_by_key(*given, descending=True, out=given if in_place else None, method=method)
    assert isinstance(result.values, tuple)
    assert (result.keys is given[0]) == in_place
    order = stable_argsort(KEYS, descending=True)
    for actual, source in zip((result.keys, *result.values), (KEYS, *values), strict=True):
        assert_same_bits(place.get(actual), take(source, order))


@pytest.mark.parametrize("dtype", ["uint8", "uint32"])
@pytest.mark.parametrize("overwritten", ["keys", "values", "swapped"])
@pytest.mark.compiled_together
def test_outputs_that_are_inputs(device, dtype, overwritten, method):
    keys, values = random_items(3000, dtype), random_items(3000, dtype, seed=8)
    given, fresh = (device.put(keys), device.put(values)), device.junk(3000, dtype).array
    out = {"keys": (given[0], fresh), "values": (fresh, given[1]), "swapped": given[::-1]}[overwritten]
    dpsort.sort_by_key(*given, out=out, method=method)
    assert_same_bits(device.get(out[0]), np.sort(keys))
    assert_same_bits(device.get(out[1]), values[np.argsort(keys, stable=True)])


def test_indices_over_their_own_keys(device, method):
    keys = random_items(3000, "int64")
    x = device.put(keys)
    assert_same_bits(device.get(dpsort.argsort(x, out=x, method=method)), np.argsort(keys, stable=True))
