"""`group_by`, and `unique` along an axis."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dpsort
from benchmarks.distributions import ADVERSARIES, DISTRIBUTIONS, generate
from tests.support.reference import assert_same_bits
from tests.tables.checks import awkward, check_groups, check_unique_slices, each_shape, expected_groups, shaped

pytestmark = pytest.mark.xdist_group("statistics")


def few(shape, dtype="int64", values=3, seed=0):
    return (np.random.default_rng(seed).integers(0, values, shape) - 1).astype(dtype)


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.compiled_together
def test_every_distribution(device, dtype):
    for name in DISTRIBUTIONS | ADVERSARIES:
        x = generate(name, 6000, dtype)
        check_groups(device, x)
        check_groups(device, few(6000), x, index_dtype="int32")
        check_unique_slices(device, np.stack([x[:3000], few(3000, dtype), x[:3000]], 1), 0)


@each_shape
@pytest.mark.parametrize("spare", [0, -1, -(10**6), 10_000])
def test_a_size_cuts_or_pads(device, shaped_for, spare):
    with shaped(device, shaped_for):
        for length in (0, 1, 999):
            check_groups(device, few(length, values=500), spare=spare)
            check_groups(device, few(length), few(length, values=90, seed=1), spare=spare)
            check_unique_slices(device, few((length, 3), values=5), 0, spare)


@pytest.mark.parametrize(
    "dtypes",
    [("float32", "bool", "complex128"), ("int8", "float16", "int8", "int32"), ("complex64", "float64", "bfloat16")],
    ids=["few", "narrow", "wide"],
)
@pytest.mark.exhaustive_for("narrow", "wide")
@pytest.mark.compiled_together
def test_columns_of_any_types(device, dtypes):
    columns = [
        np.repeat(awkward(2000 // 10**seed + 1, each, seed), 10**seed)[:2000] for seed, each in enumerate(dtypes)
    ]
    check_groups(device, *columns)
    check_groups(device, *columns[::-1])
    check_groups(device, columns[-1])


@pytest.mark.only("numpy")
def test_times(place):
    times = np.array([5, "NaT", -1, 5, "NaT"], "M8[s]")
    check_groups(place, times)
    check_groups(place, times, np.zeros(5, np.int64))


@pytest.mark.parametrize("dtype", ["float32", "bool", "int16", "float64", "complex128"])
@pytest.mark.exhaustive_for("int16", "float64")
@pytest.mark.compiled_together
def test_slices_of_any_type(device, dtype):
    """NumPy keeps each slice that holds a NaN."""
    for columns in (1, 2, 5):
        check_unique_slices(device, np.tile(awkward((300, columns), dtype), (2, 1)), 0)


@settings(max_examples=20)
@given(rows=st.integers(0, 200), columns=st.integers(1, 40), dtype=st.sampled_from(["int64", "float32", "bool"]))
def test_any_number_of_columns(device, rows, columns, dtype):
    x = np.zeros((rows, columns), dtype)
    x[np.arange(rows), few(rows, values=columns)] = few(rows, dtype, seed=1)
    check_unique_slices(device, x, 0)


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("flags", [(), ("return_inverse",), ("return_index", "return_counts")], ids=len)
def test_any_axis_of_a_view(place, axis, flags):
    x = np.tile(few((3, 2, 4), values=2), (2, 6, 3))[:, ::3]
    check_unique_slices(place, x, axis, flags=flags)
    found, expected = (
        module.unique(array, axis=axis, **dict.fromkeys(flags, True))
        for module, array in ((dpsort, place.put(x)), (np, x))
    )
    for each, model in zip(*((found, expected) if flags else ([found], [expected])), strict=True):
        assert_same_bits(place.get(each), model)


@pytest.mark.parametrize(("shape", "axis"), [((0, 3), 0), ((3, 0), 0), ((0, 0), 1), ((2, 0, 3), 2), ((5,), 0)], ids=str)
def test_empty_slices_and_one_axis(device, shape, axis):
    x = np.ones(shape, np.int64)
    found = dpsort.unique(device.put(x), return_index=True, return_inverse=True, return_counts=True, axis=axis)
    for each, model in zip(found, np.unique(x, True, True, True, axis), strict=True):
        assert_same_bits(device.get(each), model)


def test_without_a_size_the_offsets_are_cut(place):
    table = few((500, 2), values=9)
    for columns in ([table[:, 0]], [table[:, 0], table[:, 1]]):
        found = dpsort.group_by(tuple(map(place.put, columns)))
        for each, model in zip(found, expected_groups(columns), strict=True):
            assert_same_bits(place.get(each), model)


def test_results_in_place_of_the_keys(place):
    host = few((400, 2), values=4)
    x, total = place.put(host), place.junk((), np.int64).array
    dpsort.unique(x, axis=0, size=400, out=(x, total))
    assert_same_bits(place.get(x)[: place.get(total)], np.unique(host, axis=0))
    keys, offsets = place.put(host[:, 0].copy()), place.junk(5, np.int64).array
    dpsort.group_by(keys, size=4, out=(keys, offsets, total))
    assert_same_bits(place.get(keys), np.argsort(host[:, 0], stable=True))


@pytest.mark.only("cuda")
def test_a_long_table_on_the_cards_own_tiles(device):
    x = few((4_100_000, 3), "int32", values=100)
    firsts = np.unique(x @ np.array([100**2, 100, 1]), return_index=True)[1]
    assert_same_bits(device.get(dpsort.unique(device.put(x), axis=0)), x[firsts])


@pytest.mark.parametrize(
    ("keys", "options", "error", "message"),
    [
        (np.ones((2, 3)), {}, ValueError, "must be 1-D"),
        ((), {}, ValueError, "keys"),
        ((np.ones(3), np.ones(4)), {}, ValueError, "shape"),
        (np.ones(3), {"size": -1}, ValueError, "size must be at least 0"),
        (np.ones(3), {"out": (np.ones(3),)}, ValueError, "out needs size"),
        (np.array(["a"]), {}, TypeError, "dtype"),
    ],
)
def test_bad_groups(keys, options, error, message):
    with pytest.raises(error, match=message):
        dpsort.group_by(keys, **options)


@pytest.mark.parametrize(("shape", "axis"), [((), 0), ((3,), 1), ((2, 3), -3)], ids=str)
def test_bad_axes(shape, axis):
    with pytest.raises(np.exceptions.AxisError):
        dpsort.unique(np.ones(shape), axis=axis)
