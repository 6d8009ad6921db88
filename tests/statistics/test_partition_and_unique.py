"""`partition`, `argpartition` and `unique`."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dpsort
from benchmarks.distributions import ADVERSARIES, DISTRIBUTIONS, generate
from dpsort.plans.tuning import forced
from tests.statistics.checks import check_partition, check_unique, check_unique_by_counting, stable_partition, tuned
from tests.statistics.test_quantiles import rows
from tests.support.reference import assert_same_bits
from tests.support.tunings import SMALL_STATISTICS

pytestmark = pytest.mark.xdist_group("statistics")


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize(("path", "length"), [("sort", 301), ("split_gvr", 30_001)])
@pytest.mark.exhaustive_for("int64")
@pytest.mark.compiled_together
def test_partitions_of_every_distribution(device, path, length, dtype):
    x = rows(DISTRIBUTIONS | ADVERSARIES, length, dtype)
    with tuned(device):
        for kth in (length // 2, (0, -1, 7, 8, 7, length // 3)):
            check_partition(device, x, kth, path)


@pytest.mark.only("cuda")
@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize("length", [650_001, 1_200_001])
def test_partitions_in_one_wave_of_the_cards_own_tiles(device, length, dtype):
    check_partition(device, generate("zipf", length, dtype), (7, length // 3))


@given(st.integers(1, 300), st.lists(st.integers(-(2**20), 2**20), max_size=200))
def test_any_places(device, length, places):
    kth = [each % (2 * length) - length for each in places]
    check_partition(device, generate("sixteen_values", (2, length), "float32"), kth)


@pytest.mark.parametrize("axis", [0, 1, None])
def test_partitions_of_views_and_in_place(place, axis):
    host = generate("nans_and_zeros", (50, 61), "float32")[:, 1:]
    check_partition(place, host, [3, -4], axis=axis)
    if axis is not None:
        x = place.put(host)
        dpsort.partition(x, 9, axis=axis, out=x)
        assert_same_bits(place.get(x), np.take_along_axis(host, stable_partition(host, 9, axis), axis))


@pytest.mark.compiled_together
def test_complex_keys(device):
    x = generate("nans_and_zeros", 3001, "complex128").round(1)
    check_partition(device, x, 1000, "sort")
    for equal_nan in (True, False):
        check_unique(device, x, equal_nan)


@pytest.mark.parametrize(
    ("kth", "options", "error"),
    [
        (3, {}, ValueError),
        ([0, -4], {}, ValueError),
        (1.0, {}, TypeError),
        (True, {}, TypeError),
        (0, {"axis": 1}, np.exceptions.AxisError),
    ],
)
def test_bad_places(kth, options, error):
    with pytest.raises(error, match=r"kth|axis"):
        dpsort.explain(dpsort.partition, np.ones(3), kth, **options)


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.compiled_together
def test_unique_of_every_distribution(device, dtype):
    for name in DISTRIBUTIONS | ADVERSARIES:
        check_unique(device, generate(name, (7, 10_001), dtype))


@pytest.mark.compiled_together
def test_an_inverse_too_large_for_the_cache_is_written_in_parts(device):
    with tuned(device, scattered_l2_share=0.0):
        for length in (1, 300, 70_001):
            x = generate("small_values", length, "int64")
            launches = dpsort.explain(dpsort.unique, device.put(x), return_inverse=True).launches
            assert "ScatterInParts" in [each.kernel.name for each in launches]
            check_unique(device, x)


@pytest.mark.exhaustive_for("uint16", "float64", "complex64")
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "float16", "float64", "complex64"])
@pytest.mark.compiled_together
def test_unique_of_every_type(device, dtype):
    x = generate("nans_and_zeros", 501, "uint8" if dtype == "bool" else dtype)
    for equal_nan in (True, False):
        check_unique(device, x.view(bool) if dtype == "bool" else x, equal_nan)


@pytest.mark.parametrize("spare", [0, -1, -5, -(10**6), 10_000])
def test_a_size_cuts_or_pads(device, spare):
    for shape in ((), 0, (3, 0), 1, 999):
        check_unique(device, generate("small_values", shape, "int64"), spare=spare)


def shaped(device, shaped_for):
    return forced(SMALL_STATISTICS) if shaped_for == "a GPU" else tuned(device, least_counted_part=1000)


each_shape = pytest.mark.parametrize("shaped_for", ["its own", "a GPU"])


@each_shape
@pytest.mark.compiled_together
def test_sets_end_anywhere_among_the_stretches(device, shaped_for):
    """Sets of one key, sets that end with a row of lanes or a stretch, and sets that span many groups."""
    random = np.random.default_rng(0)
    with shaped(device, shaped_for):
        for counts in ([1] * 3000, [32] * 99, [128, 127, 1, 256] * 9, [9000, 1, 1, 5000], random.zipf(1.7, 400) % 999):
            x = random.permutation(np.repeat(np.arange(len(counts)), counts))
            check_unique(device, x)
            check_unique(device, x, flags=["return_counts"], spare=-2, index_dtype="int32")
            check_unique(device, x, flags=[], spare=50_000)


@each_shape
@pytest.mark.exhaustive_for("int16", "bfloat16")
@pytest.mark.parametrize("dtype", ["bool", "int8", "int16", "float16", "bfloat16"])
@pytest.mark.compiled_together
def test_narrow_keys_are_counted(device, shaped_for, dtype):
    native = np.dtype(getattr(ml_dtypes, dtype, dtype))
    every_key = np.random.default_rng(0).integers(0, 1 << 8 * native.itemsize, 200_003).astype(f"u{native.itemsize}")
    with shaped(device, shaped_for):
        for bits in (every_key, every_key[:9001] & 0x83, np.full(8192, every_key[0])):
            check_unique_by_counting(device, bits.view(native))
        x = every_key[:20_000].view(native)
        check_unique_by_counting(device, x[::2], flags=["return_counts"], spare=-1, index_dtype="int32")
        check_unique_by_counting(device, x, flags=[], spare=2_000_000)


@each_shape
@pytest.mark.parametrize("place_of_first", [0, 37, 8000, 19_990])
def test_counted_zeros_and_nans_have_the_bits_of_the_first(device, shaped_for, place_of_first):
    for firsts, others in (([0x8000, 0xFE01], [0, 0x7E00]), ([0, 0x7FFF], [0x8000, 0x7C01])):
        bits = np.resize(np.array(others, np.uint16), 20_000)
        bits[:place_of_first], bits[place_of_first : place_of_first + 2] = 0x3C00, firsts
        with shaped(device, shaped_for):
            check_unique_by_counting(device, bits.view(np.float16))


def test_counted_keys_may_be_overwritten_by_their_results(place):
    host = generate("uniform", 300, "uint8")
    x = place.put(host)
    inverse, total = (place.junk(shape, np.int64) for shape in (300, ()))
    dpsort.unique(x, size=300, return_inverse=True, out=(x, inverse.array, total.array))
    assert_same_bits(place.get(x)[inverse.read()], host)


@pytest.mark.parametrize("flags", [*np.ndindex(2, 2, 2)], ids=str)
def test_without_a_size_the_results_are_numpys(place, flags):
    options = dict(zip(("return_index", "return_inverse", "return_counts"), map(bool, flags), strict=True))
    for name, dtype in (("sixteen_values", "int64"), ("uniform", "int64"), ("uniform", "int8")):
        x = generate(name, (30, 7), dtype).T
        found, expected = dpsort.unique(place.put(x), **options), np.unique(x, **options)
        assert isinstance(found, tuple) == any(flags)
        for each, model in zip(*((found, expected) if any(flags) else ([found], [expected])), strict=True):
            assert_same_bits(place.get(each), model)


def test_few_keys_keep_no_large_array_alive():
    assert dpsort.unique(np.zeros(1000, np.int64)).base is None


def test_bad_arguments_of_unique():
    x = np.ones(3)
    with pytest.raises(ValueError, match="out needs size"):
        dpsort.unique(x, out=(x,))
    with pytest.raises(ValueError, match="size must be at least 0"):
        dpsort.unique(x, size=-1)
    with pytest.raises(TypeError, match="out must be a tuple of 2 arrays"):
        dpsort.unique(x, size=3, out=x.copy())
    with pytest.raises(TypeError, match="return_index must be True or False"):
        dpsort.unique(x, return_index=1)
