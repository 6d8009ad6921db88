"""The ways of a block, a cluster and pre-filters through a row: good guesses, misses, overflows and further rounds."""

from dataclasses import replace

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import DISTRIBUTIONS, generate
from dpsort.plans.tuning import forced
from dpsort.plans.tuning.select import TABLE
from tests.select.checks import check_kth_value, check_top_k, sampled_by, small_tuning
from tests.select.test_hazards import hazard_rows
from tests.support.debug import events_of
from tests.support.planning import H100, RTX_4090, Shaped, plan_on
from tests.support.tunings import NO_CLUSTERS, PREFILTERS

LENGTH, K = 16_000, 200
SHARINGS = {"block": NO_CLUSTERS, "cluster": {}, "prefilters": PREFILTERS}


def rows(device, k=K):
    """For the tuning in force."""
    noise, index = generate("normal", LENGTH, "float32"), np.arange(LENGTH)
    is_sampled = sampled_by(device, LENGTH, k, method="team")
    named = {
        "normal": noise,
        "large offset": noise + 1000,
        "every fourth lifted": noise + 4 * (index % 4 == 0),
        "all equal": np.ones(LENGTH),
        "ascending": np.sort(noise),
        "descending": -np.sort(noise),
        "nearly all -inf": np.where(index % 100 == 0, noise, -np.inf),
        "a few values": noise.round(),
        "sample all one key": np.where(is_sampled, 1, 1 + noise * 2.0**-17) * 2.0 ** -(index % 4 * 20),
        "sample a little too good": noise + 0.6 * is_sampled,
        "sample too good": noise + 100 * is_sampled,
        "sample too bad": noise + 100 * ~is_sampled,
    }
    return {name: np.float32(row) for name, row in named.items()}


