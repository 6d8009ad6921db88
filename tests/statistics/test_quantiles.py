"""Quantiles and medians on each of their paths."""

import itertools
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dpsort
from benchmarks.distributions import ADVERSARIES, DISTRIBUTIONS, generate
from benchmarks.sampled import places_for
from dpsort.plans.statistics.requested_ranks import INTERPOLATIONS
from dpsort.plans.tuning import forced
from dpsort.statistics import quantile_backward
from tests.intel import devices
from tests.statistics.checks import check_kth_or_nan, check_partition, check_quantile, tuned
from tests.support.debug import events_of
from tests.support.planning import H100, Shaped, plan_on
from tests.support.reference import assert_same_bits
from tests.support.tunings import NEVER_COUNTING, NO_CLUSTERS, SMALL_SELECT, SMALL_STATISTICS, has_clusters

pytestmark = pytest.mark.xdist_group("statistics")

LENGTHS = {"network": 14, "sort": 301, "split_gvr": 70_001}
Q = [0, 0.25, 0.5, 0.1, 0.999, 1]


def rows(names, length, dtype):
    return np.stack([generate(name, length, dtype) for name in names])


def spotted(length):
    """Rows with no NaN, a few, all but one, and all."""
    x = generate("normal", (4, length), "float32")
    x[1, ::7], x[2, 1:], x[3] = np.nan, -np.nan, np.nan
    return x


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize("path", LENGTHS)
@pytest.mark.compiled_together
def test_every_distribution(device, path, dtype):
    x = rows(DISTRIBUTIONS | ADVERSARIES, LENGTHS[path], dtype)
    with tuned(device):
        for interpolation in INTERPOLATIONS:
            check_quantile(device, x, Q, path, axis=1, interpolation=interpolation, nan="omit")


@pytest.mark.exhaustive_for("split_gvr-bool", "split_gvr-float16", "int8", "uint32")
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "float16", ml_dtypes.bfloat16, "float64"])
@pytest.mark.parametrize("path", LENGTHS)
@pytest.mark.compiled_together
def test_every_type(device, path, dtype):
    x = rows(("uniform", "normal", "sixteen_values"), LENGTHS[path], "uint8" if dtype == "bool" else dtype)
    with tuned(device):
        for interpolation in ("linear", "nearest"):
            check_quantile(device, x > 99 if dtype == "bool" else x, Q[1:4], path, axis=1, interpolation=interpolation)


@pytest.mark.parametrize("nan", ["propagate", "omit"])
@pytest.mark.parametrize("path", LENGTHS)
def test_each_row_finds_its_own_places(place, path, nan):
    with tuned(place):
        check_quantile(place, spotted(LENGTHS[path]), Q, path, axis=1, nan=nan)


GPU_FORMS = {
    "gvr": replace(SMALL_SELECT, serial_capacity=0, **NO_CLUSTERS),
    "team": replace(SMALL_SELECT, serial_capacity=0),
    "split_gvr": replace(SMALL_SELECT, serial_capacity=0, split_min_bytes=0, saturating_units=1e6, **NO_CLUSTERS),
}


@pytest.mark.parametrize(
    ("path", "changes"),
    [*((path, {}) for path in GPU_FORMS), ("split_gvr", NEVER_COUNTING)],
    ids=[*GPU_FORMS, "filtering"],
)
@pytest.mark.exhaustive_for("gvr")
@pytest.mark.compiled_together
def test_with_a_gpus_kernels(device, path, changes):
    if path == "team" and not has_clusters(device):
        pytest.skip("needs clusters")
    x = np.concatenate(
        [spotted(20_000), rows(DISTRIBUTIONS, 20_000, "float32"), [np.arange(20_000) % 2]], dtype=np.float32
    )
    with forced(SMALL_STATISTICS, replace(GPU_FORMS[path], **changes)):
        for nan in ("omit", "propagate"):
            check_quantile(device, x, [0.3, 0.5, 1, 0], path, axis=1, nan=nan)
        check_partition(device, x, (5, 10_000, 19_999), path)


