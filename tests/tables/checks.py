"""Calls between guard bands, against NumPy and SciPy."""

import itertools
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
import scipy.stats

import dpsort
from benchmarks.distributions import generate
from dpsort.plans.tuning import forced, statistics
from tests.support.calling import call_guarded
from tests.support.reference import assert_same_bits, stable_argsort, take
from tests.support.tunings import SMALL_STATISTICS

each_shape = pytest.mark.parametrize("shaped_for", ["its own", "a GPU"])


def shaped(place, shaped_for, **changes):
    return forced(replace(SMALL_STATISTICS if shaped_for == "a GPU" else statistics.TABLE[place.family], **changes))


def awkward(shape, dtype, seed=0):
    """Keys with many ties, and with NaNs, infinities and both zeros where the type has them."""
    if dtype == "bool":
        return generate("small_values", shape, "uint8", seed).view(bool)
    if dtype == "bfloat16":
        return awkward(shape, "float32", seed).astype(ml_dtypes.bfloat16)
    random, pool = np.random.default_rng(seed), generate("nans_and_zeros", 60, dtype)
    return take(pool, random.integers(0, len(pool), shape), None)


def _places_in_row(a, v, side, **order):
    """In a stable sort of both, the keys before a query are those that it goes after."""
    is_query = np.repeat(
        [True, False] if side == "left" else [False, True], [len(v), len(a)][:: 1 if side == "left" else -1]
    )
    merged = stable_argsort(np.concatenate([v, a] if side == "left" else [a, v]), **order)
    keys_before = np.empty(len(merged), np.int64)
    keys_before[merged] = np.cumsum(~is_query[merged])
    return keys_before[is_query]


def check_search(place, a, v, side="left", index_dtype="int64", with_sorter=False, **order):
    """`a` may be in any order."""
    indices = stable_argsort(a, **order)
    if a.ndim == 1:
        expected = _places_in_row(a, v.ravel(), side, **order)
    else:
        expected = [_places_in_row(a[row], v[row], side, **order) for row in np.ndindex(a.shape[:-1])]
    expected = np.array(expected, index_dtype).reshape(v.shape)
    if a.ndim == 1 and not order and a.dtype.kind in "iufc":
        assert_same_bits(np.searchsorted(np.sort(a), v, side).astype(index_dtype), expected)
    keys, options = (a, {"sorter": indices}) if with_sorter else (take(a, indices), {})
    options |= {"side": side, "index_dtype": index_dtype, **order}
    assert_same_bits(call_guarded(place, dpsort.searchsorted, (keys, v), [expected], **options)[0], expected)


def _comparable(x):
    """NumPy tells true bytes apart, and takes bfloat16 for raw bytes."""
    return x.view(np.uint8) != 0 if x.dtype == np.bool_ else x.astype(np.float32) if x.dtype.kind == "V" else x


def check_isin(place, x, test, invert=False):
    with np.errstate(invalid="ignore"):
        expected = np.asarray(np.isin(_comparable(x), _comparable(test), invert=invert))
    assert_same_bits(call_guarded(place, dpsort.isin, (x, test), [expected], invert=invert)[0], expected)


def check_ranks(place, x, ties="average", nan="propagate", descending=False, axis=-1, float_dtype="float64"):
    """SciPy ranks the keys' dense codes, which every dtype has."""
    with np.errstate(invalid="ignore"):
        codes = np.unique(_comparable(x), return_inverse=True)[1].reshape(x.shape) * (-1.0 if descending else 1.0)
        codes = np.where(_comparable(x) != _comparable(x), np.nan, codes)
    expected = scipy.stats.rankdata(codes, ties, axis=axis, nan_policy=nan).astype(float_dtype)
    options = {"ties": ties, "nan": nan, "descending": descending, "axis": axis, "float_dtype": float_dtype}
    np.testing.assert_array_equal(call_guarded(place, dpsort.rankdata, (x,), [expected], **options)[0], expected)


def expected_groups(columns):
    codes = [np.unique(_comparable(each), return_inverse=True)[1] for each in columns]
    is_complex = len(columns) == 1 and columns[0].dtype.kind == "c"  # The sort orders NaNs that differ.
    order = stable_argsort(columns[0]) if is_complex else np.lexsort(codes[::-1])
    sizes = [
        len(list(group)) for _, group in itertools.groupby(zip(*(each[order].tolist() for each in codes), strict=True))
    ]
    return order, np.cumsum([0, *sizes])


def check_groups(place, *columns, spare=3, index_dtype="int64"):
    order, offsets = expected_groups(columns)
    groups = len(offsets) - 1
    size = max(groups + spare, 0)
    padded = np.concatenate([offsets, np.full(size, len(order))])[: size + 1]
    expected = [np.array(each, index_dtype) for each in (order, padded, groups)]
    keys = columns if len(columns) > 1 else columns[0]
    found = call_guarded(place, dpsort.group_by, (keys,), expected, size=size, index_dtype=index_dtype)
    for each, model in zip(found, expected, strict=True):
        assert_same_bits(each, model)


def check_unique_slices(place, x, axis, spare=3, flags=("return_index", "return_inverse", "return_counts")):
    _, firsts, inverse, counts = np.unique(_comparable(x), True, True, True, axis)
    size = max(len(firsts) + spare, 0)

    def padded(array, fill):
        return np.concatenate([array, np.full((size, *array.shape[1:]), fill, array.dtype)])[:size]

    values = np.moveaxis(padded(np.moveaxis(x, axis, 0)[firsts], 0), 0, axis)
    further = {
        "return_index": padded(firsts, -1),
        "return_inverse": inverse.ravel(),
        "return_counts": padded(counts, 0),
    }
    expected = [values, *(further[name] for name in flags), np.array(len(firsts))]
    found = call_guarded(place, dpsort.unique, (x,), expected, axis=axis, size=size, **dict.fromkeys(flags, True))
    for each, model in zip(found, expected, strict=True):
        assert_same_bits(each, model)
