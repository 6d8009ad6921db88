"""Forces each way that a bucket can go, and proves from the device's own lists that it went there."""

from dataclasses import replace

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from benchmarks.sampled import places_for_splitters
from dpsort.plans.tuning import forced, partition
from tests.sort.checks import check_sort_by_key, check_sort_with_indices, small_tunings
from tests.sort.trace import Trace
from tests.support.debug import events_of
from tests.support.planning import with_compute_units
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


@pytest.mark.parametrize("passes", [1, 2])
@pytest.mark.compiled_together
def test_one_launch_sorts_the_oversized_buckets(device, passes):
    """One pass's line can't part a clump. A second pass can, and leaves the fallback nothing."""
    capacity = capacity_of(SMALL_GPU)
    x = clumps([capacity + 1] * 3 + [capacity - 200] * 253)
    with forced(SMALL_GPU, replace(SHORT_PARTITION, passes=(passes,))):
        trace = Trace(device, x)
        assert trace.kernels[-1] == "OnesweepInPhases"
        assert trace.segments == ([3] if passes == 1 else [3, 0])
        assert trace.fallback_keys == 3 * (capacity + 1) * (passes == 1)


@pytest.mark.exhaustive
@pytest.mark.parametrize("oversized", [0, 3])
def test_the_group_that_ends_last_lists_the_buckets(device, oversized):
    capacity = capacity_of(EPILOGUE_GPU)
    x = clumps([capacity + 1] * oversized + [capacity - 900] * (256 - oversized))
    with forced(EPILOGUE_GPU, replace(SHORT_PARTITION, passes=(1,), keys_per_sample=200, host_bound_length=len(x))):
        trace = Trace(device, x)
    assert trace.kernels == ["SelectSplitters", "PartitionTiles", "ListBuckets", "OnChipSort", "OnesweepInPhases"]
    assert (len(trace.plan.launches), trace.segments) == (4, [oversized])


@pytest.mark.parametrize("varying_bits", [8, 16, 24, 40])
def test_the_fallback_ends_in_the_output_after_any_number_of_passes(device, varying_bits):
    low = generate("uniform", 256 * 900, "uint64") >> np.uint64(64 - varying_bits)
    x = shuffled(np.arange(len(low), dtype=np.uint64) % 256 << 50 | low)
    with forced(SMALL_GPU, replace(SHORT_PARTITION, passes=(1,))):
        assert Trace(device, x).segments == [1]
        check_sort_with_indices(device, x, descending=True, index_dtype="int32", method="partition")


@pytest.mark.parametrize("oversized", [1, 20])
def test_the_fallback_ends_though_groups_never_wait(device, oversized):
    capacity = capacity_of(SMALL_GPU)
    x = clumps([capacity + 1] * oversized + [capacity - 200] * (256 - oversized))
    with forced(replace(SMALL_GPU, patience=0), replace(SHORT_PARTITION, passes=(1,))):
        assert Trace(device, x).segments == [oversized]


@pytest.mark.only("cuda")
@pytest.mark.parametrize("patience", [0, 1 << 40])
def test_only_a_group_out_of_patience_leaves_the_fallback(device, patience):
    """So many groups start at once that some must find a phase unfinished."""
    x = generate("uniform", 100_000, "uint32")
    with forced(replace(SMALL_GPU, patience=patience)):
        events = events_of(check_sort_with_indices, device, x, segments=np.array([0, len(x)]), method="onesweep")
    assert (events["kPhaseAbandoned"] > 0) == (patience == 0)


@pytest.mark.parametrize("is_salted", [False, True])
def test_keys_built_against_the_sample_mislead_only_an_unsalted_one(device, is_salted):
    x = generate("uniform", 60_000, "uint64")
    with forced(SMALL_GPU, replace(SHORT_PARTITION, passes=(1,), keys_per_sample=200, salts_samples=is_salted)):
        x[places_for_splitters(dpsort.explain(dpsort.argsort, device.put(x), method="partition"), len(x))] = 0
        trace = Trace(device, x)
    assert (trace.fallback_keys > len(x) // 2) == (not is_salted)


@pytest.mark.only("cuda")
def test_neighbours_that_are_alike_overfill_no_bucket(device):
    places, noise = np.arange(1_160_000), generate("normal", 1_160_000, "float64")
    with forced(replace(partition.TABLE[device.family], salts_samples=False)):
        for shift in range(0, 8000, 1000):
            for x in (noise[places // 2 + shift], (places + shift) % 5557 + 10 * noise):
                assert Trace(device, x).segments[-1] == 0


@pytest.mark.compiled_together
def test_a_wide_pass_spares_a_second(device):
    with forced(SMALL_GPU, WIDE_PARTITION):
        for name in ("uniform", "zipf", "and_of_three"):
            trace = Trace(device, generate(name, 100_000, "uint64"))
            assert trace.kernels.count("SelectSplitters") == 1
            assert trace.buckets["end_bin"].max() > 256


@pytest.mark.parametrize("groups", [1, 2, 64])
def test_groups_that_share_a_sample_agree_on_its_splitters(device, groups, monkeypatch):
    with_compute_units(monkeypatch, 64)
    with forced(SMALL_GPU, replace(SHORT_PARTITION, groups_per_sample=groups)):
        for name in ("zipf", "and_of_three", "half_equal", "one_outlier"):
            trace = Trace(device, generate(name, 30_000, "uint64"))
            assert (trace.plan.launches[0].groups, trace.segments) == (groups, [0])


@pytest.mark.parametrize(("slack_samples", "listed"), [(200, [0, 0]), (0, [0, 1])], ids=["roomy", "overflowing"])
@pytest.mark.compiled_together
def test_buckets_placed_by_sampled_counts(device, slack_samples, listed):
    with forced(SMALL_GPU, replace(SAMPLED_PARTITION, slack_samples=slack_samples)):
        trace = Trace(device, generate("uniform", 40_000, "uint64"))
        assert trace.reserves_room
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