@pytest.mark.compiled_together
def test_a_gpus_network(device):
    with forced(SMALL_STATISTICS):
        check_quantile(device, spotted(9).repeat(100, 0).T.copy(), Q, "network", axis=0, nan="omit")


@pytest.mark.parametrize(
    "selecting", [None, pytest.param(GPU_FORMS["gvr"], marks=pytest.mark.exhaustive)], ids=["split", "block"]
)
def test_a_guess_misses_only_where_the_row_is_built_to_fool_it(device, selecting):
    x = spotted(70_001)[:2]
    with tuned(device, selecting):
        assert events_of(check_quantile, device, x, 0.5, axis=1, nan="omit")["kGuessMissed"] == 0
        x[:, places_for(dpsort.explain(dpsort.median, device.put(x), axis=1), 70_001, 35_001)] = 1e9
        check_quantile(device, x, [0.2, 0.5, 0.95], axis=1, nan="omit")
        assert events_of(check_quantile, device, x, 0.5, axis=1, nan="omit")["kGuessMissed"] >= 2


@pytest.mark.exhaustive
def test_64_bit_indices(device):
    with tuned(device, narrow_index_limit=1):
        check_quantile(device, spotted(20_001), 0.4, "split_gvr", axis=1, nan="omit")
        check_partition(device, spotted(20_001), 777, "split_gvr")


@given(
    st.integers(1, 400),
    st.lists(st.floats(0, 1, allow_subnormal=False) | st.integers(0, 20).map(lambda n: n / 20), min_size=2),
)
def test_places_are_rounded_as_numpys_are(device, length, q):
    x = np.arange(length, dtype=np.int64)
    for interpolation in INTERPOLATIONS:
        found = dpsort.quantile(device.put(x), q, interpolation=interpolation)
        np.testing.assert_array_equal(device.get(found), np.quantile(x, q, method=interpolation))


def test_places_past_2_to_the_24(device):
    x = np.arange(2**24 + 9, dtype=np.int32).view(np.float32)[::-1]  # Distinct floats, whose bits are their places.
    q = np.array([1 / 3, 0.9999999, 1], np.float32)
    found = device.get(dpsort.quantile(device.put(x.copy()), device.put(q), interpolation="higher"))
    assert found.view(np.int32).tolist() == np.ceil(q.astype(np.float64) * (len(x) - 1)).tolist()


@pytest.mark.parametrize("length", [*range(1, 18), 24, 25, 33, 64, 65])
def test_a_median_across_a_stack_has_numpys_bits(device, length):
    x = generate("normal", (length, 13, 11), "float32")
    assert_same_bits(device.get(dpsort.median(device.put(x), axis=0)), np.median(x, axis=0))


def test_a_stack_is_read_in_place():
    for facts in (H100, devices.PVC, devices.ARC_A):
        plan = plan_on(facts, dpsort.median, Shaped((9, 2000, 2000), "float32"), axis=0)
        assert (len(plan.launches), plan.copies, plan.scratch_bytes) == (1, (), 0)


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", [None, 1, -1, (0, 1), (3, 1), (0, 2, 3), ()])
def test_any_axes_of_any_view(device, axis, keepdims):
    x = generate("normal", (5, 6, 8, 7), "float32")
    for view in (x, x[::-1, :, ::2].transpose(1, 0, 3, 2)):
        check_quantile(device, view, [0.3, 0.5], axis=axis, keepdims=keepdims)


@pytest.mark.parametrize("q", [np.array(0.3), np.array([[0.1, 1], [0.5, 0]], np.float32), np.float16([0.6875])])
def test_q_on_the_device(device, q):
    check_quantile(device, generate("normal", (3, 301), "float32"), q, axis=1)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("path", LENGTHS)
