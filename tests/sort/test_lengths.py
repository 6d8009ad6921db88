"""`lengths=`: a prefix of each row is sorted, and the rest stays."""

from dataclasses import replace

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import ADVERSARIES, DISTRIBUTIONS, generate
from dpsort.plans.tuning import forced
from dpsort.plans.tuning.sort import TileShape
from tests.sort.checks import (
    check_argsort,
    check_sort,
    check_sort_by_key,
    check_sort_with_indices,
    expected_order,
    random_items,
    small_tunings,
)
from tests.support.reference import assert_same_bits, take
from tests.support.tunings import EAGER_PARTITION, SMALL_GPU

pytestmark = pytest.mark.xdist_group("sort.test_segments")  # They share kernels.

LENGTHS = np.array([0, 1, 2, 63, 64, 65, 384, 385, 768, 769, 4999, 5000, 5001, -1, 2**40, -(2**63)])


@small_tunings
@pytest.mark.parametrize("method", ["onesweep", pytest.param("partition", marks=pytest.mark.exhaustive)])
@pytest.mark.compiled_together
def test_every_size_class_in_one_call(device, tuning, method):
    options = {"lengths": LENGTHS, "method": method}
    with forced(tuning, replace(EAGER_PARTITION, passes=(2,))):
        for name in ("nans_and_zeros", "sixteen_values", "all_equal"):
            x = generate(name, (len(LENGTHS), 5000), "float32")
            check_sort_with_indices(device, x, **options)
            check_argsort(device, x, descending=True, index_dtype="int32", **options)
            check_sort_by_key(device, x, random_items(x.shape, "uint32"), **options)


@small_tunings
@pytest.mark.parametrize("method", ["onesweep", pytest.param("partition", marks=pytest.mark.exhaustive)])
def test_a_lone_row_has_no_kernel_for_tiny_runs(device, tuning, method):
    x = generate("nans_and_zeros", 5000, "float32")
    with forced(tuning, replace(EAGER_PARTITION, passes=(2,))):
        plan = dpsort.explain(dpsort.sort, device.put(x), lengths=device.put(np.array(1)), method=method)
        assert "TinySort" not in [each.kernel.name for each in plan.launches]
        for length in LENGTHS:
            check_sort_with_indices(device, x, lengths=np.array(length), method=method)


def test_every_distribution_in_the_devices_own_tuning(device):
    x = np.stack([generate(name, 150_000, "float32") for name in DISTRIBUTIONS | ADVERSARIES])
    check_sort(device, x, lengths=np.geomspace(20_000, 160_000, len(x)).astype(np.int32))


@pytest.mark.parametrize("length", [0, 7, 5000, 200_000, 600_000])
def test_a_count_on_the_device_and_a_sort_in_place(place, length):
    host, lengths = generate("normal", 600_000, "float32"), np.array(length)
    x = place.put(host)
    dpsort.sort(x, lengths=place.put(lengths), out=x)
    assert_same_bits(place.get(x), np.concatenate([np.sort(host[:length]), host[length:]]))


@pytest.mark.exhaustive
def test_only_a_prefix_is_swept_in_shorter_tiles(device):
    x, length = generate("nans_and_zeros", 5000, "float32"), np.array(3001)
    partition = replace(EAGER_PARTITION, passes=(2,))

    def sweeps(**options):
        plan = dpsort.explain(dpsort.argsort, device.put(x), method="partition", **options)
        return {each.kernel for each in plan.launches if each.kernel.name == "PartitionSweep"}

    with forced(SMALL_GPU, partition):
        short = sweeps(lengths=device.put(length))
    with forced(replace(SMALL_GPU, sweep_tiles={24: TileShape(256, 4)}), partition):
        whole = sweeps()
        assert sweeps(lengths=device.put(length)) != short
        with forced(replace(partition, most_prefix_items=2)):
            assert sweeps(lengths=device.put(length)) == short
            assert sweeps() == whole != set()
            check_sort_with_indices(device, x, lengths=length, method="partition")


@pytest.mark.exhaustive
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_a_buffer_that_takes_two_passes(device, dtype):
    x = generate("normal" if dtype == "float32" else "uniform", 1 << 24, dtype)
    for length in (200_000, x.size - 1):
        check_sort(device, x, lengths=np.array(length))
    check_argsort(device, x, lengths=np.array(5_000_000))


@pytest.mark.parametrize(
    ("shape", "axis"), [((700, 9), 1), ((40, 3, 5), 0), ((4, 30, 5), 1), ((6, 7), None), ((3, 0), 1)]
)
def test_any_axis_and_many_rows(device, shape, axis):
    x = generate("small_values", shape, "float32")
    rows = () if axis is None else np.delete(shape, axis)
    check_sort_with_indices(
        device, x, axis=axis, lengths=np.asarray(np.random.default_rng(0).integers(0, 40, rows), np.uint8)
    )


def test_gathered_values_in_place(place):
    host, lengths = generate("small_values", (5, 300), "float32"), np.array([0, 9, 100, 299, 300])
    order = expected_order(host, {"lengths": lengths})
    arrays = place.put(host), (place.put(host + 1), place.put(host + 2))
    dpsort.sort_by_key(*arrays, lengths=place.put(lengths), out=arrays)
    for added, found in enumerate((arrays[0], *arrays[1])):
        assert_same_bits(place.get(found), take(host + added, order))


@pytest.mark.exhaustive
def test_complex_keys(device):
    check_sort_with_indices(device, generate("sixteen_values", (3, 99), "complex128"), lengths=np.array([0, 50, 99]))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"lengths": np.ones(3, int)}, ValueError, "lengths has shape"),
        ({"lengths": np.ones(())}, TypeError, "lengths has dtype float64"),
        ({"lengths": np.array(1), "segments": np.arange(2)}, ValueError, "one or the other"),
        ({"lengths": np.array(1), "method": "counting"}, ValueError, "no segments or lengths"),
    ],
)
def test_bad_lengths(options, error, message):
    with pytest.raises(error, match=message):
        dpsort.sort(np.zeros(6, np.uint8), **options)
