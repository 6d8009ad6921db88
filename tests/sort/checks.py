"""Runs a sort into guarded junk, with a junk workspace, and compares every bit with the reference."""

import itertools

import numpy as np
import pytest

import dpsort
from tests.support.calling import call_guarded
from tests.support.reference import assert_same_bits, stable_argsort, take
from tests.support.tunings import SMALL_GPU, SMALL_SERIAL

small_tunings = pytest.mark.parametrize("tuning", [SMALL_SERIAL, SMALL_GPU], ids=["serial", "gpu"])

METHODS = ("onesweep", "on_chip")


def _order_of_prefixes(x, lengths, axis=-1, **order):
    rows = x.reshape(-1) if axis is None else np.moveaxis(x, axis, -1)
    indices = np.broadcast_to(np.arange(rows.shape[-1]), rows.shape).copy()
    for row, length in np.ndenumerate(np.maximum(lengths, 0)):
        indices[row][:length] = stable_argsort(rows[row][:length], **order)
    return indices if axis is None else np.moveaxis(indices, -1, axis)


def expected_order(x, options):
    order = {name: options[name] for name in ("axis", "descending", "nan", "bits") if name in options}
    if "lengths" in options:
        return _order_of_prefixes(x, options["lengths"], **order)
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