def test_q_out_of_range_on_the_device_gives_nan(device, path, dtype):
    x = np.arange(LENGTHS[path], dtype=np.float32)
    q = np.array([5, np.nextafter(1, 2, dtype=dtype), -1e-9, np.inf, np.nan, -0.0, 1], dtype)
    with tuned(device):
        found = device.get(dpsort.quantile(device.put(x), device.put(q)))
    np.testing.assert_array_equal(found, [*[np.nan] * 5, 0, x[-1]])


def test_very_many_q_are_found_by_sorting(device):
    x, q = generate("normal", 70_001, "float32"), np.linspace(0, 1, 300).tolist()
    with tuned(device):
        check_quantile(device, x, q)
        assert dpsort.explain(dpsort.quantile, device.put(x), q).path == "sort"


def test_infinities_nans_and_nothing(place):
    def quantile(values, q, dtype=np.float32, **options):
        return place.get(dpsort.quantile(place.put(np.array(values, dtype)), q, **options))

    assert quantile([0, np.inf], [0.4, 0.6, 0]).tolist() == [np.inf, np.inf, 0]
    assert quantile([-np.inf, -np.inf, 1], [0.1, 0.9, 1]).tolist() == [-np.inf, -np.inf, 1]
    assert quantile([-3e38, 3e38], [0.5, 0.75]) == pytest.approx([0, 1.5e38])
    assert np.isnan(quantile([6, 4, 2, np.nan], 0.5))
    assert quantile([6, 4, 2, np.nan], 0.5, nan="omit") == 4
    assert np.isnan(quantile([[], []], [0.5], np.int64, axis=1)).tolist() == [[True, True]]
    assert quantile([1, 2], []).shape == (0,)
    assert quantile(7, 0.2) == 7


@pytest.mark.parametrize("axis", [0, -1, (0,)])
def test_a_0_d_array_is_a_row_of_one(place, axis):
    x = place.put(np.array(7, np.float32))
    assert_same_bits(place.get(dpsort.median(x, axis=axis, keepdims=True)), np.float32(7))
    assert place.get(dpsort.quantile(x, [0.1, 1], axis=axis)).tolist() == [7, 7]


def test_a_median_of_the_least_and_greatest_floats(device):
    x = np.array([[1, 5], [0x7F7F_FFFD, 0x7F7F_FFFF]], np.uint32).view(np.float32)
    assert device.get(dpsort.median(device.put(x), axis=1)).view(np.uint32).tolist() == [3, 0x7F7F_FFFE]


def test_the_type_of_the_result(device):
    x = np.array([1, 2**24 + 3], np.int64)
    assert_same_bits(device.get(dpsort.median(device.put(x), float_dtype="float32")), np.float32(2**23 + 2))
    found = dpsort.quantile(device.put(np.array([0, 1], np.float32)), 0.1, float_dtype=np.float64)
    assert_same_bits(device.get(found), np.float64(0.1))
    for facts, arithmetic in ((devices.ARC_A, "float"), (devices.PVC, "double")):
        assert arithmetic in plan_on(facts, dpsort.median, Shaped((9,), "int32")).launches[0].kernel.parameters
    with pytest.raises(ValueError, match="has no float64 arithmetic"):
        plan_on(devices.ARC_A, dpsort.median, Shaped((9,), "float64"))


def test_a_gradient_into_a_view_that_needs_a_layout_copy(device):
    x, grad = generate("normal", (2, 2, 2, 5), "float32"), np.ones((2, 2, 2), np.float32)
    arguments = device.put(grad), device.put(x)
    options = {"axis": -1, "out": device.put(np.ones((3, 3, 3, 5), np.float32)[:2, :2, :2])}
    plan = dpsort.explain(quantile_backward, *arguments, **options)
    assert plan.copies == ("out",)
    found = quantile_backward(*arguments, **options, workspace=device.junk(plan.scratch_bytes, np.uint8).array)
    assert_same_bits(device.get(found), (x == np.median(x, -1, keepdims=True)).astype(np.float32))


