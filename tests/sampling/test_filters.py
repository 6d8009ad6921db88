"""What is kept, against float64."""

import itertools
import re

import ml_dtypes
import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from dpsort import sampling
from dpsort.backends.source import DEVICE_CODE
from dpsort.plans.tuning import select
from tests.sampling.reference import check_filters
from tests.support.debug import events_of
from tests.support.planning import H100, Shaped, plan_on
from tests.support.reference import assert_same_bits
from tests.support.tunings import has_clusters

pytestmark = pytest.mark.xdist_group("sampling")

ON_CHIP = max(row.sampling_tiles[0].capacity for row in select.TABLE.values())
LONG = 3 * ON_CHIP + 5
MIXED = np.array([*itertools.product((0, 0.6, 1.7), (0, 1, 40, 2000, 2 * ON_CHIP), (0.05, 0.9, 1), (0, 0.03))])


def floats(*values):
    return np.array([values], np.float32)


def rows_of(kind, rows, length, dtype=np.float32):
    x = generate("normal", (rows, length), "float32")
    if kind == "peaked":
        x *= 4
    if kind == "tied":
        x = x.round()
    if kind == "crowded":  # One far token stretches the bins, so that one of them holds nearly all the others.
        x = np.where(np.arange(length) == 7, -30, 5 + x * 1e-4)
    if kind == "masked":
        x = np.where(x > 2, x, np.where(x > -1, -np.inf, np.nan))
    return x.astype(dtype)


def mixed_settings(rows=MIXED):
    temperature, top_k, top_p, min_p = rows.T.astype(np.float32, order="C")
    return {"temperature": temperature, "top_k": top_k.astype(np.int32), "top_p": top_p, "min_p": min_p}


@pytest.mark.parametrize("kind", ["flat", "peaked", "tied", "crowded", "masked"])
def test_one_batch_mixes_every_setting(device, kind):
    counts = check_filters(device, rows_of(kind, len(MIXED), LONG), **mixed_settings())
    assert kind == "masked" or max(counts) == LONG


@pytest.mark.exhaustive
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_16_bit_logits(device, dtype):
    check_filters(device, rows_of("peaked", len(MIXED), LONG, dtype), **mixed_settings())
    assert check_filters(device, np.array([[1, 3, 2]], dtype), top_p=1e-3) == [1]


@pytest.mark.parametrize("length", [1, 2, 31, 257, 2048, 3073])
def test_short_vocabularies(place, length):
    check_filters(place, rows_of("peaked", len(MIXED), length), **mixed_settings())


@pytest.mark.exhaustive
def test_a_small_nucleus_is_written_from_the_chip(device):
    length = LONG * (8 if device.backend == "cuda" and has_clusters(device) else 1)  # A cluster holds more.
    for kind, reads_again in (("peaked", False), ("flat", True)):
        events = events_of(check_filters, device, rows_of(kind, 1, length), top_p=0.9)
        assert bool(events["kLogitsReread"]) == reads_again


def test_a_nucleus_of_equal_tokens_far_past_the_chip(device):
    logits = np.zeros((3, 151_936), np.float32)
    assert check_filters(device, logits, top_p=np.array([0.25, 0.5, 0.75])) == [37_984, 75_968, 113_952]


def test_top_k_cuts_a_run_of_ties_that_fills_the_chip_exactly(device):
    most_sorted = int(re.search(r"kMostSorted = (\d+)", (DEVICE_CODE / "sampling/mass_search.hpp").read_text())[1])
    sizes = {tile.capacity - 2 * most_sorted for row in select.TABLE.values() for tile in row.sampling_tiles}
    top_k = np.array([size + more for size in sorted(sizes) for more in (-1, 0, 1)], np.int32)
    assert check_filters(device, np.zeros((len(top_k), LONG), np.float32), top_k=top_k) == top_k.tolist()


def test_top_k_on_both_sides_of_each_way_of_sorting(device):
    top_k = np.array([2, 95, 127, 128, 129, 500, 1023, 1024, 1025], np.int32)
    for kind in ("flat", "tied", "masked"):
        check_filters(device, rows_of(kind, len(top_k), 4000), top_k=top_k, top_p=0.99)