@pytest.mark.parametrize("sharing", SHARINGS)
@pytest.mark.compiled_together
def test_rows_that_take_each_way(device, sharing):
    with small_tuning(**SHARINGS[sharing]):
        for k in (1, K, 512, LENGTH // 2, LENGTH - 100):
            x = np.array([*rows(device, k).values(), *hazard_rows(LENGTH)])
            for sorted in (False, True, "index"):
                check_top_k(device, x, k, sorted=sorted, method="team")
            check_kth_value(device, x, k - 1, mode="largest", method="team")


@pytest.mark.parametrize("sharing", SHARINGS)
@pytest.mark.exhaustive
def test_a_row_is_read_once_unless_its_sample_misleads(device, sharing):
    with small_tuning(**SHARINGS[sharing]):
        events = {name: events_of(check_top_k, device, row, K, method="team") for name, row in rows(device).items()}
    reads = {
        name: each["kPartCounted"] + each["kPartFiltered"] + each["kPartStreamed"] for name, each in events.items()
    }
    once = 4 if sharing == "prefilters" else 1
    assert {name for name, count in reads.items() if count > once} <= {name for name in events if "sample" in name}
    assert [events[name]["kFurtherRound"] for name in ("normal", "large offset", "every fourth lifted")] == [0, 0, 0]
    assert events["sample all one key"]["kFurtherRound"] > 0
    assert [events[f"sample {name}"]["kGuessMissed"] for name in ("a little too good", "too good")] == [1, 2]
    assert reads["sample a little too good"] == once + 1
    assert reads["sample too bad"] > once


@pytest.mark.parametrize("sharing", ["block", "cluster"])
@pytest.mark.exhaustive
def test_a_middle_rank_is_counted_first_and_then_filtered_once(device, sharing):
    with small_tuning(**SHARINGS[sharing]):
        named = rows(device, LENGTH // 2)
        for name in ("normal", "large offset", "ascending"):
            events = events_of(check_kth_value, device, named[name][None], LENGTH // 2, method="team")
            assert [events[each] for each in ("kPartCounted", "kPartFiltered", "kPartStreamed")] == [1, 1, 0], name


@pytest.mark.exhaustive
def test_more_winners_than_fit_are_streamed_and_tied_ones_are_merged(device):
    with small_tuning(**NO_CLUSTERS):
        normal, tied = (rows(device)[name] for name in ("normal", "a few values"))
        assert [events_of(check_top_k, device, normal, k, method="team")["kPartStreamed"] for k in (K, 5000)] == [0, 1]
        merges = [events_of(check_top_k, device, x, 500, sorted=True, method="team") for x in (normal, tied)]
    assert [each["kWinnersMerged"] for each in merges] == [0, 1]


@pytest.mark.exhaustive
def test_no_input_misleads_a_salted_sample_wherever_it_lies(device):
    with small_tuning(**NO_CLUSTERS):
        x = np.tile(rows(device)["sample too good"], (9, 1))
        assert events_of(check_top_k, device, x, K, method="team")["kGuessMissed"] == 2 * len(x)
    with small_tuning(**NO_CLUSTERS, salts_samples=True):
        assert events_of(check_top_k, device, x, K, method="team")["kGuessMissed"] <= 1


@pytest.mark.compiled_together
def test_prefilters_take_a_launch_of_their_own_and_any_lengths(device):
    x = generate("normal", (30, LENGTH), "float32")
    with small_tuning(**PREFILTERS | {"prefilters_per_unit": 256}):
        launches = dpsort.explain(dpsort.top_k, device.put(x), K, sorted=False, method="team").launches
        assert [(each.kernel.parameters[1].stage, each.groups) for each in launches] == [
            ("kPrefilter", 4 * len(x)),
            ("kAfterPrefilter", len(x)),
        ]
        check_top_k(device, x[:, 1:], K, method="team", lengths=np.minimum(np.arange(len(x)) ** 3, LENGTH))


@pytest.mark.exhaustive
@pytest.mark.parametrize("dtype", ["int8", "float64"])
def test_prefilters_on_other_keys(device, dtype):
    x = np.stack([generate(name, 20_001, dtype) for name in DISTRIBUTIONS])
    with small_tuning(**PREFILTERS):
        check_top_k(device, x, 100, method="team")
        check_kth_value(device, x, 100, method="team")


@pytest.mark.compiled_together
def test_lengths_that_leave_blocks_with_little_or_nothing(device):
    lengths = np.array([2, 31, 32, 33, 96, 97, 127, 128, 129, 255, 256, 257, 1023, 1024, 1025, 4096, 4097, 8191, 8192])
    x = generate("normal", (len(lengths), 8192), "float32").round(1)
    with small_tuning():
        for k in (1, 30, 130):
            check_top_k(device, x, k, lengths=lengths, method="team")


@pytest.mark.only("cuda")
@pytest.mark.parametrize("dtype", ["float32", "float16", "int64"])
@pytest.mark.parametrize("blocks", TABLE["hopper"].cluster_shares)
def test_every_size_of_cluster_with_more_rows_than_run_at_once(device, dtype, blocks):
    with forced(replace(TABLE["hopper"], cluster_shares={blocks: 1.0})):
        x = np.stack([generate(name, 16_001 * blocks, dtype) for name in DISTRIBUTIONS])
        for sorted in (False, True):
            check_top_k(device, np.tile(x, (16 // blocks, 1)), 2048, sorted=sorted, method="team")
            check_top_k(device, x, 12_000 * blocks, sorted=sorted, method="team")
        check_kth_value(device, x, 8000 * blocks, method="team")


def launch_for(facts, rows, length):
    (launch,) = plan_on(
        facts, dpsort.top_k, Shaped((rows, length), "float32"), 50, sorted=False, method="team"
    ).launches
    return launch


@pytest.mark.parametrize(
    ("rows", "length", "blocks"),
    [
        (1, 1000, 1),
        (1, 70_000, 16),
        (12, 70_000, 8),
        (32, 70_000, 4),
        (60, 16_000, 2),
        (100, 16_000, 1),
        (500, 70_000, 1),
    ],
)
def test_an_h100_gives_a_row_as_many_blocks_as_run_at_once(rows, length, blocks):
    launch = launch_for(H100, rows, length)
    assert (launch.kernel.cluster_size, launch.groups) == (blocks, rows * blocks)


@pytest.mark.parametrize(("units", "blocks"), [(114, 16), (78, 8), (32, 4)], ids=["PCIe", "H20", "MIG"])
def test_a_small_gpu_gets_no_cluster_that_it_cannot_hold(units, blocks):
    assert launch_for(replace(H100, compute_units=units), 1, 500_000).kernel.cluster_size == blocks


@pytest.mark.parametrize(
    ("rows", "length", "groups"),
    [(1, 20_000, [1]), (1, 131_072, [16, 1]), (16, 70_000, [128, 16]), (100, 70_000, [100])],
)
def test_a_gpu_off_the_list_gets_prefilters_and_no_clusters(rows, length, groups):
    plan = plan_on(RTX_4090, dpsort.top_k, Shaped((rows, length), "float32"), 2048, sorted=False)
    assert [(each.groups, each.kernel.cluster_size) for each in plan.launches] == [(each, 1) for each in groups]


def test_rows_too_long_for_32_bit_indices():
    with pytest.raises(ValueError, match=f"rows of up to {2**31 - 1} keys"):
        launch_for(H100, 1, 2**31)
