"""Forces each way that a bucket can go, and proves from the device's own lists that it went there."""

from dataclasses import replace

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.tuning import forced
from tests.sort.checks import check_sort_by_key, check_sort_with_indices, small_tunings
from tests.sort.trace import Trace
from tests.support.reference import assert_same_bits
from tests.support.tunings import (
    EAGER_PARTITION,
    EPILOGUE_GPU,
    SAMPLED_PARTITION,
    SHORT_PARTITION,
    SMALL_GPU,
    SMALL_PARTITION,
    SMALL_SERIAL,
    WIDE_PARTITION,
)


def capacity_of(tuning):
    return tuning.on_chip_tiles[-1].size


def shuffled(keys):
    return np.random.default_rng(0).permutation(keys).astype(np.uint64)


def clumps(lengths):
    """Distinct keys that a line can't part within a clump. The clumps are too even to get splitters."""
    return shuffled(np.concatenate([(number << 50) + np.arange(length) for number, length in enumerate(lengths)]))


@small_tunings
@pytest.mark.parametrize("extra", [0, 1])
@pytest.mark.exhaustive_for("gpu")
def test_a_bucket_at_and_over_capacity(device, tuning, extra):
    capacity = capacity_of(tuning)
    with forced(tuning, replace(EAGER_PARTITION, passes=(1,))):
        assert Trace(device, clumps([capacity + extra] + [capacity - 200] * 255)).segments == [extra]


@small_tunings
@pytest.mark.exhaustive_for("gpu")
def test_more_oversized_buckets_than_the_list_takes(device, tuning):
    x = clumps([capacity_of(tuning) + 1] * 256)
    with forced(tuning, replace(EAGER_PARTITION, passes=(1,))):
        assert Trace(device, x).segments == [1]
    with forced(tuning, replace(EAGER_PARTITION, passes=(2,))):
        assert Trace(device, x).segments == [256, 0]  # The list is as full as it can be.


@small_tunings
@pytest.mark.compiled_together
def test_a_sweep_puts_common_keys_in_their_final_places(device, tuning):
    x = shuffled(np.append(np.repeat([0, 1 << 30, 2**63 - 1], 9000), np.arange(3000) << 20 | 1))
    with forced(tuning, replace(EAGER_PARTITION, passes=(2,))):
        trace = Trace(device, x)
    assert trace.segments == [0, 0]
    assert trace.buckets["length"].sum() == 3000


@small_tunings
def test_common_keys_that_must_wait_are_moved_in_pieces(device, tuning):
    """In place, the first sweep still reads what it would write over."""
    x = shuffled(np.append(np.repeat([5, 1 << 30], 9000), np.arange(3000) << 20 | 1))
    with forced(tuning, replace(EAGER_PARTITION, passes=(2,))):
        keys = device.put(x)
        assert_same_bits(
            device.get(dpsort.argsort(keys, out=keys.view("int64"), method="partition")), x.argsort(stable=True)
        )
    with forced(SMALL_GPU, replace(EAGER_PARTITION, passes=(1,))):
        trace = Trace(device, x)
    assert trace.segments == [0]
    assert trace.buckets["length"][trace.buckets["is_piece"]].sum() == 18_000


@pytest.mark.parametrize("rounds", [1, 2])
@pytest.mark.compiled_together
def test_one_group_sorts_the_oversized_buckets_of_a_short_sort(device, rounds):
    """One round's line can't part a clump. A second round can, and leaves LoneSort nothing."""
    capacity = capacity_of(SMALL_GPU)
    x = clumps([capacity + 1] * 3 + [capacity - 200] * 253)
    with forced(SMALL_GPU, replace(SHORT_PARTITION, passes=(rounds,))):
        trace = Trace(device, x)
        assert trace.kernels[-1] == "LoneSort"
        assert trace.segments == ([3] if rounds == 1 else [3, 0])
        assert trace.buckets["length"][trace.buckets["is_oversized"]].sum() == 3 * (capacity + 1) * (rounds == 1)


