"""What only a team does: share a row, hold or filter it, go on for more rounds, and read the row again."""

from dataclasses import replace

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import DISTRIBUTIONS, generate
from dpsort.plans.tuning import forced
from dpsort.plans.tuning.select import TABLE
from tests.select.checks import check_kth_value, check_top_k, small_tuning
from tests.select.test_hazards import hazard_rows
from tests.support.debug import events_of
from tests.support.planning import H100, RTX_4090, Shaped, plan_on
from tests.support.sampled import places_for_a_guess, places_for_a_quick_guess
from tests.support.tunings import HOLDING, SCOUTS

LENGTH, K = 8000, 200
HELD_LENGTH = 4000
SAMPLED = places_for_a_quick_guess(LENGTH, sets=64, set_size=16)
"""By the small tuning, for the best K of LENGTH."""


def rows(length):
    noise, index = generate("normal", length, "float32"), np.arange(length)
    is_sampled = np.isin(index, SAMPLED if length == LENGTH else places_for_a_guess(length, 256))
    return {
        "normal": noise,
        "large offset": noise + 1000,
        "ascending": np.sort(noise),
        "descending": -np.sort(noise),
        "all equal": np.ones(length),
        "nearly all -inf": np.where(index % 100 == 0, noise, -np.inf),
        "a few values": noise.round(),
        "close beside a tie": np.where(is_sampled, 1, 1 + noise * 2.0**-17) * 2.0 ** -(index % 4 * 20),
        "sample a little too good": noise + 0.7 * is_sampled,
        "sample a little too bad": noise - 1.9 * is_sampled,
        "sample too good": noise + 100 * is_sampled,
        "sample too bad": noise + 100 * ~is_sampled,
    }


