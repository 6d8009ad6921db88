"""The paths for very short rows, and for a large share of a row: a lane each, and a sort that keeps a part."""

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import DISTRIBUTIONS, generate
from dpsort.plans.tuning import forced
from dpsort.plans.tuning.short_rows import TABLE
from tests.select.checks import check_kth_value, check_top_k, small_tuning
from tests.select.test_segments import check_segments
from tests.support.tunings import SMALL_GPU


def suite(length, dtype="float32", rows=20):
    return np.concatenate([generate(name, (rows, length), dtype) for name in DISTRIBUTIONS])


@pytest.mark.parametrize("length", [1, 4, 9, 32])
@pytest.mark.compiled_together
def test_a_lane_takes_any_k(device, length):
    x = suite(length)
    for k in range(1, length + 1):
        for sorted in (True, False, "index"):
            check_top_k(device, x, k, sorted=sorted, method="lane")
        check_kth_value(device, x, k - 1, method="lane")
    check_top_k(device, x, length // 2, sorted=True, mode="smallest", index_dtype="int64", method="lane")


@pytest.mark.parametrize("dtype", ["uint8", "int64"])
@pytest.mark.compiled_together
def test_a_lane_tells_the_worst_key_from_none(device, dtype):
    x = suite(9, dtype)
    x[::2, 1:] = np.iinfo(dtype).min
    check_top_k(device, x, 8, sorted=True, lengths=np.arange(len(x)) % 11, method="lane")


@pytest.mark.parametrize("sorted", [False, True, "index"])
@pytest.mark.compiled_together
def test_a_lane_pads_short_rows_and_takes_segments(device, sorted):
    x = suite(9)
    for k in (3, 12):
        check_top_k(device, x, k, sorted=sorted, lengths=np.arange(len(x)) % 12 - 1, method="lane")
    check_segments(device, x.ravel()[:9], np.array([0, 0, 1, 5, 9]), 3, sorted, method="lane")


@pytest.mark.compiled_together
def test_a_gpus_lanes_write_their_winners_together(device):
    x = suite(9, rows=25)
    lengths = np.arange(len(x)) % 12 - 1
    with forced(TABLE["sycl-gpu"]):
        assert dpsort.explain(dpsort.top_k, device.put(x), 4, method="lane").launches[0].kernel.parameters[-1]
        for k in (4, 7, 9):
            for sorted in (True, False, "index"):
                check_top_k(device, x, k, sorted=sorted, lengths=lengths, method="lane")


@pytest.mark.parametrize("length", [2, 37, 300])
@pytest.mark.exhaustive_for("300")
@pytest.mark.compiled_together
def test_a_sort_writes_only_the_wanted_places(device, length):
    x = suite(length, rows=3)
    with small_tuning(), forced(SMALL_GPU):
        for k in (1, length // 2, length - 1, length):
            check_top_k(device, x, k, sorted=True, index_dtype="int64", method="sort")
            check_top_k(device, x, k, mode="smallest", method="sort")
            check_kth_value(device, x, k - 1, method="sort")


def test_a_sort_takes_a_long_row_only_whole(device):
    x = generate("nans_and_zeros", (2, 70_001), "float32")
    check_top_k(device, x, 70_001, sorted=True, nan="largest", method="sort")
    with pytest.raises(ValueError, match=r"'sort' takes rows of up to \d+ keys, or all of a longer one, here"):
        dpsort.top_k(device.put(x), 70_000, method="sort")
    with pytest.raises(ValueError, match="'sort' takes whole rows, with sorted=True or False"):
        dpsort.top_k(device.put(x), 5, sorted="index", method="sort")


@pytest.mark.exhaustive
@pytest.mark.parametrize("length", [1025, 2048])
def test_a_sub_group_takes_rows_past_1024(device, length):
    for k, sorted in ((10, True), (20, False)):
        check_top_k(device, suite(length, rows=1), k, sorted=sorted, method="subgroup")


@pytest.mark.only("dpnp")
def test_many_tiny_rows_get_a_lane_each_on_a_cpu_too(device):
    x = suite(9, rows=2000)
    assert dpsort.explain(dpsort.top_k, device.put(x), 5).path == "lane"
    check_top_k(device, x, 5, sorted=True)
