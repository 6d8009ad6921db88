"""The partition sort, with capacities so small that a few thousand keys take every way through it."""

from dataclasses import replace

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import ADVERSARIES, DISTRIBUTIONS, generate
from benchmarks.workloads import FURTHER, SUITE
from dpsort.plans.tuning import forced
from tests.sort.checks import (
    check_argsort,
    check_sort,
    check_sort_by_key,
    check_sort_with_indices,
    random_items,
    small_tunings,
)
from tests.support.planning import H100, Shaped, plan_on
from tests.support.reference import assert_same_bits
from tests.support.tunings import (
    EAGER_PARTITION,
    SAMPLED_PARTITION,
    SHORT_PARTITION,
    SMALL_GPU,
    SMALL_SERIAL,
)

exhaustive = pytest.mark.exhaustive


@small_tunings
@pytest.mark.parametrize("passes", [1, 2, pytest.param(3, marks=exhaustive)])
@pytest.mark.parametrize("dtype", ["float32", "uint64"])
@pytest.mark.exhaustive_for("float32-1-gpu", "float32-2-gpu")  # With uint64 they share test_partition_ways' kernels.
@pytest.mark.compiled_together
def test_every_distribution(device, tuning, passes, dtype):
    with forced(tuning, replace(EAGER_PARTITION, passes=(passes,))):
        for name in (*DISTRIBUTIONS, *ADVERSARIES):
            check_sort_with_indices(device, generate(name, 20_011, dtype), descending=passes == 2, method="partition")


@exhaustive
@pytest.mark.parametrize("name", ["normal", "nans_and_zeros"])
def test_keys_that_come_in_sorted_runs(device, name):
    """Lanes then claim their slots a run at a time, but for zeros and NaNs, whose order shows."""
    with forced(SMALL_GPU, replace(EAGER_PARTITION, passes=(2,))):
        for runs in (1, 4, 30):
            check_sort(device, np.sort(generate(name, (runs, 60_000 // runs), "float32")).ravel(), method="partition")


@pytest.mark.parametrize("tuning", [SMALL_SERIAL, pytest.param(SMALL_GPU, marks=exhaustive)], ids=["serial", "gpu"])
@pytest.mark.compiled_together
def test_the_other_results(device, tuning):
    x = generate("nans_and_zeros", (3, 9001), "float32")
    with forced(tuning, replace(EAGER_PARTITION, passes=(2,))):
        check_argsort(device, x, method="partition")
        check_argsort(device, x, index_dtype="int32", nan="largest", descending=True, method="partition")
        check_sort(device, x, method="partition")
        check_sort(device, generate("normal", 9001, "float32"), method="partition")
        check_sort_by_key(device, x, random_items(x.shape, "uint32"), method="partition")
        check_argsort(device, generate("uniform", 9001, "uint64"), bits=(7, 43), method="partition")
        for length in (1, 2, 513):
            check_argsort(device, x[0, :length], method="partition")


@small_tunings
@pytest.mark.parametrize("passes", [1, 2])
@pytest.mark.exhaustive_for("gpu")
def test_in_place_with_keys_and_values_crossed(device, tuning, passes):
    with forced(tuning, replace(EAGER_PARTITION, passes=(passes,))):
        for name in ("normal", "half_equal", "all_equal", "and_of_three"):
            x, y = generate(name, 20_000, "float32"), generate("normal", 20_000, "float32", seed=1)
            keys, values = device.put(x), device.put(y)
            dpsort.sort_by_key(keys, values, out=(values, keys), method="partition")
            order = np.argsort(x, stable=True)
            assert_same_bits(device.get(values), x[order])
            assert_same_bits(device.get(keys), y[order])


@pytest.mark.parametrize("dtype", [pytest.param("float32", marks=exhaustive), "uint64"])
@pytest.mark.compiled_together
def test_every_distribution_in_a_short_sort(device, dtype):
    with forced(SMALL_GPU, SHORT_PARTITION):
        for name in (*DISTRIBUTIONS, *ADVERSARIES):
            check_sort_with_indices(device, generate(name, 20_011, dtype), method="partition")


@pytest.mark.parametrize("workload", [*SUITE.values(), *FURTHER.values()], ids=[*SUITE, *FURTHER])
@pytest.mark.compiled_together
def test_real_keys(device, workload):
    for length in (131_001, 700_001, 3_000_001) if device.backend == "cuda" else (300_001,):
        bits = workload.bits and (0, workload.bits)
        check_sort_by_key(device, workload.keys(length), np.arange(length, dtype=np.int32), bits=bits)


@exhaustive
@pytest.mark.parametrize("slack_samples", [200, 0], ids=["roomy", "overflowing"])
def test_sampled_counts_of_hostile_keys(device, slack_samples):
    with forced(SMALL_GPU, replace(SAMPLED_PARTITION, slack_samples=slack_samples)):
        for name in ADVERSARIES:
            check_sort_with_indices(device, generate(name, 40_000, "uint64"), method="partition")


@small_tunings
@pytest.mark.parametrize("tile_order", ["reverse", "shuffled"])
@pytest.mark.exhaustive_for("gpu")
@pytest.mark.compiled_together
def test_any_tile_order_with_no_patience(device, tuning, tile_order):
    with forced(replace(tuning, tile_order=tile_order, patience=0), SAMPLED_PARTITION):
        check_argsort(device, generate("nans_and_zeros", 9000, "float32"), method="partition")


def test_longer_rows_are_left_to_onesweep():
    assert plan_on(H100, dpsort.sort, Shaped((2**30,), "uint64")).path == "partition"
    assert plan_on(H100, dpsort.sort, Shaped((2**30 + 1,), "uint64")).path == "onesweep"
    with pytest.raises(ValueError, match="method 'partition' sorts rows of up to 1073741824"):
        plan_on(H100, dpsort.sort, Shaped((2**30 + 1,), "uint64"), method="partition")


@pytest.mark.compiled_together
def test_counts_on_one_work_item(device):
    with forced(SMALL_SERIAL, replace(SAMPLED_PARTITION, counting_threads=1)):
        for name in ("uniform", "nans_and_zeros", "all_equal"):
            check_argsort(device, generate(name, (2, 20_011), "float32"), method="partition")


@pytest.mark.parametrize("dtype", ["uint32", "float64"])
@pytest.mark.compiled_together
def test_the_devices_own_tuning(device, dtype):
    for name in ("uniform", "normal", "timestamps", "nans_and_zeros"):
        check_sort(device, generate(name, 1_500_000, dtype), method="partition")


@pytest.mark.only("cuda")
@pytest.mark.parametrize("length", [17_000_000, 22_000_000], ids=["long merged tile", "short merged tile"])
def test_sampled_counts_with_the_devices_own_tuning(device, length):
    check_argsort(device, SUITE["splats"].keys(length))
