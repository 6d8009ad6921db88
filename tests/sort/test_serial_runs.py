"""Runs that one work-item sorts, as on a CPU."""

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from dpsort.plans.tuning import forced
from dpsort.plans.tuning.sort import TABLE
from tests.sort.checks import check_argsort, check_sort, check_sort_by_key, check_sort_with_indices, random_items
from tests.sort.test_runs import crowded_rows, kernel_for
from tests.support.reference import assert_same_bits
from tests.support.tunings import SMALL_SERIAL


def keys_of_bits(bits, length, lowest=0):
    """Their range has just so many bits, above `lowest` that are all the same."""
    keys = np.random.default_rng(bits).integers(0, 1 << bits, length, np.uint64)
    keys[:2] = (1 << bits) - 1, 0
    return (keys << lowest) + 12_345


@pytest.mark.parametrize("dtype", ["float32", "uint64"])
@pytest.mark.compiled_together
def test_crowded_rows(device, dtype):
    with forced(SMALL_SERIAL):
        for length in (1, 2, 32, 33, 300, 768):
            x = crowded_rows(length, dtype)
            assert kernel_for(device, x).name == "SerialSort"
            check_argsort(device, x)
            check_sort(device, x, descending=length % 2 == 0)
            check_sort_with_indices(device, x, index_dtype="int32", descending=True)


def test_ranges_of_every_width(device):
    """A prefix has one digit or two, and is whole or not."""
    x = np.stack([keys_of_bits(bits, 700, lowest) for bits in range(1, 40) for lowest in (0, 19)])
    with forced(SMALL_SERIAL):
        check_argsort(device, x)
        check_sort(device, x)
        check_sort(device, x, descending=True)
        check_sort(device, x, bits=(2, 14))


def test_clusters_within_clusters(device):
    """Each of four levels of prefixes leaves stretches out of order: at the run's ends, and next to each other."""
    random = np.random.default_rng(0)
    x = random.integers(0, 4, (20, 63), np.uint64)
    for row in x:
        row[random.choice(63, 4, replace=False)] = [1 << 63, 1 << 47, 1 << 31, 1 << 19]
    nested = sum(random.integers(0, 2, (20, 768), np.uint64) << shift for shift in (63, 42, 21, 1, 0))
    with forced(SMALL_SERIAL):
        for keys in (x, ~x, nested):
            check_argsort(device, keys)
            check_sort(device, keys)


def test_equal_keys_with_different_bits_in_a_narrow_range(device):
    """A prefix is whole here, and yet doesn't tell the keys' bits."""
    random = np.random.default_rng(0)
    signs = random.integers(0, 2, (2, 500), np.uint32) << 31
    around_zero, nans = random.integers(0, 3, 500, np.uint32), random.integers(0x7F80_0001, 0x7F80_0009, 500, np.uint32)
    largest = random.integers(0x7F7F_FFF0, 0x7F80_0009, 500, np.uint32)
    x = np.stack([around_zero | signs[0], nans | signs[1], largest]).view(np.float32)
    with forced(SMALL_SERIAL):
        check_sort(device, x)
        check_sort(device, x, descending=True)


@pytest.mark.parametrize("length", [20, 500])
def test_outputs_in_the_place_of_inputs(device, length):
    host, carried = generate("clustered", (3, length), "uint64"), random_items((3, length), "uint64")
    order = np.argsort(host, stable=True)
    with forced(SMALL_SERIAL):
        for are_swapped in (False, True):
            inputs = device.put(host), device.put(carried)
            keys, values = dpsort.sort_by_key(*inputs, out=inputs[::-1] if are_swapped else inputs)
            assert_same_bits(device.get(keys), np.take_along_axis(host, order, -1))
            assert_same_bits(device.get(values), np.take_along_axis(carried, order, -1))


@pytest.mark.parametrize("value_type", ["uint8", "complex128"])
def test_narrow_and_wide_values(device, value_type):
    with forced(SMALL_SERIAL):
        x = crowded_rows(300, "uint64")
        check_sort_by_key(device, x, random_items(x.shape, value_type))


def test_the_longest_runs_and_the_widest_digits(device):
    if device.family != "cpu":
        pytest.skip("a GPU's thread has too little private memory")
    length = TABLE["cpu"].on_chip_tiles[-1].size
    rows = [generate(name, length, "uint64") for name in ("uniform", "one_outlier", "timestamps")]
    x = np.stack([*rows, *(keys_of_bits(bits, length) for bits in (13, 14, 26, 27))])
    check_argsort(device, x, method="on_chip")
    check_sort(device, x, method="on_chip")


def test_rows_so_many_that_groups_take_them_in_batches(device):
    with forced(SMALL_SERIAL):
        check_argsort(device, generate("uniform", (100_003, 3), "uint64"))
