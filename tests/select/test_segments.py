"""`top_k` of segments, and a k past the length."""

from dataclasses import replace

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from dpsort.plans.select import segments
from dpsort.plans.tuning import forced, short_rows
from tests.select.checks import LONGEST_ROW, check_top_k, expected_indices, index_order, small_tuning, worst_value
from tests.select.test_paging import each_order, each_path
from tests.support.calling import call_guarded
from tests.support.planning import H100, Shaped, plan_on
from tests.support.reference import assert_same_bits, take


def check_segments(place, x, offsets, k, sorted, **options):
    rows = np.broadcast_to(x, (len(offsets) - 1, len(x)))
    raised = np.maximum.accumulate(offsets)
    wanted = expected_indices(rows, k, starts=raised[:-1], ends=raised[1:], by_index=sorted is not True)
    wanted = np.where(wanted < 0, -1, wanted + np.clip(raised[:-1, None], 0, None))
    wanted_values = np.append(x, worst_value(x.dtype, "largest"))[wanted]
    options |= {"segments": offsets, "sorted": sorted}
    values, indices = call_guarded(place, dpsort.top_k, [x, k], [wanted_values, wanted], **options)
    if sorted is False:
        values, indices = take(values, index_order(indices)), take(indices, index_order(indices))
    assert_same_bits(indices, wanted)
    assert_same_bits(values, wanted_values)


@each_path
@each_order
@pytest.mark.compiled_together
def test_each_segment_has_its_own_winners(device, path, sorted):
    n = LONGEST_ROW[path]
    offsets = np.array([-3, 0, 1, 200, 401, n - 9, 50, n + 7, n + 8])  # 50 is raised to the one before.
    with small_tuning():
        check_segments(device, generate("nans_and_zeros", n, "float32"), offsets, 200, sorted, method=path)


@pytest.mark.parametrize(("length", "offsets"), [(0, [0, 5]), (9, [4]), (9, [2, 5]), (9, [0, 4, 9])])
@pytest.mark.compiled_together
def test_few_keys_or_segments_and_a_k_past_them(place, length, offsets):
    strided = np.repeat(offsets, 2)[::2]
    check_segments(place, generate("normal", length, "float32"), strided, 12, sorted=True)


@each_order
@pytest.mark.parametrize("dtype", ["float32", pytest.param("complex128", marks=pytest.mark.exhaustive)])
def test_with_lengths_k_may_pass_the_columns(device, dtype, sorted):
    x, lengths = generate("nans_and_zeros", (3, 30), dtype), np.array([99, 4, 0])
    check_top_k(device, x, 50, lengths=lengths, sorted=sorted)
    values, indices = dpsort.top_k(device.put(x[:, :0]), 2, lengths=device.put(lengths), sorted=sorted)
    assert_same_bits(device.get(values), np.full((3, 2), worst_value(x.dtype, "largest")))
    assert (device.get(indices) == -1).all()


def mixed_lengths():
    """Some of each class. Most are short, so that there are as many classes as there can be."""
    lengths = [*[*range(40)] * 70, *range(60, 1000, 61), *range(1100, 4000, 700), 5000, 9000, 70_000]
    return np.random.default_rng(0).permutation(lengths)


@each_order
@pytest.mark.parametrize(
    ("shares", "longest"), [({1: 1.0, 4: 1.0}, "team"), ({1: 1.0}, "split_gvr")], ids=["cluster", "split"]
)
@pytest.mark.parametrize(("lane_rows", "shortest"), [(0, "lane"), (1 << 20, "subgroup")], ids=["lane", "subgroup"])
def test_each_class_of_lengths_gets_its_own_launch(device, lane_rows, shortest, shares, longest, sorted, monkeypatch):
    monkeypatch.setattr(segments, "_FEW_PER_UNIT", 0)
    offsets = np.cumsum([0, *mixed_lengths()])
    x = generate("nans_and_zeros", offsets[-1], "float32")
    with (
        small_tuning(cluster_shares=shares, serial_capacity=0, cluster_keys=1 << 20),
        forced(replace(short_rows.TABLE["hopper"], lane_rows=lane_rows)),
    ):
        reason = dpsort.explain(dpsort.top_k, device.put(x), 3, segments=device.put(offsets)).reason
        paths = [each.split()[0] for each in reason.split("; ")]
        assert paths == [shortest, "subgroup", "subgroup", "subgroup", "on_chip", "gvr", longest]
        check_segments(device, x, offsets, 3, sorted)
        check_segments(device, x, offsets[::100], 600, sorted)


def launches_for(length, count):
    plan = plan_on(H100, dpsort.top_k, Shaped((length,), "float32"), 10, segments=Shaped((count + 1,), "int32"))
    return [each.kernel.name for each in plan.launches], plan.scratch_bytes


def test_a_few_segments_need_no_list_and_many_need_little_scratch():
    assert launches_for(1 << 20, 4)[0] == ["RaiseOffsets", "RowSelect"]
    assert launches_for(1 << 28, 100_000)[1] < 5 * 4 * 100_000


def test_bad_arguments():
    x, offsets = np.zeros(9, np.float32), np.array([0, 9])
    for keys, options, error, message in [
        (x.reshape(3, 3), {}, ValueError, "segments needs 1-D keys"),
        (x, {"segments": offsets[:0]}, ValueError, "segments is empty"),
        (x, {"segments": x}, TypeError, "segments has dtype float32"),
        (x, {"lengths": np.array(3)}, ValueError, "segments and lengths are both given"),
        (x, {"hint": offsets}, ValueError, "segments and hint are both given"),
        (x.astype(complex), {}, TypeError, "segments needs keys of up to 64 bits"),
    ]:
        with pytest.raises(error, match=message):
            dpsort.top_k(keys, 2, **{"segments": offsets} | options)
