"""Runs a sort into guarded junk, with a junk workspace, and compares every bit with the reference."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import dpsort
from dpsort.plans.tuning.partition import Costs, PartitionTuning
from dpsort.plans.tuning.sort import TABLE, TileShape
from tests.support.calling import call_guarded
from tests.support.reference import assert_same_bits, stable_argsort, take

# Tiles so short that a few thousand keys make many of them.
SMALL_SERIAL = replace(TABLE["cpu"], sweep_tiles={24: TileShape(1, 512)}, on_chip_tiles=(TileShape(1, 768),))
SMALL_GPU = replace(
    TABLE["hopper"],
    sweep_tiles={24: TileShape(256, 2)},
    on_chip_tiles=(TileShape(32, 12), TileShape(64, 12)),
    long_sweep_tiles={},
    most_merged_keys=0,
    one_wave_tiles={},
    short_wave_tiles=(),
    histogram_threads=256,
    joins_launches=False,
    histogram_bytes=8 << 10,
    tile_order="ticket",
)
JOINING_GPU = replace(
    SMALL_GPU,
    joins_launches=True,
    sweep_tiles={24: TileShape(320, 2)},
    on_chip_tiles=(TileShape(288, 12),),
    histogram_threads=320,
)
ONE_WAVE_GPU = replace(SMALL_GPU, one_wave_tiles={24: TileShape(256, 4)}, one_wave_per_unit=16, least_wave_tile=256)
SMALL_PARTITION = PartitionTuning(100, TileShape(256, 9), keys_per_sample=4, counting_threads=256, onesweep_from=0)
# It splits whatever has two different keys.
EAGER_PARTITION = replace(SMALL_PARTITION, costs=Costs(0.0, 0.0, 0.0))
SHORT_PARTITION = replace(SMALL_PARTITION, onesweep_from=1 << 30)
SAMPLED_COUNTS = {"rounds": (2,), "counted_samples": 4096, "least_stride_bytes": 8}

small_tunings = pytest.mark.parametrize("tuning", [SMALL_SERIAL, SMALL_GPU], ids=["serial", "gpu"])

METHODS = ("onesweep", "on_chip")


def expected_order(x, options):
    order = {name: options[name] for name in ("axis", "descending", "nan", "bits") if name in options}
    if "segments" not in options:
        return stable_argsort(x, **order)
    indices = np.arange(len(x))
    clamped = [min(max(int(each), 0), len(x)) for each in options["segments"]]
    for begin, end in itertools.pairwise(itertools.accumulate(clamped, max)):
        indices[begin:end] = begin + stable_argsort(x[begin:end], **order)
    return indices


def check_sort(place, x, **options):
    expected = take(x, expected_order(x, options), options.get("axis", -1))
    (values,) = call_guarded(place, dpsort.sort, [x], [expected], **options)
    assert_same_bits(values, expected)


def check_argsort(place, x, index_dtype="int64", **options):
    expected = expected_order(x, options).astype(index_dtype)
    (indices,) = call_guarded(place, dpsort.argsort, [x], [expected], index_dtype=index_dtype, **options)
    assert_same_bits(indices, expected)


def check_sort_with_indices(place, x, index_dtype="int64", **options):
    order = expected_order(x, options)
    expected = [take(x, order, options.get("axis", -1)), order.astype(index_dtype)]
    results = call_guarded(place, dpsort.sort_with_indices, [x], expected, index_dtype=index_dtype, **options)
    for result, wanted in zip(results, expected, strict=True):
        assert_same_bits(result, wanted)


def check_sort_by_key(place, keys, values, **options):
    order = expected_order(keys, options)
    expected = [take(each, order, options.get("axis", -1)) for each in (keys, values)]
    results = call_guarded(place, dpsort.sort_by_key, [keys, values], expected, **options)
    for result, wanted in zip(results, expected, strict=True):
        assert_same_bits(result, wanted)


def random_items(shape, dtype, seed=7):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.random.default_rng(seed).integers(0, 256, size, np.uint8).view(dtype).reshape(shape)
