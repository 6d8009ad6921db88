"""`rankdata`."""

import numpy as np
import pytest
import scipy.stats

import dpsort
from benchmarks.distributions import ADVERSARIES, DISTRIBUTIONS, generate
from dpsort.plans.tables.ranks import TIES
from tests.intel import devices
from tests.support.planning import Shaped, plan_on
from tests.support.reference import assert_same_bits
from tests.tables.checks import awkward, check_ranks, each_shape, shaped

pytestmark = pytest.mark.xdist_group("statistics")


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.compiled_together
def test_every_distribution(device, dtype):
    x = np.stack([generate(name, 5001, dtype) for name in DISTRIBUTIONS | ADVERSARIES])
    for ties in TIES:
        check_ranks(device, x, ties, "omit")
    check_ranks(device, x, axis=None, nan="omit")


@each_shape
@pytest.mark.parametrize("ties", TIES)
@pytest.mark.compiled_together
def test_nans_and_directions_in_rows_of_any_length(device, shaped_for, ties):
    with shaped(device, shaped_for):
        for shape in ((600, 1), (300, 3), (50, 8), (9, 257), (1, 999)):
            x = awkward(shape, "float32")
            x[1::2], x[2::5] = np.nan_to_num(x[1::2]), np.nan
            check_ranks(device, x, ties)
            check_ranks(device, x, ties, "omit", descending=True, float_dtype="float32")
            check_ranks(device, np.ones(shape, np.float32), ties)


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "float16", "bfloat16", "uint32", "float64", "complex64", "complex128"]
)
@pytest.mark.exhaustive_for("int8", "float16", "bfloat16", "uint32", "float64", "complex64")
@pytest.mark.compiled_together
def test_every_type(device, dtype):
    for nan in ("propagate", "omit"):
        check_ranks(device, awkward((3, 200), dtype), nan=nan, descending=nan == "omit")


@pytest.mark.only("numpy")
def test_times(place):
    np.testing.assert_array_equal(
        dpsort.rankdata(np.array([5, "NaT", -1, 5], "M8[s]"), nan="omit"), [2.5, np.nan, 1, 2.5]
    )


@pytest.mark.parametrize("float_dtype", ["float32", "float64"])
@pytest.mark.compiled_together
def test_ranks_too_large_for_the_cache_are_written_in_parts(device, float_dtype):
    with shaped(device, "its own", scattered_l2_share=0.0):
        for shape in (1, (3, 300), 70_001, (2, 40_000), 1_100_000):
            x = awkward(shape, "float32")
            launches = dpsort.explain(dpsort.rankdata, device.put(x)).launches
            assert "ScatterInParts" in [each.kernel.name for each in launches]
            check_ranks(device, x, nan="omit", float_dtype=float_dtype)
        check_ranks(device, awkward((5, 9000), "float32"), "ordinal", "omit", float_dtype=float_dtype)


@pytest.mark.only("cuda")
def test_a_long_row_on_the_cards_own_tiles(device):
    x = generate("normal", 9_000_001, "float32")
    assert_same_bits(device.get(dpsort.rankdata(device.put(x))), scipy.stats.rankdata(x.astype(np.float64)))


def test_wide_indices(device):
    with shaped(device, "its own", narrow_index_limit=1):
        check_ranks(device, generate("zipf", (2, 999), "int64"))


@pytest.mark.parametrize("axis", [0, 1, -1, None])
def test_axes_and_views(place, axis):
    x = generate("sixteen_values", (5, 14, 9), "int64")[:, ::2]
    assert_same_bits(place.get(dpsort.rankdata(place.put(x), axis=axis)), scipy.stats.rankdata(x, axis=axis))


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (0, 3)], ids=str)
def test_few_items(device, shape):
    assert_same_bits(device.get(dpsort.rankdata(device.put(np.zeros(shape, np.int64)))), np.ones(shape))


def test_ranks_in_place_of_their_keys(place):
    host = generate("sixteen_values", (3, 500), "float32")
    x = place.put(host)
    dpsort.rankdata(x, float_dtype="float32", out=x)
    assert_same_bits(place.get(x), scipy.stats.rankdata(host, axis=1).astype(np.float32))


@pytest.mark.parametrize(("ties", "longest"), [("average", 2**23), ("min", 2**24)])
def test_float32_is_refused_where_it_would_round(ties, longest):
    options = {"ties": ties, "float_dtype": "float32"}
    plan_on(devices.PVC, dpsort.rankdata, Shaped((longest,), "int32"), **options)
    with pytest.raises(ValueError, match=f"exactly only up to {longest}"):
        plan_on(devices.PVC, dpsort.rankdata, Shaped((longest + 1,), "int32"), **options)


@pytest.mark.parametrize(
    "options", [{"ties": "first"}, {"nan": "last"}, {"axis": 1}, {"float_dtype": "int32"}], ids=str
)
def test_bad_options(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        dpsort.rankdata(np.ones(3), **options)