def test_ties_go_to_the_lower_index_alone_and_in_a_batch(device):
    for rows in (1, 300):
        masked = sampling.mask_logits(device.put(floats(5, 4, 4, 4, 0).repeat(rows, 0)), top_k=2)
        assert_same_bits(device.get(masked), floats(5, 4, -np.inf, -np.inf, -np.inf).repeat(rows, 0))


def test_the_ends_of_each_range(device):
    faint = floats(0, *[np.log(1e-9)] * 20, -1e30)
    assert check_filters(device, faint, top_p=1) == [22]
    assert check_filters(device, faint, min_p=1e-10) == [21]
    for settings in ({"top_p": 1e-8}, {"top_p": 0}, {"top_p": 1e-44}, {"temperature": 0}, {"top_k": 1}):
        assert check_filters(device, floats(1, 2, 2, 0), **settings) == [1]
    assert check_filters(device, floats(1, 2, 2, 0), min_p=1) == [2]
    for temperature in (1e-50, 1e-30, 3e38):
        assert check_filters(device, floats(1, 2, 2, 0), temperature=temperature, top_k=-3) == [4]


@pytest.mark.parametrize(("dtype", "tiny"), [(np.float64, 1e-46), (np.float64, 5e-324), (np.float32, 1e-45)])
def test_a_tiny_setting_in_an_array_is_not_zero(device, dtype, tiny):
    logits, given = np.tile(floats(1, 2, 2, -1e4), (3, 1)), np.array([tiny, 0, -0.0], dtype)
    assert check_filters(device, logits, min_p=given) == [3, 4, 4]
    found = device.get(sampling.probs(device.put(logits), temperature=device.put(given)))
    assert found.tolist() == [[0, 0.5, 0.5, 0], [0, 1, 0, 0], [0, 1, 0, 0]]


def test_a_share_that_is_met_exactly_needs_no_further_token(device):
    counts = [check_filters(device, floats(*[3] * 10), top_p=tenths / 10)[0] for tenths in range(1, 11)]
    assert counts == list(range(1, 11))


def test_infinities_and_rows_with_nothing_to_keep(device):
    inf, nan = np.inf, np.nan
    logits = np.array([[1, 2, 3], [nan] * 3, [-inf] * 3, [inf, 9, inf], [nan, -inf, -0.0], [0, -inf, nan]], np.float32)
    assert check_filters(device, logits) == [3, 0, 0, 3, 1, 1]
    assert check_filters(device, logits, top_k=2, top_p=0.6, min_p=0.1) == [1, 0, 0, 2, 1, 1]
    assert device.get(sampling.sample(device.put(np.zeros((2, 0), np.float32)), seed=0)).tolist() == [-1, -1]


def test_hostile_settings_are_clamped(device):
    logits, inf, nan = device.put(rows_of("peaked", 4, 5000)), np.inf, np.nan
    for name, given, meant in [
        ("temperature", [nan, -1, -inf, inf], [1, 0, 0, 3e38]),
        ("top_p", [nan, -1, inf, 1.5], [1, 0, 1, 1]),
        ("min_p", [nan, -inf, 1e300, -0.0], [0, 0, 1, 0]),
        ("top_k", [-(2**63), 2**63 - 1, 2**32 + 1, -1], [0, 0, 0, 0]),
    ]:
        found, expected = (sampling.probs(logits, **{name: device.put(each)}) for each in np.array([given, meant]))
        assert_same_bits(device.get(found), device.get(expected))


