"""The paths for short rows or a small k: a few threads for each row, a sub-group, and a sort that keeps a part."""

from dataclasses import replace

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import DISTRIBUTIONS, generate
from dpsort.ops import selection
from dpsort.plans.plan import Choice
from dpsort.plans.select import short_rows
from dpsort.plans.select.task import Arrangement, Client, RowList
from dpsort.plans.statistics import requested_ranks
from dpsort.plans.tuning import forced
from dpsort.plans.tuning.short_rows import TABLE
from tests.select.checks import check_kth_value, check_top_k, expected_indices, small_tuning
from tests.select.test_segments import check_segments
from tests.support.reference import assert_same_bits, stable_argsort, take
from tests.support.tunings import SMALL_GPU


def suite(length, dtype="float32", rows=20):
    return np.concatenate([generate(name, (rows, length), dtype) for name in DISTRIBUTIONS])


def sharing_threads(**changes):
    """A GPU's tuning, under which a few thousand keys are shared by threads and cut into parts, on any device."""
    return forced(replace(TABLE["hopper"], **{"unit_threads": 1 << 16, "unsplit_keys": 8} | changes))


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


@pytest.mark.parametrize("length", [9, 31])
@pytest.mark.compiled_together
def test_a_gpus_lanes_write_their_winners_together(device, length):
    x = suite(length, rows=25)
    lengths = np.arange(len(x)) % (length + 3) - 1
    with sharing_threads():
        assert "stages" in dpsort.explain(dpsort.top_k, device.put(x), 7, method="lane").launches[0].fields
        for k in (7, 9, 40):
            for sorted in (True, False):
                check_top_k(device, x, k, sorted=sorted, lengths=lengths, method="lane")


@pytest.mark.parametrize(("length", "launches"), [(17, 1), (300, 1), (2000, 1), (40_001, 2)])
@pytest.mark.parametrize("k", [1, 3, 11])
@pytest.mark.compiled_together
def test_threads_share_a_row(device, k, length, launches):
    x = suite(length, rows=1)
    x[0, 2:] = np.nan  # The worst key, which must still win over a free slot.
    lengths = np.resize([length, 0, 2, 33, length - 1, length // 2], len(x))
    with sharing_threads():
        assert len(dpsort.explain(dpsort.top_k, device.put(x), k, method="lane").launches) == launches
        for given in (np.full(len(x), length), lengths, np.minimum(lengths, 40)):
            for sorted in (True, False, "index"):
                check_top_k(device, x, k, sorted=sorted, lengths=given, method="lane")


@pytest.mark.parametrize("dtype", ["float16", pytest.param("uint8", marks=pytest.mark.exhaustive)])
@pytest.mark.parametrize("unit_threads", [1, 1 << 16], ids=["whole_rows", "parts"])
def test_the_best_of_narrow_keys_is_found_beyond_the_offsets_that_pack_with_them(device, dtype, unit_threads):
    x = suite(70_001, dtype, rows=1)
    x[:3] = [[0], [1], [1]]
    x[1, [32_768, 65_536]], x[2, [32_767, 70_000]] = 0, 2
    with sharing_threads(unit_threads=unit_threads):
        for mode in ("largest", "smallest"):
            check_top_k(device, x, 1, mode=mode, method="lane")


@pytest.mark.parametrize("length", [1, 30, 500])
@pytest.mark.compiled_together
def test_a_sub_group_finds_any_rank(device, length):
    x = suite(length, rows=1)
    for k in {0, length // 3, length // 2, length - 1}:
        check_kth_value(device, x, k, method="subgroup")


def planned_as(monkeypatch, plan):
    """Hands the task of each later `top_k` or `kth_value` to `plan`, as other operations hand theirs to the kernels."""
    monkeypatch.setattr(selection, "plan_select", plan)
    return forced(object())  # Under a new row no call finds an earlier plan.


@pytest.mark.parametrize("path", ["lane", "subgroup"])
def test_a_launch_takes_only_listed_segments_that_are_short_enough(device, monkeypatch, path):
    lengths = np.random.default_rng(0).integers(0, 45, 300)
    offsets, k = np.cumsum([0, *lengths]), 5
    x = generate("nans_and_zeros", offsets[-1], "float32")
    listed = np.arange(300) if path == "lane" else np.random.default_rng(1).permutation(300)[:125]

    def plan(builder, task, method):
        words = requested_ranks.places(builder, np.uint32([len(listed), 0, *listed, 0][:302]).view(np.uint64).tolist())
        rows = RowList(words.list.plus(8), words.list, 32) if path == "subgroup" else RowList(longest=32)
        assert not short_rows.exceeded_limit(path, builder.facts, task._replace(list=rows))
        short_rows.launch(builder, path, task._replace(list=rows))
        return Choice(path, "")

    values, indices = device.junk((300, k), np.float32), device.junk((300, k), np.int64)
    expected = indices.read()
    with planned_as(monkeypatch, plan), sharing_threads(unit_threads=1):  # So few groups that they stride.
        dpsort.top_k(device.put(x), k, segments=device.put(offsets), out=(values.array, indices.array))
    best = expected_indices(np.broadcast_to(x, (300, len(x))), k, starts=offsets[:-1], ends=offsets[1:])
    taken = listed[lengths[listed] <= 32]
    expected[taken] = np.where(best < 0, -1, best + offsets[:-1, None])[taken]
    assert_same_bits(indices.read(), expected)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_sub_group_answers_a_clients_requests(device, monkeypatch, axis):
    """The client's records go to `indices`, which is given room for them."""
    x, q = generate("nans_and_zeros", (11, 100), "float32"), np.linspace(0, 1, 37).tolist()

    def plan(builder, task, method):
        fields = {"targets": requested_ranks.quantiles(builder, q, "linear", True), "found": task.indices.rows.base}
        client = Client("statistics/clients.hpp", "WriteOrderStatistics", fields, len(q))
        task = task._replace(client=client, arrangement=Arrangement.LAST_ONLY, k=50)
        with sharing_threads():
            assert short_rows.choose(builder.facts, task).path == "subgroup"
        short_rows.launch(builder, "subgroup", task)
        return Choice("subgroup", "")

    given, lengths = device.put(x if axis else x.T.copy()), device.put(np.full(len(x), 100))
    with planned_as(monkeypatch, plan):
        result = dpsort.top_k(given, 6 * len(q), axis=axis, mode="smallest", lengths=lengths)
    found = device.get(result.indices).reshape(len(x), len(q), 2, 3)
    numbers = np.count_nonzero(~np.isnan(x), axis=1)
    ranks = np.outer(numbers - 1, q)
    assert (numbers < 100).any()
    assert (numbers == found[..., 2].T).all()
    assert_same_bits(found[..., 0, 1], take(stable_argsort(x), np.floor(ranks).astype(int)))
    assert_same_bits(found[..., 1, 1], take(stable_argsort(x), np.ceil(ranks).astype(int)))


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