def test_out_may_be_the_input(device):
    host = generate("normal", (3, 3), "float32")
    x = device.put(host)
    dpsort.quantile(x, [0, 0.5, 1], axis=1, out=x)
    assert_same_bits(device.get(x), np.sort(host).T)


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
@pytest.mark.parametrize("count", [1, 3, 8])
def test_a_long_rows_scratch_and_reads(dtype, count):
    cards = [H100, devices.PVC, replace(H100, family="cpu"), *[devices.ARC_A] * (dtype != "float64")]
    for facts, length in itertools.product(cards, (10**6, 10**8, 2**31 - 1)):
        plan = plan_on(facts, dpsort.quantile, Shaped((length,), dtype), [0.5] * count)
        assert plan.scratch_bytes < length * np.dtype(dtype).itemsize / 4 + 16e6
    plan = plan_on(H100, dpsort.quantile, Shaped((10**9,), "float32"), [0.5] * count)
    assert sum(each.kernel.name == "GridGuess" for each in plan.launches) <= -(-count // 4)


@pytest.mark.parametrize(
    ("x", "options", "error", "message"),
    [
        (np.ones(3), {"q": 1.5}, ValueError, "q must be from 0 to 1, got 1.5"),
        (np.ones(3), {"q": [0.5, np.nan]}, ValueError, "q must be from 0 to 1, got nan"),
        (np.ones(3), {"q": ["a"]}, TypeError, "q must be a real number"),
        (np.ones(3), {"q": np.array([5, 50, 95])}, ValueError, "q must be from 0 to 1, got 5"),
        (np.ones(3), {"axis": 1}, np.exceptions.AxisError, "out of bounds"),
        (np.ones(3), {"axis": 2**31}, np.exceptions.AxisError, "out of bounds"),
        (np.ones(3), {"axis": (0, -(2**70))}, np.exceptions.AxisError, "out of bounds"),
        (np.ones(()), {"axis": 1}, np.exceptions.AxisError, "out of bounds"),
        (np.ones(()), {"axis": (0, -1)}, ValueError, "repeated axis"),
        (dpsort.ArraySpec((3,), "float32"), {"q": dpsort.ArraySpec((1,), "int64")}, TypeError, "q has dtype int64"),
        (np.ones((3, 3)), {"axis": (0, -2)}, ValueError, "repeated axis"),
        (np.ones(3), {"axis": 0.0}, TypeError, "axis must be an integer"),
        (np.ones(3), {"interpolation": "cubic"}, ValueError, "interpolation must be one of"),
        (np.ones(3), {"nan": "last"}, ValueError, "nan must be one of"),
        (np.ones(3), {"float_dtype": "int32"}, TypeError, "float_dtype must be"),
        (np.ones(3, complex), {}, TypeError, "x has dtype complex128"),
        (np.ones(0, int), {"interpolation": "lower"}, ValueError, "which int64 can't hold"),
    ],
)
def test_bad_arguments(x, options, error, message):
    with pytest.raises(error, match=message):
        dpsort.explain(dpsort.quantile, x, **{"q": 0.5, **options})


@pytest.mark.parametrize("form", [*GPU_FORMS, "own"])
def test_pytorchs_median_on_each_path(device, form):
    if form == "team" and not has_clusters(device):
        pytest.skip("needs clusters")
    x = np.concatenate([spotted(20_001), rows(("sixteen_values", "nans_and_zeros", "all_equal"), 20_001, "float32")])
    with forced(*[GPU_FORMS[form]] if form in GPU_FORMS else []):
        check_kth_or_nan(device, x, None if form == "own" else form)
        check_kth_or_nan(device, x[:, :300].copy())


@pytest.mark.parametrize("length", [1, 2, 7, 16, 64])
def test_pytorchs_median_of_short_rows(device, length):
    x = np.concatenate([spotted(length), generate("nans_and_zeros", (200, length), "float32").round()])
    check_kth_or_nan(device, x, "network")
    check_kth_or_nan(device, generate("sixteen_values", (200, length), "int16"), "network")
