"""Runs that are sorted whole: tiny ones, those on chip, and a CPU's."""

from dataclasses import replace

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import DISTRIBUTIONS, generate
from dpsort.backends.discovery import device_for_host_arrays
from dpsort.plans.tuning import forced
from dpsort.plans.tuning.sort import TABLE
from tests.sort.checks import check_argsort, check_sort, check_sort_by_key, check_sort_with_indices, random_items
from tests.support.reference import assert_same_bits
from tests.support.tunings import EAGER_PARTITION, LONG_RUN_GPU, SMALL_GPU, WIDE_RUN_GPU


def kernel_for(device, x):
    (launch,) = dpsort.explain(dpsort.argsort, device.put(x)).launches
    return launch.kernel


def crowded_rows(length, dtype):
    """The suite, and rows that defeat the interpolation in each way that it can be."""
    rows = [generate(name, length, dtype, seed=length) for name in DISTRIBUTIONS]
    bits = np.dtype(f"u{np.dtype(dtype).itemsize}")
    random, top = np.random.default_rng(length), np.iinfo(bits).max // 4

    def words(values):
        return np.asarray(values).astype(bits).view(dtype)

    steps = random.integers(0, 8 * bits.itemsize - 2, length).astype(bits)
    rows.append(words(bits.type(1) << steps))  # No stretch evens out powers of two.
    rows.append(words(np.append(random.integers(0, 200, length - 1), top)))  # An outlier hides all the differences.
    clusters = random.integers(0, top, max(length // 12, 1), bits)  # Their members tie in the leading bits.
    rows.append(words(random.choice(clusters, length) ^ random.integers(0, 4, length, bits)))
    rows.append(words(np.arange(length)[::-1] // 20 * (top // length)))  # Bins as full as they may be.
    return np.stack(rows)


@pytest.mark.parametrize("dtype", ["float32", "uint64"])
@pytest.mark.compiled_together
def test_tiny_rows_of_every_length(device, dtype):
    with forced(SMALL_GPU):
        for length in range(1, 65):
            x = np.tile(crowded_rows(length, dtype), (3, 1))
            assert kernel_for(device, x).name == "TinySort"
            check_sort_with_indices(device, x, descending=length % 2 == 0)


@pytest.mark.parametrize("runs_per_subgroup", [1, 2, 7, 31, 32, 33])
def test_a_sub_group_takes_more_tiny_rows_only_where_they_are_many(device, runs_per_subgroup):
    with forced(replace(SMALL_GPU, tiny_subgroups_per_unit=4)):
        units = device_for_host_arrays("cuda" if device.backend == "cuda" else "cpu").facts.compute_units
        x = generate("nans_and_zeros", (4 * units * runs_per_subgroup - 1, 42), "float32")
        (launch,) = dpsort.explain(dpsort.argsort, device.put(x)).launches
        assert launch.words[launch.fields.index("runs_per_subgroup")] == min(runs_per_subgroup, 32)
        check_sort_with_indices(device, x)


@pytest.mark.parametrize(
    ("tuning", "dtype", "method"),
    [
        pytest.param(SMALL_GPU, "float32", "merge", id="one sub-group"),  # A lone piece, to share the merges' kernel.
        pytest.param(LONG_RUN_GPU, "uint64", "on_chip", id="long", marks=pytest.mark.exhaustive),
        pytest.param(WIDE_RUN_GPU, "float32", "on_chip", id="wide", marks=pytest.mark.exhaustive),
    ],
)
@pytest.mark.compiled_together
def test_crowded_rows_on_chip(device, tuning, dtype, method):
    tile = tuning.piece_tile if method == "merge" else tuning.on_chip_tiles[0]
    with forced(replace(tuning, tiny_length=0)):
        for length in (1, 2, tile.items + 1, tile.size // 2 + 3, tile.size - 1, tile.size):
            x = crowded_rows(length, dtype)
            kernel = dpsort.explain(dpsort.sort_with_indices, device.put(x), method=method).launches[0].kernel
            assert (kernel.name, kernel.threads) == ("OnChipSort", tile.threads)
            check_sort_with_indices(device, x, descending=length % 2 == 0, method=method)


@pytest.mark.compiled_together
def test_keys_alone_are_made_from_their_ranks_only_where_that_loses_nothing(device):
    near = np.random.default_rng(0).integers(0, 50, 700, np.uint32)
    centres = [0x3F80_0000, 0xBF80_0000, 1, 0, 0x8000_0000, 0x7F80_0000 - 25, 0xFF80_0000 - 49]
    rows = [np.uint32(centre) + near for centre in centres] + [near // 2 | near << 31, near | 0x7FC0_0000]
    x = np.concatenate([np.stack(rows).view(np.float32), crowded_rows(700, "float32")])
    with forced(SMALL_GPU):
        for descending, nan in ((False, "last"), (True, "last"), (True, "largest")):
            check_sort(device, x, descending=descending, nan=nan)
        for bits in (None, (1, 32)):
            check_sort(device, x.view(np.uint32), descending=True, bits=bits)


@pytest.mark.parametrize("pieces", [1, 2, 3, 4, 10])
def test_merged_pieces(device, pieces):
    x = crowded_rows(384 * pieces - 5 * (pieces % 2), "float32")
    with forced(SMALL_GPU):
        check_sort_with_indices(device, x, method="merge")
        check_argsort(device, x, descending=True, nan="largest", index_dtype="int32", method="merge")
        keys, values = device.put(x[1]), device.put(x[2])
        dpsort.sort_by_key(keys, values, out=(values, keys), method="merge")
    assert_same_bits(device.get(keys), x[2][np.argsort(x[1], stable=True)])


@pytest.mark.parametrize(
    ("method", "length"), [("on_chip", 50), ("on_chip", 700), ("merge", 3000), ("partition", 9000)]
)
@pytest.mark.exhaustive
def test_indices_may_take_the_place_of_their_keys(device, method, length):
    host = generate("normal", (3, length), "int64")
    with forced(SMALL_GPU, replace(EAGER_PARTITION, passes=(2,))):
        x = device.put(host)
        assert_same_bits(device.get(dpsort.argsort(x, out=x, method=method)), np.argsort(host, stable=True))


@pytest.mark.parametrize("length", [7, 300])
@pytest.mark.parametrize("value_type", ["uint8", "complex128"])
@pytest.mark.exhaustive_for("complex128", "uint8")
def test_gpu_runs_carry_values(device, length, value_type):
    keys = generate("zipf", (200, length), "int16")
    with forced(SMALL_GPU):
        check_sort_by_key(device, keys, random_items(keys.shape, value_type))


@pytest.mark.only("cuda")
@pytest.mark.parametrize("dtype", ["uint8", "float16", "int32", "float32", "float64"])
def test_each_size_class_of_the_device(device, dtype):
    seen = set()
    for tile in TABLE[device.family].on_chip_tiles:
        for length in (tile.size, tile.size + 1):
            x = crowded_rows(length, dtype)
            with forced(replace(TABLE[device.family], most_merged_keys=0)):
                seen.add(dpsort.explain(dpsort.argsort, device.put(x)).path)
                check_sort_with_indices(device, x)
                check_sort(device, x, descending=True)
    assert "on_chip" in seen
    assert len(seen) > 1