@pytest.mark.parametrize("length", [LENGTH, HELD_LENGTH])
@pytest.mark.compiled_together
def test_rows_that_take_each_way(device, length):
    x = np.array([*rows(length).values(), *hazard_rows(length)], np.float32)
    with small_tuning(**HOLDING):
        for k in (1, K, length // 2, length - 100, length - 1):
            check_top_k(device, x, k, method="team")
            check_kth_value(device, x, k, method="team")


def ways_taken(device, length, **tuning):
    """For each row: how its keys were kept, its search's further rounds, and its wrong guesses."""
    with small_tuning(**tuning):
        events = [events_of(check_top_k, device, np.float32(row), K, method="team") for row in rows(length).values()]
    ways = ["".join(way * each[f"kTeam{way.title()}"] for way in ("held", "filtered", "streamed")) for each in events]
    return ways, [each["kTeamExtraRound"] for each in events], [each["kTeamGuessMissed"] for each in events]


@pytest.mark.parametrize(("length", "usual"), [(LENGTH, "filtered"), (HELD_LENGTH, "held")])
@pytest.mark.exhaustive
def test_ties_take_one_more_round_and_misleading_samples_another_guess(device, length, usual):
    ways, rounds, wrong_guesses = ways_taken(device, length, **HOLDING)
    assert rounds[:7] == [0, 0, 0, 0, 1, 1, 1]
    assert rounds[7] > 1
    if usual == "held":
        assert ways == [usual] * 12
        assert wrong_guesses == [0] * 10 + [1, 0]
    else:
        assert ways[:7] + ways[8:] == [usual] * 9 + ["streamed"] * 2
        assert wrong_guesses[:7] + wrong_guesses[8:] == [0] * 7 + [1, 1, 2, 2]


@pytest.mark.compiled_together
def test_scouts_in_place_of_a_cluster(device):
    x = np.array([*rows(LENGTH).values(), *hazard_rows(LENGTH), winners_of_one_scout()], np.float32)
    lengths = np.minimum(np.arange(len(x)) ** 3, LENGTH)
    with small_tuning(**SCOUTS):
        launches = dpsort.explain(dpsort.top_k, device.put(x), K, sorted=False, method="team").launches
        assert [(each.kernel.name, each.groups) for each in launches] == [("Scout", 4 * len(x)), ("TeamSelect", len(x))]
        for k in (1, K, 1500, LENGTH - 1):
            check_top_k(device, x, k, method="team", lengths=np.full(len(x), LENGTH))
            check_top_k(device, x[:, 1:], k, method="team", lengths=lengths)


def winners_of_one_scout():
    """The sample sees none of them, and they lie in the pieces that the first of four scouts reads."""
    index = np.arange(LENGTH)
    return generate("normal", LENGTH, "float32") + 100 * ((index // 512 % 4 == 0) & ~np.isin(index, SAMPLED))


@pytest.mark.exhaustive
def test_the_group_behind_the_scouts_makes_the_second_guess_itself(device):
    ways, _, wrong_guesses = ways_taken(device, LENGTH, **SCOUTS)
    assert ways[:7] + ways[8:] == ["filtered"] * 8 + ["streamed"] * 3
    assert wrong_guesses[:7] + wrong_guesses[8:] == [0] * 7 + [1, 2, 2, 2]


@pytest.mark.exhaustive
@pytest.mark.parametrize("dtype", ["int8", "float64"])
def test_scouts_on_other_keys(device, dtype):
    x = np.stack([generate(name, 20_001, dtype) for name in DISTRIBUTIONS])
    with small_tuning(**SCOUTS):
        check_top_k(device, x, K, method="team")
        check_kth_value(device, x, K, method="team")


@pytest.mark.exhaustive
def test_lengths_that_leave_members_with_little_or_nothing(device):
    lengths = np.array([2, 31, 32, 33, 96, 97, 127, 128, 129, 255, 256, 257, 1023, 1024, 1025, 4096, 4097, 8191, 8192])
    x = generate("normal", (len(lengths), 8192), "float32").round(1)
    with small_tuning(**HOLDING):
        for k in (1, 30, 130):
            check_top_k(device, x, k, lengths=lengths, method="team")


@pytest.mark.exhaustive
def test_one_member(device):
    x = np.stack([generate(name, 8192, "float64") for name in DISTRIBUTIONS])
    with small_tuning(team_shares={1: 1.0}, guessing_sets=(128, 128), prefetched_bytes=1 << 20, held_keys=8):
        for k, length in ((100, 8192), (2048, 8192), (300, 1024)):
            check_top_k(device, x[:, :length], k, method="team")


@pytest.mark.only("cuda")
@pytest.mark.parametrize("dtype", ["float32", "float16", "int64"])
@pytest.mark.parametrize("members", TABLE["hopper"].team_shares)
def test_every_size_of_cluster_with_more_rows_than_run_at_once(device, dtype, members):
    with forced(replace(TABLE["hopper"], team_shares={members: 1.0})):
        x = np.stack([generate(name, 16_001 * members, dtype) for name in DISTRIBUTIONS])
        check_top_k(device, np.tile(x, (16 // members, 1)), 2048, method="team")
        check_top_k(device, x, 12_000 * members, method="team")


@pytest.mark.only("cuda")
@pytest.mark.parametrize("members", [2, 16])
def test_a_team_that_shares_the_filter_of_gvr(device, members):
    with forced(replace(TABLE["hopper"], team_shares={members: 1.0}, split_min_bytes=1 << 30)):
        x = np.stack([generate(name, 70_001, "float32") for name in DISTRIBUTIONS])
        x[-1, places_for_a_guess(70_001, 2048)] += 100
        assert dpsort.explain(dpsort.top_k, device.put(x), 99, method="gvr").launches[0].kernel.cluster_size == members
        check_top_k(device, x, 2048, sorted=True, lengths=np.minimum(4 ** np.arange(len(x)), 70_001), method="gvr")
        check_top_k(device, x, 2048, method="gvr")


def launch_for(facts, rows, length):
    (launch,) = plan_on(
        facts, dpsort.top_k, Shaped((rows, length), "float32"), 50, sorted=False, method="team"
    ).launches
    return launch


@pytest.mark.parametrize(
    ("rows", "length", "members"),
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
def test_an_h100_gives_a_row_as_many_blocks_as_run_at_once(rows, length, members):
    launch = launch_for(H100, rows, length)
    assert (launch.kernel.cluster_size, launch.groups) == (members, rows * members)


@pytest.mark.parametrize(("units", "members"), [(114, 16), (78, 8), (32, 4)], ids=["PCIe", "H20", "MIG"])
def test_a_small_gpu_gets_no_cluster_that_it_cannot_hold(units, members):
    assert launch_for(replace(H100, compute_units=units), 1, 500_000).kernel.cluster_size == members


@pytest.mark.parametrize(
    ("rows", "length", "groups"),
    [(1, 20_000, [1]), (1, 131_072, [16, 1]), (16, 70_000, [128, 16]), (100, 70_000, [100])],
)
def test_a_gpu_off_the_list_gets_scouts_and_no_clusters(rows, length, groups):
    plan = plan_on(RTX_4090, dpsort.top_k, Shaped((rows, length), "float32"), 2048, sorted=False)
    assert [(each.groups, each.kernel.cluster_size) for each in plan.launches] == [(each, 1) for each in groups]


def test_rows_too_long_for_a_teams_counts():
    with pytest.raises(ValueError, match=f"rows of up to {2**26} keys"):
        launch_for(H100, 1, 2**26 + 1)
