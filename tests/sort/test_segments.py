"""`segments=`: each size class, what lies outside all segments, and offsets that make no sense."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dpsort
from benchmarks.distributions import generate
from dpsort.dtypes import KEY_TYPES
from dpsort.engine.calls import Caller
from dpsort.engine.definition import Array, Definition, Result
from dpsort.plans.offsets import raise_offsets
from dpsort.plans.plan import Choice
from dpsort.plans.tuning import forced
from tests.sort.checks import (
    check_argsort,
    check_sort,
    check_sort_by_key,
    check_sort_with_indices,
    random_items,
    small_tunings,
)
from tests.support.reference import assert_same_bits
from tests.support.tunings import EAGER_PARTITION, TWO_CLASS_GPU

LENGTHS = [0, 1, 2, 0, 0, 63, 64, 65, 383, 384, 385, 767, 768, 769, 5000, 1, 9001, *range(70), 0]


def offsets_of(lengths, first=0, dtype="int64"):
    return (first + np.cumsum([0, *lengths])).astype(dtype)


@small_tunings
@pytest.mark.parametrize("method", ["onesweep", pytest.param("partition", marks=pytest.mark.exhaustive)])
@pytest.mark.compiled_together
def test_every_size_class_in_one_call(device, tuning, method):
    segments = offsets_of(LENGTHS, first=7)
    with forced(tuning, replace(EAGER_PARTITION, passes=(2,))):
        for name in ("nans_and_zeros", "sixteen_values", "all_equal"):
            x = generate(name, segments[-1] + 11, "float32")
            check_sort_with_indices(device, x, segments=segments, method=method)
            check_argsort(device, x, segments=segments, descending=True, index_dtype="int32", method=method)
            check_sort_by_key(device, x, random_items(x.shape, "uint32"), segments=segments, method=method)


@pytest.mark.only("cuda")
@pytest.mark.parametrize("method", ["onesweep", "partition"])
def test_size_classes_with_a_kernel_each(device, method):
    test_every_size_class_in_one_call(device, TWO_CLASS_GPU, method)


@small_tunings
@pytest.mark.parametrize("length", [1, 65, 385, 769])
@pytest.mark.exhaustive_for("gpu")
@pytest.mark.compiled_together
def test_lists_as_full_as_they_can_be(device, tuning, length):
    x = generate("normal", 33 * length, "float32")
    with forced(tuning, EAGER_PARTITION):
        check_argsort(device, x, segments=offsets_of([length] * 33), method="partition")


@small_tunings
@pytest.mark.exhaustive_for("gpu")
@settings(max_examples=25)
@given(cuts=st.lists(st.integers(-50, 3050), max_size=12), descending=st.booleans())
def test_any_offsets_in_order(device, tuning, cuts, descending):
    x = generate("zipf", 3000, "float32")
    with forced(tuning, EAGER_PARTITION):
        check_argsort(device, x, segments=np.array(sorted(cuts), np.int32), descending=descending, method="partition")


@small_tunings
@pytest.mark.parametrize("offsets", [[0, 3000, 0, 3000] * 50, [5, 4], [0, 100, 2**62, 200], [2000, -1, 3000]], ids=len)
@pytest.mark.exhaustive_for("gpu")
def test_an_offset_is_raised_to_the_one_before(device, tuning, offsets):
    x = generate("normal", 3000, "float32")
    with forced(tuning, EAGER_PARTITION):
        check_sort_with_indices(device, x, segments=np.array(offsets), method="partition")


@pytest.mark.compiled_together
def test_0_3_2_4_is_0_3_3_4(device):
    x, segments = device.put(np.array([4, 3, 2, 1], np.float32)), device.put(np.array([0, 3, 2, 4]))
    assert device.get(dpsort.sort(x, segments=segments)).tolist() == [2, 3, 4, 1]


@pytest.mark.parametrize("count", [0, 1, 4096, 4097, 70_001])
def test_offsets_are_raised_across_tiles_and_groups(device, count):
    offsets = np.arange(count) + np.random.default_rng(0).integers(-9, 9, count)
    offsets[5::20_000] += 13_000
    check_sort(device, generate("normal", 80_000, "float32"), segments=offsets)


def test_offsets_past_2_to_the_32_stay_wide(device):
    given = np.array([7, 2**32 + 5, 9, 2**40])
    offsets, out = device.put(given), device.put(np.zeros(4, np.uint64))

    def raised(offsets: Array, *, out=None, workspace=None):
        def plan(builder, outputs):
            builder.copy(outputs[0].packed(raise_offsets(builder, offsets, 2**33).address), outputs[0])
            return Choice("", "")

        return plan

    Caller(Definition(raised, lambda **_: Result((4,), KEY_TYPES["uint64"]))).execute((offsets,), {"out": out})
    assert device.get(out).tolist() == [7, 2**32 + 5, 2**32 + 5, 2**33]


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint32", "uint64"])
@pytest.mark.compiled_together
def test_any_integer_offsets(device, dtype):
    offsets = np.array([3, 9, 3, 9, 20, 9, 120, 9, np.iinfo(dtype).max], dtype)[::2]
    check_sort(device, generate("uniform", 200, "int32"), segments=offsets)


@pytest.mark.compiled_together
def test_the_devices_own_tuning(place):
    segments = offsets_of([*np.random.default_rng(0).integers(0, 40, 3000), 700, 3000, 12_000, 400_000, 150_000])
    x = generate("normal", segments[-1], "float32")
    check_sort(place, x, segments=segments)
    keys = place.put(x)
    _, (first, second) = dpsort.sort_by_key(keys, (keys, keys), segments=place.put(segments))
    dpsort.sort(keys, segments=place.put(segments), out=keys)
    expected = np.concatenate([np.sort(each) for each in np.split(x, segments)])
    for found in (keys, first, second):
        assert_same_bits(place.get(found), expected)


@pytest.mark.parametrize(
    ("shape", "offsets", "options", "error", "message"),
    [
        ((2, 3), np.array([0, 3]), {}, ValueError, "segments needs 1-D keys"),
        (6, np.array([[0, 3]]), {}, ValueError, r"segments has shape \(1, 2\)"),
        (6, np.array([0, 3], np.float32), {}, TypeError, "segments has dtype float32"),
        (6, np.array([0, 3]), {"method": "counting"}, ValueError, "with no segments"),
    ],
)
def test_bad_segments(device, shape, offsets, options, error, message):
    with pytest.raises(error, match=message):
        dpsort.sort(device.put(np.zeros(shape, np.uint8)), segments=device.put(offsets), **options)
