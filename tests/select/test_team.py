"""What only a team does: share a row among its members, guess a range, and go on for more rounds."""

from dataclasses import replace

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import DISTRIBUTIONS, generate
from dpsort.plans.tuning import forced
from dpsort.plans.tuning.select import TABLE
from dpsort.plans.tuning.sort import TileShape
from tests.select.checks import SMALL, check_kth_value, check_top_k, sampled_places, small_tuning
from tests.select.test_hazards import hazard_rows
from tests.support.altered import altered
from tests.support.planning import H100, RTX_4090, Shaped, plan_on

LENGTH, K = 8000, 200


def rows():
    noise, index = generate("normal", LENGTH, "float32"), np.arange(LENGTH)
    is_sampled = np.isin(index, sampled_places(LENGTH, SMALL.team_tile.threads))
    return {
        "normal": noise,
        "large offset": noise + 1000,
        "sample too good": noise + 100 * is_sampled,
        "sample too bad": noise + 100 * ~is_sampled,
        "all equal": np.ones(LENGTH),
        "nearly all -inf": np.where(index % 100 == 0, noise, -np.inf),
    }


def test_rows_that_take_each_way(device):
    x = np.array([*rows().values(), *hazard_rows(LENGTH)], np.float32)
    with small_tuning():
        for k in (1, K, LENGTH // 2, LENGTH - 100, LENGTH - 1):
            check_top_k(device, x, k, method="team")
            check_kth_value(device, x, k, method="team")


def test_only_crowds_and_misleading_samples_take_further_rounds(device, tmp_path):
    writes_rounds = {
        "select/team_search.hpp": {"<= most) break;": "<= most) { found.earlier_before = round + 1; break; }"},
        "select/team_select.hpp": {
            "list_keys(slice, found, local);": "Team::wait_for_others(); return row.output().put(0, 0, found.earlier_before);"
        },
    }
    x = device.put(np.array(list(rows().values()), np.float32))
    with small_tuning(), altered(tmp_path, writes_rounds):
        rounds = device.get(dpsort.top_k(x, K, sorted=False, method="team").indices)[:, 0]
    assert rounds[:2].tolist() == [1, 1]
    assert rounds[2:].min() >= 2


def test_lengths_that_leave_members_with_little_or_nothing(device):
    lengths = np.array([2, 31, 32, 33, 96, 97, 127, 128, 129, 255, 256, 257, 1023, 1024, 1025, 8191, 8192])
    x = generate("normal", (len(lengths), 8192), "float32").round(1)
    with small_tuning():
        for k in (1, 30, 130):
            check_top_k(device, x, k, lengths=lengths, method="team")


@pytest.mark.exhaustive
def test_one_member_with_the_most_items(device):
    x = np.stack([generate(name, 8192, "float32") for name in DISTRIBUTIONS])
    with small_tuning(team_tile=TileShape(256, 32), team_shares={1: 1.0}):
        check_top_k(device, x, 2048, method="team")


@pytest.mark.only("cuda")
@pytest.mark.parametrize("dtype", ["float32", "float16", "int64"])
@pytest.mark.parametrize("members", TABLE["hopper"].team_shares)
def test_every_size_of_cluster_with_more_rows_than_run_at_once(device, dtype, members):
    with forced(replace(TABLE["hopper"], team_shares={members: 1.0})):
        x = np.stack([generate(name, 16_001 * members, dtype) for name in DISTRIBUTIONS])
        check_top_k(device, np.tile(x, (16 // members, 1)), 2048, method="team")


def launch_for(facts, rows, length):
    (launch,) = plan_on(
        facts, dpsort.top_k, Shaped((rows, length), "float32"), 50, sorted=False, method="team"
    ).launches
    return launch


@pytest.mark.parametrize(
    ("rows", "length", "members"),
    [(1, 8000, 1), (1, 70_000, 16), (12, 70_000, 8), (60, 16_000, 2), (100, 16_000, 1), (500, 70_000, 4)],
)
def test_an_h100_gives_a_row_as_many_blocks_as_run_at_once_or_as_it_needs(rows, length, members):
    launch = launch_for(H100, rows, length)
    assert (launch.kernel.cluster_size, launch.groups) == (members, rows * members)


@pytest.mark.parametrize(("units", "members"), [(114, 16), (78, 8), (32, 4)], ids=["PCIe", "H20", "MIG"])
def test_a_small_gpu_gets_no_cluster_that_it_cannot_hold(units, members):
    facts = replace(H100, compute_units=units)
    assert launch_for(facts, 1, members * 32_768).kernel.cluster_size == members
    with pytest.raises(ValueError, match=f"rows of up to {members * 32_768} keys"):
        launch_for(facts, 1, members * 32_768 + 1)


def test_a_gpu_off_the_list_gets_no_clusters():
    assert launch_for(RTX_4090, 1, 30_000).kernel.cluster_size == 1
    with pytest.raises(ValueError, match="'team' takes k up to 32768 and rows of up to 32768 keys"):
        launch_for(RTX_4090, 1, 70_000)
