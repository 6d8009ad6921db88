"""`searchsorted` and `isin`."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dpsort
from benchmarks.distributions import ADVERSARIES, DISTRIBUTIONS, generate
from tests.support.calling import call_guarded
from tests.support.reference import assert_same_bits
from tests.tables.checks import awkward, check_isin, check_search, each_shape, shaped

pytestmark = pytest.mark.xdist_group("statistics")

EXOTIC = ("bool", "int8", "uint16", "float16", "bfloat16", "int32", "uint64", "float64", "complex64", "complex128")


def kernels(function, place, *arrays):
    return [each.kernel.name for each in dpsort.explain(function, *map(place.put, arrays)).launches]


@each_shape
@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.compiled_together
def test_every_distribution(device, shaped_for, dtype):
    with shaped(device, shaped_for):
        for name in DISTRIBUTIONS | ADVERSARIES:
            a = generate(name, 9001, dtype)
            v = np.concatenate([a[::3], generate(name, 2000, dtype, seed=1)])
            for side in ("left", "right"):
                check_search(device, a, v, side)
            check_search(device, a, np.sort(v), index_dtype="int32")
            check_isin(device, v, a)
        assert ("SearchInTree" in kernels(dpsort.searchsorted, device, a, v)) == (shaped_for == "a GPU")


@pytest.mark.only("cuda")
@pytest.mark.parametrize("dtype", ["float32", "int64", "int16"])
def test_the_cards_own_tiles(device, dtype):
    for length in (100, 70_001, 1_000_001):
        a, v = (
            generate("normal" if dtype == "float32" else "uniform", length, dtype),
            generate("uniform", 300_003, dtype, 1),
        )
        v[::3] = np.resize(a, len(v[::3]))
        assert "SearchInTree" in kernels(dpsort.searchsorted, device, a, v)
        check_search(device, a, v)
        check_search(device, a, np.sort(v), "right")
        check_isin(device, v, a)


@each_shape
@pytest.mark.parametrize("dtype", ["float32", *EXOTIC])
@pytest.mark.exhaustive_for(*EXOTIC[:-1])
@pytest.mark.compiled_together
def test_every_type_and_order(device, shaped_for, dtype):
    a, v = awkward(700, dtype)[:500], awkward(1100, dtype, seed=1)
    with shaped(device, shaped_for):
        for side in ("left", "right"):
            check_search(device, a, v, side)
            check_search(device, a, v, side, descending=True)
            check_search(device, a, v, side, descending=True, nan="largest", with_sorter=True)
        check_isin(device, v, a[:40])
        check_isin(device, v, a[:40], invert=True)


@pytest.mark.only("numpy")
@pytest.mark.parametrize("dtype", ["datetime64[s]", "timedelta64[ns]"])
def test_times(place, dtype):
    a, v = (np.array([*numbers, "NaT"], dtype) for numbers in ([-5, 0, 7, 7], [7, -9, 0, 99]))
    for side in ("left", "right"):
        assert_same_bits(dpsort.searchsorted(a, v, side=side), np.searchsorted(a, v, side))
    check_isin(place, v, a)


@each_shape
@given(length=st.integers(0, 3000), queries=st.integers(0, 1500), spread=st.integers(1, 4000), is_sorted=st.booleans())
def test_any_lengths(device, shaped_for, length, queries, spread, is_sorted):
    random = np.random.default_rng(length)
    a, v = random.integers(0, 4000, length), random.integers(-2, spread, queries)
    with shaped(device, shaped_for):
        check_search(device, a, np.sort(v) if is_sorted else v, "right" if spread % 2 else "left")


@each_shape
@pytest.mark.parametrize(
    ("shape", "queries"), [((2, 3, 900), 1300), ((700, 5), 3), ((4, 0), 600), ((0, 4), 9), ((3, 4), 0)]
)
def test_a_row_for_each_row_of_queries(device, shaped_for, shape, queries):
    a, v = generate("small_values", shape, "int64"), generate("small_values", (*shape[:-1], queries), "int64", 1)
    with shaped(device, shaped_for):
        check_search(device, a, v)
        check_search(device, a, v, "right", with_sorter=True)


@pytest.mark.parametrize(
    ("dtype", "lengths"), [("float32", (127, 128, 1023, 1024, 8192)), ("int64", (63, 64, 255, 4096))]
)
def test_trees_whose_nodes_are_just_full_and_keys_like_their_padding(device, dtype, lengths):
    greatest = np.array([np.nan if dtype == "float32" else 2**63 - 1], dtype)
    with shaped(device, "a GPU"):
        for length in lengths:
            a = np.arange(length, dtype=dtype)
            v = np.concatenate([a, a - 1, a + 1, greatest])
            for keys in (a, np.concatenate([a[1:], greatest])):
                check_search(device, keys, v)
                check_search(device, keys, v, "right")
                check_isin(device, v, keys)


@each_shape
def test_unsorted_keys_and_wild_sorters_give_places_in_the_row(device, shaped_for):
    a, v = generate("uniform", 5000, "int64"), generate("uniform", 3000, "int64", 1)
    with shaped(device, shaped_for):
        for queries in (v, np.sort(v)):
            for options in ({}, {"sorter": generate("uniform", 5000, "int64", 2)}):
                (found,) = call_guarded(device, dpsort.searchsorted, (a, queries), [v], **options)
                assert 0 <= found.min() <= found.max() <= len(a)


def test_wide_indices(device):
    with shaped(device, "a GPU", narrow_index_limit=1):
        check_search(device, generate("zipf", 999, "int64"), generate("zipf", 999, "int64", 1))


def test_views_and_results_in_place_of_the_inputs(place):
    a, v = np.sort(generate("small_values", 600, "int64")), generate("small_values", (20, 30), "int64", 1)
    found = dpsort.searchsorted(place.put(a[::2]), place.put(v.T[1:]))
    assert_same_bits(place.get(found), np.searchsorted(a[::2], v.T[1:]))
    check_isin(place, v.T[::2], a.reshape(3, -1)[:, ::40])
    for overwritten in (0, 1):
        arrays = place.put(a), place.put(v.ravel())
        dpsort.searchsorted(*arrays, out=arrays[overwritten])
        assert_same_bits(place.get(arrays[overwritten]), np.searchsorted(a, v.ravel()))


@pytest.mark.parametrize(("shape", "test_shape"), [((), ()), (0, 5), (5, 0), ((2, 0), 0)])
def test_membership_of_few(device, shape, test_shape):
    for invert in (False, True):
        check_isin(device, np.ones(shape, np.int64), np.ones(test_shape, np.int64), invert)


@pytest.mark.parametrize(
    ("dtype", "numbers"),
    [
        ("float32", [0, -0.0, 1.5, 2**24, -(2.0**100), 2.0**-149, math.inf, -math.inf, math.nan, True]),
        ("int64", [0, -1, 3.0, 2**53 + 1, 2**63 - 1, -(2**63), np.int32(5)]),
        ("uint64", [2**64 - 1, 2**63, 2**63 - 1, 0]),
        ("float64", [0.1, 5e-324, -1e308, 2**53, math.nan, math.inf]),
        ("float16", [65504, 0.5, 2.0**-24, math.nan]),
        ("complex128", [1.5, -2, math.nan]),
    ],
    ids=["float32", "int64", "uint64", "float64", "float16", "complex128"],
)
@pytest.mark.exhaustive_for("uint64", "float64", "float16")
@pytest.mark.compiled_together
def test_a_python_number_is_sought_with_all_its_bits(place, dtype, numbers):
    host = np.sort(np.array([np.dtype(dtype).type(each) for each in numbers] * 2))
    a = place.put(host)
    for number in numbers:
        for side in ("left", "right"):
            expected = np.searchsorted(host, np.dtype(dtype).type(number), side)
            assert_same_bits(place.get(dpsort.searchsorted(a, number, side=side)), expected)


@pytest.mark.parametrize(
    ("dtype", "number"),
    [
        *(("float32", each) for each in (0.1, 2**24 + 1, 1e39, 1e-46, 10**400)),
        *(("int8", each) for each in (128, -129, 0.5, math.nan, math.inf)),
        ("uint64", -1),
        ("bool", 2),
        ("float64", 2**53 + 1),
        ("float16", 1e5),
    ],
    ids=lambda each: str(each)[:12],
)
def test_a_number_that_would_be_rounded_is_refused(dtype, number):
    dpsort.explain(dpsort.searchsorted, np.ones(3, dtype), type(number)(1))
    with pytest.raises(ValueError, match=f"which {dtype} can't hold exactly"):
        dpsort.explain(dpsort.searchsorted, np.ones(3, dtype), number)


@pytest.mark.parametrize(
    ("a", "v", "options", "error", "message"),
    [
        (np.ones(3), np.ones(3, "float32"), {}, TypeError, "v has dtype float32; it must have that of a"),
        (np.ones(()), np.ones(3), {}, ValueError, "must have an axis"),
        (np.ones((2, 3)), np.ones(3), {}, ValueError, "only its last axis may differ"),
        (np.ones((2, 3)), 1, {}, ValueError, "only its last axis may differ"),
        (np.ones(3), 1, {"side": "middle"}, ValueError, "side"),
        (np.ones(3), 1, {"sorter": np.arange(4)}, ValueError, "sorter has shape"),
        (np.ones(3), 1, {"sorter": np.ones(3)}, TypeError, "sorter has dtype"),
        (np.ones(3), 1, {"sorter": np.arange(1, 4)}, ValueError, "sorter must be"),
        (np.ones(3), "1", {}, TypeError, "v "),
        (np.ones(3, "m8[s]"), 1, {}, TypeError, "v must be an array"),
    ],
)
def test_bad_searches(a, v, options, error, message):
    with pytest.raises(error, match=message):
        dpsort.searchsorted(a, v, **options)


def test_bad_tests_of_membership():
    with pytest.raises(TypeError, match="test has dtype int32"):
        dpsort.isin(np.ones(3), np.ones(3, np.int32))
    with pytest.raises(TypeError, match="invert must be True or False"):
        dpsort.isin(np.ones(3), np.ones(3), invert=1)
