"""Runs a selection through a chosen path, and compares indices and bits with the first k of the reference's sort."""

import functools
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

import dpsort
from benchmarks.sampled import places_for
from dpsort.plans.tuning import forced
from tests.support.calling import call_guarded
from tests.support.reference import assert_same_bits, stable_argsort, take
from tests.support.tunings import SMALL_SELECT

LONG_PATHS = ("gvr", "radix", "split_gvr", "split_radix", "serial")
LONGEST_ROW = {"subgroup": 1000, "on_chip": 4000, "team": 8000} | dict.fromkeys(LONG_PATHS, 9001)
each_path = pytest.mark.parametrize("path", LONGEST_ROW)


@contextmanager
def small_tuning(**changes):
    with forced(replace(SMALL_SELECT, **changes) if changes else SMALL_SELECT):
        yield


def sampled_by(place, length, k, **options):
    """Which places of a row the top k samples, in the tuning in force."""
    plan = dpsort.explain(dpsort.top_k, place.put(np.zeros((1, length), np.float32)), k, sorted=False, **options)
    return np.isin(np.arange(length), places_for(plan, length, k))


def _order_of(keys, descending, nan):
    """Short rows come again and again, for each path and each k."""
    order = _order_of_bytes if len(keys) <= 10_000 else _order_of_bytes.__wrapped__
    return order(keys.tobytes(), keys.dtype, descending, nan)


@functools.lru_cache(512)
def _order_of_bytes(keys, dtype, descending, nan):
    return stable_argsort(np.frombuffer(keys, dtype), descending=descending, nan=nan)


def expected_indices(x, k, mode="largest", nan="last", starts=None, ends=None, by_index=False):
    """For 2-D x. Indices count from each row's start, and -1 pads."""
    result = np.full((len(x), k), -1, np.int64)
    for row, keys in enumerate(x):
        end = len(keys) if ends is None else min(max(int(ends[row]), 0), len(keys))
        start = 0 if starts is None else min(max(int(starts[row]), 0), end)
        best = _order_of(keys[start:end], mode == "largest", nan)[:k]
        result[row, : len(best)] = np.sort(best) if by_index else best
    return result


def index_order(indices):
    """The permutation that puts each row's indices in ascending order, and checks that padding is already last."""
    is_padding = indices < 0
    assert (is_padding[:, :-1] <= is_padding[:, 1:]).all(), "padding before a winner"
    return np.argsort(indices.astype(np.uint64), stable=True)


def worst_value(dtype, mode):
    if dtype == np.bool_:
        return np.array(mode == "smallest")
    if dtype.kind == "c":
        return np.array(complex(*[-np.inf if mode == "largest" else np.inf] * 2), dtype)
    lowest, highest = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.kind in "iu" else (-np.inf, np.inf)
    return np.array(lowest if mode == "largest" else highest, dtype)


def check_top_k(place, x, k, *, sorted=False, mode="largest", nan="last", index_dtype="int32", **options):
    x = np.atleast_2d(x)
    wanted = expected_indices(x, k, mode, nan, ends=options.get("lengths"), by_index=sorted is not True)
    wanted_values = take(x, np.maximum(wanted, 0))
    wanted_values[wanted < 0] = worst_value(x.dtype, mode)
    wanted = wanted.astype(index_dtype)
    options |= {"sorted": sorted, "mode": mode, "nan": nan, "index_dtype": index_dtype}
    values, indices = call_guarded(place, dpsort.top_k, [x, k], [wanted_values, wanted], **options)
    if sorted is False:
        order = index_order(indices)
        values, indices = take(values, order), take(indices, order)
    assert_same_bits(indices, wanted)
    assert_same_bits(values, wanted_values)


def check_kth_value(place, x, k, *, mode="smallest", nan="last", **options):
    wanted = expected_indices(x, k + 1, mode, nan)[:, k:]
    models = [take(x, wanted)[:, 0], wanted[:, 0]]
    results = call_guarded(place, dpsort.kth_value, [x, k], models, mode=mode, nan=nan, **options)
    for result, model in zip(results, models, strict=True):
        assert_same_bits(result, model)


def hints_for(x, k, hit_rate, seed=0):
    """k distinct indices a row, of which the given share are winners."""
    random, hits = np.random.default_rng(seed), round(k * hit_rate)
    rows = [
        random.permutation(np.append(random.choice(order[:k], hits, False), random.choice(order[k:], k - hits, False)))
        for order in stable_argsort(x, descending=True)
    ]
    return np.array(rows, np.int32)
