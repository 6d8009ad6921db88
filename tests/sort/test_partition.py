"""The partition sort, with capacities so small that a few thousand keys take every way through it."""

from dataclasses import replace

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import ADVERSARIES, DISTRIBUTIONS, generate
from dpsort.plans.tuning import forced
from tests.sort.checks import (
    EAGER_PARTITION,
    SMALL_PARTITION,
    SMALL_SERIAL,
    check_argsort,
    check_sort,
    check_sort_by_key,
    check_sort_with_indices,
    random_items,
    small_tunings,
)
from tests.support.planning import H100, Shaped, plan_on
from tests.support.reference import assert_same_bits

SAMPLING = {"rounds": (2,), "counted_samples": 4096, "least_stride_bytes": 8}


def segments_listed(device, x):
    """How many segments each round after the first took, and how many were left to onesweep."""
    on_device = device.put(x)
    plan = dpsort.explain(dpsort.argsort, on_device, method="partition")
    workspace = device.junk(plan.scratch_bytes, np.uint8)
    dpsort.argsort(on_device, method="partition", workspace=workspace.array)
    scratch = workspace.read()[-device.address(workspace.array) % 256 :]
    sweeps = [dict(zip(each.fields, each.words, strict=True)) for each in plan.launches if "Sweep" in each.kernel.name]
    counters = dict.fromkeys(each["tables.in_use"] for each in sweeps[1:])
    return [int(scratch[each.offset :][:4].view(np.uint32)[0]) for each in counters]


@small_tunings
@pytest.mark.parametrize("rounds", [1, 2, 3])
@pytest.mark.parametrize("dtype", ["float32", "uint64"])
def test_every_distribution(device, tuning, rounds, dtype):
    with forced(tuning, replace(EAGER_PARTITION, rounds=(rounds,))):
        for name in (*DISTRIBUTIONS, *ADVERSARIES):
            check_sort_with_indices(device, generate(name, 20_011, dtype), descending=rounds == 2, method="partition")


@small_tunings
def test_the_other_results(device, tuning):
    x = generate("nans_and_zeros", (3, 9001), "float32")
    with forced(tuning, replace(EAGER_PARTITION, rounds=(2,))):
        check_argsort(device, x, method="partition")
        check_argsort(device, x, index_dtype="int32", nan="largest", descending=True, method="partition")
        check_sort(device, x, method="partition")
        check_sort(device, generate("normal", 9001, "float32"), method="partition")
        check_sort_by_key(device, x, random_items(x.shape, "uint32"), method="partition")
        check_argsort(device, generate("uniform", 9001, "uint64"), bits=(7, 43), method="partition")
        for length in (1, 2, 513):
            check_argsort(device, x[0, :length], method="partition")


@small_tunings
@pytest.mark.parametrize("rounds", [1, 2])
def test_in_place_with_keys_and_values_crossed(device, tuning, rounds):
    with forced(tuning, replace(EAGER_PARTITION, rounds=(rounds,))):
        for name in ("normal", "half_equal", "all_equal", "and_of_three"):
            x, y = generate(name, 20_000, "float32"), generate("normal", 20_000, "float32", seed=1)
            keys, values = device.put(x), device.put(y)
            dpsort.sort_by_key(keys, values, out=(values, keys), method="partition")
            order = np.argsort(x, stable=True)
            assert_same_bits(device.get(values), x[order])
            assert_same_bits(device.get(keys), y[order])


@small_tunings
@pytest.mark.parametrize("extra", [0, 1])
def test_a_bucket_at_and_over_capacity(device, tuning, extra):
    capacity = tuning.on_chip_tiles[-1].size
    x = np.random.default_rng(0).permutation(np.repeat([0, 1 << 40, 1 << 60], [capacity + extra, 50, 50])).astype("u8")
    with forced(tuning, replace(EAGER_PARTITION, rounds=(1,))):
        assert segments_listed(device, x) == [extra]
        check_argsort(device, x, method="partition")


@small_tunings
def test_more_oversized_buckets_than_the_list_takes(device, tuning):
    length = 40 * (tuning.on_chip_tiles[-1].size + 1)
    x = np.random.default_rng(0).permutation(np.arange(length, dtype="u8") % 40 << 50)
    with forced(tuning, replace(EAGER_PARTITION, rounds=(1,))):
        assert segments_listed(device, x) == [1]
        check_argsort(device, x, method="partition")
    with forced(tuning, replace(EAGER_PARTITION, rounds=(2,))):
        assert segments_listed(device, x) == [40, 40]  # Both lists are as full as they can be.
        check_argsort(device, x, method="partition")


@small_tunings
@pytest.mark.parametrize(("spare_samples", "listed"), [(200, [0, 0]), (0, [0, 1])], ids=["roomy", "overflowing"])
def test_buckets_placed_by_sampled_counts(device, tuning, spare_samples, listed):
    with forced(tuning, replace(EAGER_PARTITION, **SAMPLING, spare_samples=spare_samples)):
        x = generate("uniform", 40_000, "uint64")
        assert "ReserveRoom" in str(dpsort.explain(dpsort.argsort, device.put(x), method="partition"))
        assert segments_listed(device, x) == listed
        for name in ("uniform", "normal", "sorted", "sixteen_values", *ADVERSARIES):
            check_sort_with_indices(device, generate(name, 40_000, "uint64"), method="partition")


@pytest.mark.parametrize(
    ("name", "listed"),
    [
        ("uniform", [0]),
        ("normal", [0]),
        ("nans_and_zeros", [2]),
        ("zipf", [1]),
        ("all_equal", [1]),
    ],
)
def test_the_sample_decides_for_onesweep(device, name, listed):
    dtype = "float32" if name in ("normal", "nans_and_zeros") else "uint64"
    with forced(SMALL_SERIAL, SMALL_PARTITION):
        assert segments_listed(device, generate(name, 30_000, dtype)) == listed


@small_tunings
@pytest.mark.parametrize("tile_order", ["reverse", "shuffled"])
def test_any_tile_order_with_no_patience(device, tuning, tile_order):
    with forced(replace(tuning, tile_order=tile_order, patience=0), replace(EAGER_PARTITION, **SAMPLING)):
        check_argsort(device, generate("nans_and_zeros", 9000, "float32"), method="partition")


def test_longer_rows_are_left_to_onesweep():
    assert plan_on(H100, dpsort.sort, Shaped((2**30,), "uint64")).path == "partition"
    assert plan_on(H100, dpsort.sort, Shaped((2**30 + 1,), "uint64")).path == "onesweep"
    with pytest.raises(ValueError, match="method 'partition' sorts rows of up to 1073741824"):
        plan_on(H100, dpsort.sort, Shaped((2**30 + 1,), "uint64"), method="partition")


def test_counts_on_one_work_item(device):
    with forced(SMALL_SERIAL, replace(EAGER_PARTITION, **SAMPLING, counting_threads=1)):
        for name in ("uniform", "nans_and_zeros", "all_equal"):
            check_argsort(device, generate(name, (2, 20_011), "float32"), method="partition")


@pytest.mark.parametrize("dtype", ["uint32", "float64"])
def test_the_devices_own_tuning(device, dtype):
    for name in ("uniform", "normal", "timestamps", "nans_and_zeros"):
        check_sort(device, generate(name, 1_500_000, dtype), method="partition")