@pytest.mark.exhaustive
@pytest.mark.parametrize("oversized", [0, 3])
def test_the_groups_that_end_last_list_the_buckets_and_sort_the_oversized(device, oversized):
    capacity = capacity_of(EPILOGUE_GPU)
    x = clumps([capacity + 1] * oversized + [capacity - 900] * (256 - oversized))
    with forced(EPILOGUE_GPU, replace(SHORT_PARTITION, passes=(1,), keys_per_sample=200, host_bound_length=len(x))):
        trace = Trace(device, x)
    assert trace.kernels == ["SelectSplitters", "PartitionTiles", "ListBuckets", "OnChipSort", "LoneSort"]
    assert (len(trace.plan.launches), trace.segments) == (3, [oversized])


@pytest.mark.parametrize("varying_bits", [8, 16, 24, 40])
def test_lone_sorts_end_at_home_after_any_number_of_passes(device, varying_bits):
    low = generate("uniform", 256 * 900, "uint64") >> np.uint64(64 - varying_bits)
    x = shuffled(np.arange(len(low), dtype=np.uint64) % 256 << 50 | low)
    with forced(SMALL_GPU, replace(SHORT_PARTITION, passes=(1,))):
        assert Trace(device, x).segments == [256]
        check_sort_with_indices(device, x, descending=True, index_dtype="int32", method="partition")


@pytest.mark.compiled_together
def test_a_wide_round_spares_a_second(device):
    with forced(SMALL_GPU, WIDE_PARTITION):
        for name in ("uniform", "zipf", "and_of_three"):
            trace = Trace(device, generate(name, 100_000, "uint64"))
            assert trace.kernels.count("SelectSplitters") == 1
            assert trace.buckets["end_bin"].max() > 256


@pytest.mark.parametrize("groups", [1, 2, 64])
def test_groups_that_share_a_sample_agree_on_its_splitters(device, groups, monkeypatch):
    start = PlanBuilder.__init__
    monkeypatch.setattr(
        PlanBuilder, "__init__", lambda self, facts, *rest: start(self, replace(facts, compute_units=64), *rest)
    )
    with forced(SMALL_GPU, replace(SHORT_PARTITION, groups_per_sample=groups)):
        for name in ("zipf", "and_of_three", "half_equal", "one_outlier"):
            trace = Trace(device, generate(name, 30_000, "uint64"))
            assert (trace.plan.launches[0].groups, trace.segments) == (groups, [0])


@small_tunings
@pytest.mark.parametrize(("slack_samples", "listed"), [(200, [0, 0]), (0, [0, 1])], ids=["roomy", "overflowing"])
@pytest.mark.compiled_together
def test_buckets_placed_by_sampled_counts(device, tuning, slack_samples, listed):
    with forced(tuning, replace(SAMPLED_PARTITION, slack_samples=slack_samples)):
        trace = Trace(device, generate("uniform", 40_000, "uint64"))
        assert "ReserveRoom" in trace.kernels
        assert trace.segments == listed
        for name in ("normal", "sorted", "sixteen_values", "half_equal", "periodic"):
            x = generate(name, 40_000, "uint64")
            check_sort_by_key(device, x, np.arange(len(x), dtype=np.uint32), method="partition")


@pytest.mark.parametrize(
    ("name", "listed"),
    [("uniform", 0), ("and_of_three", 0), ("nans_and_zeros", 0), ("small_values", 1), ("all_equal", 1)],
)
def test_onesweep_takes_the_keys_of_which_few_bytes_vary(device, name, listed):
    with forced(SMALL_SERIAL, SMALL_PARTITION):
        assert Trace(device, generate(name, 30_000, "float32" if "nans" in name else "uint64")).segments == [listed]


@pytest.mark.parametrize(
    ("name", "bits", "goes_to_onesweep"),
    [("and_of_three", 32, True), ("and_of_three", 64, False), ("normal", 32, False), ("zipf", 32, False)],
)
def test_onesweep_takes_narrow_keys_in_nested_clusters(device, name, bits, goes_to_onesweep):
    x = generate(name, 200_000, f"uint{bits}").astype(np.uint64)
    with forced(SMALL_GPU, replace(SMALL_PARTITION, passes=(2,))):
        assert (len(Trace(device, x).buckets) == 0) == goes_to_onesweep


def test_common_keys_are_no_nested_clusters(device):
    pairs = (np.arange(1, 9, dtype=np.uint64)[:, None] * 0x1F3579BD + np.array([0, 1], np.uint64)).ravel()
    with forced(SMALL_GPU, replace(SMALL_PARTITION, passes=(2,))):
        trace = Trace(device, np.random.default_rng(0).choice(pairs, 200_000))
    assert trace.segments[-1] == 0
