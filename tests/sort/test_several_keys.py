"""Complex keys, in sorts and selections, and `lexsort`."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from dpsort.plans.tuning import forced
from tests.select.checks import check_kth_value, check_top_k, small_tuning
from tests.sort.checks import check_argsort, check_sort, check_sort_by_key, check_sort_with_indices, random_items
from tests.support.calling import call_guarded
from tests.support.reference import assert_same_bits, stable_argsort, stable_lexsort
from tests.support.tunings import SMALL_GPU, SMALL_SERIAL

complex_types = pytest.mark.parametrize("dtype", ["complex64", "complex128"])
ORDERS = list(itertools.product([False, True], ["last", "largest"]))


def special_numbers(shape, dtype):
    """Few different parts, so that they often tie."""
    parts = np.array([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1.5, -1.5, 1e-40], np.finfo(dtype).dtype)
    return np.random.default_rng(0).choice(parts, (*np.atleast_1d(shape), 2)).view(dtype)[..., 0]


def check_lexsort(place, keys, index_dtype="int64", **options):
    flags = options.get("descending", False)
    flags = flags if isinstance(flags, list) else [flags] * len(keys)
    expected = stable_lexsort(keys, options.get("axis", -1), flags, options.get("nan", "last")).astype(index_dtype)
    given = keys if isinstance(keys, np.ndarray) else [place.put(each) for each in keys]
    (indices,) = call_guarded(place, dpsort.lexsort, [given], [expected], index_dtype=index_dtype, **options)
    assert_same_bits(indices, expected)


@complex_types
def test_the_reference_is_numpys_order(dtype):
    x = special_numbers(500, dtype)
    assert_same_bits(stable_argsort(x), np.argsort(x, stable=True))


@complex_types
@pytest.mark.parametrize(("descending", "nan"), ORDERS)
@pytest.mark.compiled_together
def test_complex_order(device, dtype, descending, nan):
    for x in (special_numbers((3, 500), dtype), generate("nans_and_zeros", 9001, dtype)):
        check_sort_with_indices(device, x, descending=descending, nan=nan)


@pytest.mark.exhaustive
def test_complex_in_gpu_shape(device):
    with forced(SMALL_GPU):
        check_argsort(device, special_numbers((3, 300), "complex64"), descending=True)


@complex_types
@pytest.mark.compiled_together
def test_complex_with_all_else(place, dtype):
    x = special_numbers((40, 30), dtype)
    check_sort(place, x, axis=0)
    check_sort(place, x[0, 0, ...])
    check_sort_by_key(place, x, random_items(x.shape, "uint32"), axis=None)
    check_argsort(place, x.ravel(), segments=np.array([3, 3, 50, 1000]), index_dtype="int32")
    keys = place.put(x)
    dpsort.sort(keys, out=keys)
    assert_same_bits(place.get(keys), np.take_along_axis(x, stable_argsort(x), -1))


@complex_types
@pytest.mark.parametrize(("largest", "nan"), ORDERS)
@pytest.mark.compiled_together
def test_complex_selection(device, dtype, largest, nan):
    x, options = special_numbers((4, 600), dtype), {"mode": "largest" if largest else "smallest", "nan": nan}
    for sorted in (True, False, "index"):
        check_top_k(device, x, 550, sorted=sorted, lengths=np.array([600, 560, 5, -1]), **options)
    check_kth_value(device, x, 300, **options)


@pytest.mark.exhaustive
def test_complex64_through_the_selection_kernels(device):
    with small_tuning():
        check_top_k(device, generate("nans_and_zeros", (2, 9001), "complex64"), 200, sorted=True, method="gvr")


def test_what_complex_keys_are_refused(device):
    x = device.put(special_numbers((2, 9), "complex128"))
    with pytest.raises(ValueError, match="method must be 'auto' for complex128 keys"):
        dpsort.top_k(x, 2, method="gvr")
    with pytest.raises(TypeError, match="logits has dtype complex128; scores must be real"):
        dpsort.attention.decode_top_k(x, device.put(np.array([9, 9])), 2)


def test_lexsort_is_numpys(place):
    stack = np.random.default_rng(0).integers(0, 4, (3, 7, 200), np.int32)
    for keys, axis in [(stack, -1), (stack, 0), (stack[:, 0], 0), (stack[:1], 1), (stack[:, :0], 1)]:
        expected = np.lexsort(keys, axis)
        assert_same_bits(place.get(dpsort.lexsort(place.put(keys), axis=axis)), expected)
        assert_same_bits(place.get(dpsort.lexsort([place.put(each) for each in keys], axis=axis)), expected)


@pytest.mark.parametrize("length", [1, 300, 5000])
@pytest.mark.parametrize("index_dtype", ["int32", "int64"])
@pytest.mark.compiled_together
def test_lexsort_of_mixed_types_and_directions(device, length, index_dtype):
    keys = [
        generate("normal", (2, length), "float32"),
        special_numbers((2, length), "complex128"),
        generate("zipf", (2, length), "uint64"),
        generate("nans_and_zeros", (2, length), "float32").round(),
    ]
    with forced(SMALL_SERIAL):
        check_lexsort(device, keys, index_dtype, descending=[True, False, True, False])
        check_lexsort(device, keys[2:], index_dtype, descending=True, nan="largest", axis=None)


@pytest.mark.parametrize("length", [40, 300, 5000])
@pytest.mark.exhaustive
def test_lexsort_in_gpu_shape(device, length):
    with forced(SMALL_GPU):
        check_lexsort(device, generate("normal", (3, 2, length), "float32").round())


def test_lexsort_with_64_bit_indices_between(device):
    with forced(replace(SMALL_SERIAL, narrow_count_limit=0, narrow_index_limit=0)):
        check_lexsort(device, generate("zipf", (3, 3000), "uint32"))


def test_lexsort_into_one_of_its_keys(device):
    host = generate("zipf", (2, 3000), "int64")
    for target in range(2):
        keys = [device.put(each) for each in host]
        assert_same_bits(device.get(dpsort.lexsort(keys, out=keys[target])), np.lexsort(host))


def test_bad_lexsort(device):
    x = device.put(np.zeros(3, np.float32))
    for keys, options, error, message in [
        ((), {}, ValueError, "keys must hold at least one array"),
        (x[0, ...], {}, ValueError, r"keys has shape \(\)"),
        ((x, x[:2]), {}, ValueError, r"keys\[1\] has shape \(2,\)"),
        ((x, [1, 2, 3]), {}, TypeError, r"keys\[1\] must be a dpnp"),
        ((x, x), {"descending": [True]}, ValueError, "one for each of the 2 keys"),
        ((x, x), {"descending": [True, 1]}, TypeError, "descending must be True or False"),
    ]:
        with pytest.raises(error, match=message):
            dpsort.lexsort(keys, **options)


def test_lexsort_of_a_table_with_its_columns_reversed(place):
    table = np.array([[2, 0], [1, 9], [2, -1], [1, 3]], np.int32)
    assert place.get(dpsort.lexsort(place.put(table.T[::-1]))).tolist() == [3, 1, 2, 0]
    assert place.get(dpsort.lexsort(place.put(table.T.copy()[::-1]))).tolist() == [3, 1, 2, 0]