@pytest.mark.parametrize(("real", "whole"), [("float64", "int64"), ("float16", "uint8"), ("bfloat16", "int16")])
def test_settings_of_any_type_for_any_leading_axes(device, real, whole):
    place, host = device.having(np.dtype(real)), rows_of("flat", 6, 500).reshape(2, 3, 500)
    top_p, top_k = np.array([0.3, 0.8], real), np.arange(90, 96, dtype=whole).reshape(2, 3)
    settings = {"top_p": top_p, "top_k": top_k.T.copy().T, "temperature": np.array(0.5, real)}
    found = place.get(sampling.probs(place.put(host), **{name: place.put(each) for name, each in settings.items()}))
    for i, j in np.ndindex(2, 3):
        alone = sampling.probs(place.put(host[i, j]), top_p=float(top_p[i]), top_k=top_k[i, j], temperature=0.5)
        assert_same_bits(found[i, j], place.get(alone))


@pytest.mark.parametrize("settings", [{"top_p": 0.9}, {"top_k": 50}], ids=str)
def test_views_and_in_place(place, settings):
    host = rows_of("peaked", 4, 3001)
    expected = place.get(sampling.mask_logits(place.put(host[:, 1:].copy()), **settings))
    for view in (host[:, 1:], np.asfortranarray(host[:, 1:])):
        logits = place.put(view)
        assert sampling.mask_logits(logits, **settings, out=logits) is logits
        assert_same_bits(place.get(logits), expected)


def test_one_launch_of_one_kernel_and_no_scratch():
    logits, kernels = Shaped((64, 151_936), "float32"), set()
    for function, settings in [
        (sampling.sample, {"seed": 1, "top_k": 50}),
        (sampling.sample, {"seed": Shaped((64,), "int64"), "top_p": Shaped((64,), "float32")}),
        (sampling.mask_logits, {"min_p": 0.1}),
        (sampling.probs, {}),
    ]:
        plan = plan_on(H100, function, logits, **settings)
        (launch,) = plan.launches
        assert plan.scratch_bytes == 0
        kernels.add((launch.kernel, launch.fields))
    assert len(kernels) == 1


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"temperature": -0.1}, ValueError, "temperature must be at least 0, got -0.1"),
        ({"temperature": np.inf}, ValueError, "temperature must be finite"),
        ({"top_p": 1.01}, ValueError, "top_p must be from 0 to 1, got 1.01"),
        ({"top_p": np.nan}, ValueError, "top_p must be finite"),
        ({"min_p": -1}, ValueError, "min_p must be from 0 to 1"),
        ({"top_k": 2.0}, TypeError, "top_k must be an integer"),
        ({"top_k": True}, TypeError, "top_k must be an integer"),
        ({"top_k": np.ones(2, np.float32)}, TypeError, "top_k has dtype float32"),
        ({"top_p": np.ones(2, np.int32)}, TypeError, "top_p has dtype int32"),
        ({"top_p": np.ones(3)}, ValueError, r"top_p has shape \(3,\); it must have that of the rows, \(2,\)"),
        ({"top_p": [0.1, 0.2]}, TypeError, "top_p must be a dpnp.ndarray"),
        ({"seed": 2**64}, ValueError, "seed must be from"),
        ({"seed": 0.5}, TypeError, "seed must be an integer"),
        ({"seed": None}, TypeError, "seed must be"),
        ({"step": -1}, ValueError, "step must be from 0"),
        ({"index_dtype": "uint8"}, TypeError, "index_dtype must be"),
    ],
)
def test_bad_settings(settings, error, message):
    with pytest.raises(error, match=message):
        dpsort.explain(sampling.sample, np.zeros((2, 3), np.float32), **{"seed": 0, **settings})


def test_bad_logits():
    with pytest.raises(TypeError, match="logits has dtype float64"):
        sampling.probs(np.zeros(3))
    with pytest.raises(ValueError, match="it needs a last axis"):
        sampling.probs(np.zeros((), np.float32))


@pytest.mark.only("cupy")
def test_a_clusters_first_block_outlasts_the_reads_of_its_memory(place):
    """If it doesn't, the launch fails now and then."""
    logits = generate("normal", (1, 1 << 17), "float32")
    on_device = place.put(logits)
    results = [sampling.mask_logits(on_device, top_k=50) for _ in range(500)]
    expected = np.where(logits >= np.sort(logits)[:, -50:-49], logits, np.float32("-inf"))
    assert_same_bits(place.get(results[-1]), expected)
