"""Calls between guard bands, against NumPy."""

import warnings
from dataclasses import replace

import ml_dtypes
import numpy as np

import dpsort
from dpsort.plans.tuning import forced, select, statistics
from tests.support.calling import call_guarded
from tests.support.reference import assert_same_bits, stable_argsort, take
from tests.support.samples import _kth_or_nan

UNIQUE_FLAGS = {"return_index": True, "return_inverse": True, "return_counts": True}


def tuned(place, selecting=None, **changes):
    """The device's own rows, but short rows are sorted, and long ones split unless `selecting` says otherwise."""
    own = replace(statistics.TABLE[place.family], least_searched_row=2000, **changes)
    own = replace(own, most_requests={**own.most_requests, "split_gvr": 12})  # Or several q would test only the sort.
    splitting = replace(select.TABLE[place.family], split_min_bytes=0, saturating_units=1e6, salts_samples=False)
    return forced(own, selecting or replace(splitting, narrow_index_limit=own.narrow_index_limit))


def numpy_quantile(x, q, axis=None, interpolation="linear", nan="propagate", keepdims=False):
    """In the widest floats, so that only our rounding counts. Also gives the scale of that rounding."""
    function = np.nanquantile if nan == "omit" else np.quantile
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        wide = x.astype(np.longdouble if x.itemsize == 8 else np.float64)
        options = {"q": np.asarray(q, np.float64), "axis": axis, "keepdims": keepdims}
        low, high, exact = (function(wide, method=each, **options) for each in ("lower", "higher", interpolation))
        if interpolation in ("linear", "midpoint"):
            exact = np.where(low == high, low, np.where(np.isinf(low) | np.isinf(high), low + high, exact))
        return exact, np.fmax(abs(low), abs(high))


def check_quantile(place, x, q, path=None, **options):
    exact, scale = numpy_quantile(x, q, **options)
    blends = options.get("interpolation", "linear") in ("linear", "midpoint")
    dtype = np.dtype(np.float64) if blends and x.dtype.kind in "biu" else x.dtype
    (found,) = call_guarded(place, dpsort.quantile, (x, q), [np.empty(exact.shape, dtype)], **options)
    assert path in (None, dpsort.explain(dpsort.quantile, place.having(x.dtype).put(x), 0.5, **options).path)
    found = found.astype(exact.dtype)
    facts = ml_dtypes.finfo(dtype) if blends else None
    rounding = 2 * float(facts.eps) * scale + float(facts.smallest_subnormal) if blends else 0
    with np.errstate(all="ignore"):
        agrees = (
            (found == exact)
            | (np.isnan(found) & np.isnan(exact))
            | (abs(found - exact) <= np.nan_to_num(rounding, posinf=0))
        )
    assert agrees.all(), (found[~agrees][:5], exact[~agrees][:5])


def check_kth_or_nan(place, x, path=None):
    """Of the rows of a matrix: the middle and both ends, and the middle with NaNs left out."""
    order, numbers, rows, last = stable_argsort(x), (~np.isnan(x)).sum(1), np.arange(len(x)), x.shape[1] - 1
    for k in (last // 2, 0, last, None):
        gives_nan, rank = (numbers == 0, (numbers - 1) // 2) if k is None else (numbers <= last, k)
        indices = order[rows, np.where(gives_nan, numbers, rank)].astype(np.int64)
        found = call_guarded(place, _kth_or_nan, (x, k), [x[rows, indices], indices])
        assert_same_bits(found[0], x[rows, indices])
        assert_same_bits(found[1], indices)
    assert path in (None, dpsort.explain(_kth_or_nan, place.put(x)).path)


def stable_partition(x, kth, axis=-1):
    """Each stretch of the stable sort, put back in input order."""
    order = np.moveaxis(stable_argsort(x, axis), axis or 0, -1).copy()
    cuts = sorted({place % order.shape[-1] + side for place in np.atleast_1d(kth).tolist() for side in (0, 1)})
    return np.moveaxis(np.concatenate([np.sort(each) for each in np.split(order, cuts, -1)], -1), -1, axis or 0)


def check_partition(place, x, kth, path=None, axis=-1):
    indices = stable_partition(x, kth, axis)
    for function, expected in ((dpsort.argpartition, indices), (dpsort.partition, take(x, indices, axis))):
        assert_same_bits(call_guarded(place, function, (x, kth), [expected], axis=axis)[0], expected)
    assert path in (None, dpsort.explain(dpsort.partition, place.having(x.dtype).put(x), kth, axis=axis).path)


def _numpy_unique(x, equal_nan):
    if x.dtype == np.bool_:
        x = x.view(np.uint8) != 0  # NumPy would sort true bytes by their values, and so miss the first.
    return np.unique(x.astype(np.float32) if x.dtype.kind == "V" else x, equal_nan=equal_nan, **UNIQUE_FLAGS)


def expected_unique(x, size, equal_nan=True):
    _, firsts, inverse, counts = _numpy_unique(x, equal_nan)

    def padded(array, fill):
        return np.concatenate([array, np.full(size, fill).astype(array.dtype)])[:size]

    values = take(x, firsts, None)
    return [padded(values, 0), padded(firsts, -1), inverse.reshape(x.shape), padded(counts, 0), np.array(len(firsts))]


def check_unique(place, x, equal_nan=True, spare=3, flags=tuple(UNIQUE_FLAGS), index_dtype="int64"):
    size = max(len(_numpy_unique(x, equal_nan)[0]) + spare, 0)
    values, *others, total = expected_unique(x, size, equal_nan)
    asked_for = [each for name, each in zip(UNIQUE_FLAGS, others, strict=True) if name in flags]
    expected = [values, *(each.astype(index_dtype) for each in (*asked_for, total))]
    options = {"size": size, "equal_nan": equal_nan, "index_dtype": index_dtype, **dict.fromkeys(flags, True)}
    for found, model in zip(call_guarded(place, dpsort.unique, (x,), expected, **options), expected, strict=True):
        assert_same_bits(found, model)


def check_unique_by_counting(place, x, flags=("return_inverse", "return_counts"), **options):
    plan = dpsort.explain(dpsort.unique, place.having(x.dtype).put(x), **dict.fromkeys(flags, True))
    assert "NumberBins" in [each.kernel.name for each in plan.launches]
    check_unique(place, x, flags=flags, **options)
