"""The contract's order, for every key type, through every path."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import dpsort
from benchmarks.distributions import DISTRIBUTIONS, generate
from dpsort.dtypes import REAL_TYPES
from tests.sort.checks import METHODS, check_argsort, check_sort, check_sort_by_key, check_sort_with_indices
from tests.support.reference import assert_same_bits

LENGTH = {"onesweep": 70_001, "on_chip": 3001}
each_method = pytest.mark.parametrize("method", METHODS)


@each_method
@pytest.mark.parametrize("name", REAL_TYPES)
@pytest.mark.compiled_together
def test_every_key_type(device, name, method):
    dtype = np.dtype(getattr(ml_dtypes, name, name))
    is_float = REAL_TYPES[name].kind == "float"
    for distribution in ("uniform", "nans_and_zeros") if is_float else ("uniform",):
        x = generate(distribution, LENGTH[method], dtype)
        for descending in (False, True):
            for nan in ("last", "largest") if is_float else ("last",):
                check_sort_with_indices(device, x, descending=descending, nan=nan, method=method)


@each_method
@pytest.mark.parametrize("dtype", ["uint32", "float32", "int64"])
@pytest.mark.compiled_together
def test_every_distribution(device, dtype, method):
    for distribution in DISTRIBUTIONS:
        x = generate(distribution, LENGTH[method], dtype)
        check_sort(device, x, method=method)
        check_argsort(device, x, descending=True, method=method)


@each_method
def test_every_length_up_to_1023(device, method):
    keys = generate("normal", 1023, "float32").round(1)
    on_device = device.put(keys)
    for length in range(1024):
        indices = device.get(dpsort.argsort(on_device[:length], method=method))
        assert_same_bits(indices, np.argsort(keys[:length], stable=True))


@each_method
@pytest.mark.parametrize("dtype", ["uint8", "uint32", "int32", "uint64", "int64"])
def test_bit_ranges(device, dtype, method):
    x = generate("uniform", LENGTH[method], dtype)
    width = 8 * x.itemsize
    for bits in [(0, 0), (width, width), (0, 1), (width - 1, width), (3, width - 2), (1, min(width, 17)), (0, width)]:
        check_sort_with_indices(device, x, bits=bits, method=method)
        check_argsort(device, x, bits=bits, descending=True, index_dtype="int32", method=method)


@each_method
@given(
    x=npst.arrays(st.sampled_from(["float32", "int32"]), npst.array_shapes(max_dims=3, min_side=0, max_side=9)),
    descending=st.booleans(),
    nan=st.sampled_from(["last", "largest"]),
    data=st.data(),
)
def test_any_small_array(device, method, x, descending, nan, data):
    axis = data.draw(st.none() | st.integers(-x.ndim, x.ndim - 1))
    check_sort_with_indices(device, x, axis=axis, descending=descending, nan=nan, method=method)


@each_method
class TestHazards:
    @pytest.mark.parametrize("length", [5, 33, 4095, 4096, 4097])
    def test_nans_with_the_sign_bit_come_last(self, device, length, method):
        x = np.arange(length, dtype=np.float32)
        x.view(np.uint32)[:3] = [0xFFC00000, 0xFFFFFFFF, 0xFF800001]
        assert_same_bits(device.get(dpsort.sort(device.put(x), method=method)), np.roll(x, -3))

    def test_zeros_keep_their_order_and_signs(self, device, method):
        keys, values = np.array([0.0, -0.0, 0.0, -0.0], np.float32), np.arange(4, dtype=np.int32)
        result = dpsort.sort_by_key(device.put(keys), device.put(values), method=method)
        assert_same_bits(device.get(result.keys), keys)
        assert_same_bits(device.get(result.values), values)

    def test_descending_is_stable(self, device, method):
        indices = dpsort.argsort(device.put(np.array([0, 1, 0], np.int32)), descending=True, method=method)
        assert device.get(indices).tolist() == [1, 0, 2]

    def test_descending_with_the_lowest_integer(self, device, method):
        result = dpsort.sort_with_indices(device.put(np.array([-128, 100], np.int8)), descending=True, method=method)
        assert device.get(result.values).tolist() == [100, -128]

    def test_any_nonzero_byte_is_true(self, device, method):
        keys = np.array([255, 0, 2, 1, 0], np.uint8).view(np.bool_)
        check_sort_by_key(device, keys, np.arange(5, dtype=np.int32), method=method)
