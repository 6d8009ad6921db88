"""Runs every tile of an NVIDIA GPU's own tuning, where most other tests force a small one.

Each case lists calls from short to long. Just those are run whose plans bring a kernel that is new to the case.
"""

import itertools
from functools import partial

import ml_dtypes
import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from dpsort import attention, moe, sampling
from dpsort.backends.discovery import device_for_host_arrays
from dpsort.plans.tuning import partition, row_for, select, sort
from tests.router import reference
from tests.router.running import check_gradients, check_routing
from tests.router.test_grouping import check_grouping, random_ids
from tests.sampling.reference import check_filters
from tests.sampling.test_filters import MIXED, mixed_settings, rows_of
from tests.select.checks import check_top_k, expected_indices
from tests.sort.checks import check_sort, check_sort_by_key, random_items
from tests.statistics.checks import check_partition, check_quantile, check_unique
from tests.support.calling import call_guarded
from tests.support.planning import NVIDIA, Shaped
from tests.support.reference import assert_same_bits
from tests.support.samples import call

LENGTHS = [round(1.25**step) for step in range(14, 67)]  # Up to 2.5 million.
PAGE = 64


def keys(shape, dtype):
    return generate("nans_and_zeros" if np.dtype(dtype).kind in "fc" else "uniform", shape, dtype)


def sorts(key_type, value_type, method):
    def check(place, shape, **options):
        if not value_type:
            return check_sort(place, keys(shape, key_type), **options)
        return check_sort_by_key(place, keys(shape, key_type), random_items(shape, value_type), **options)

    function, types = (dpsort.sort_by_key, (key_type, value_type)) if value_type else (dpsort.sort, (key_type,))
    for length in LENGTHS if method == "auto" else (50_000, LENGTHS[-1]):
        shape = (3, length) if length < 10_000 else (length,)
        planned = call(function, *(Shaped(shape, each) for each in types), method=method)
        yield planned, partial(check, shape=shape, method=method)


def one_pass_sorts(value_type):
    def check(place, length):
        check_sort_by_key(place, keys(length, "uint8"), random_items(length, value_type))

    for length in (each for each in LENGTHS if each > 30_000):
        planned = call(dpsort.sort_by_key, Shaped((length,), "uint8"), Shaped((length,), value_type))
        yield planned, partial(check, length=length)


def long_sorts():
    length, cuts = 1 << 24, np.cumsum([5, 0, 3, 64, 300, 1000, 3000, 7000, 200_000])
    yield call(dpsort.sort, Shaped((length,), "uint32")), lambda place: check_sort(place, keys(length, "uint32"))
    planned = call(dpsort.sort, Shaped((cuts[-1],), "float32"), segments=Shaped(cuts.shape, "int64"))
    yield planned, lambda place: check_sort(place, keys(cuts[-1], "float32"), segments=cuts)


def selections(dtype, shapes, k, **options):
    def check(place, shape):
        check_top_k(place, keys(shape, dtype), k, **options)

    for shape in shapes:
        yield call(dpsort.top_k, Shaped(shape, dtype), k, **{"sorted": False} | options), partial(check, shape=shape)


def paged_selections():
    def check(place, length):
        logits, lengths = generate("normal", (2, length), "float32"), np.array([length, length // 3], np.int32)
        table, positions = random_ids((2, length // PAGE), 9999), expected_indices(logits, 99, ends=lengths)
        table = np.maximum(table, 0)
        wanted = np.sort(np.take_along_axis(table, positions // PAGE, 1) * PAGE + positions % PAGE).astype(np.int32)
        arguments = (logits, lengths, 99)
        (found,) = call_guarded(place, attention.decode_top_k, arguments, [wanted], page_table=table, **options)
        assert_same_bits(np.sort(found), wanted)

    options = {"page_size": PAGE, "method": "team"}
    for length in (4096, 200 * 1024):
        arguments = (Shaped((2, length), "float32"), Shaped((2,), "int32"), 99)
        table = Shaped((2, length // PAGE), "int32")
        yield call(attention.decode_top_k, *arguments, page_table=table, **options), partial(check, length=length)


def routing(dtype, *sizes):
    def check(place, experts, k):
        logits = reference.normal((67, experts), dtype)
        check_routing(place, logits, k)
        check_gradients(place, logits, k)
        check_grouping(place, random_ids(9001, experts), experts)

    for experts, k in sizes:
        yield call(moe.route, Shaped((67, experts), np.dtype(dtype).name), k), partial(check, experts=experts, k=k)


def draws(dtype):
    def check(place, repeats, length):
        settings = mixed_settings(np.tile(MIXED, (repeats, 1)))
        check_filters(place, rows_of("peaked", repeats * len(MIXED), length, dtype), **settings)

    def check_one_row(place):
        check_filters(place, rows_of("peaked", 1, 50_000, dtype), top_p=0.9)

    def planned(*shape):
        return call(sampling.sample, Shaped(shape, np.dtype(dtype).name), seed=1)

    for repeats, length in ((1, 50_000), (3, 5000)):
        yield planned(repeats * len(MIXED), length), partial(check, repeats=repeats, length=length)
    yield planned(1, 50_000), check_one_row


def order_statistics(dtype):
    def check(place, shape):
        x = generate("normal", shape, dtype)
        check_quantile(place, x, [0.1, 0.5], axis=1)
        check_partition(place, x, 5)
        check_unique(place, x.round(3).ravel())

    for shape in ((999, 11), (999, 3000), (2, 300_001), (1, 5_000_001)):
        yield call(dpsort.quantile, Shaped(shape, dtype), (0.1, 0.5), axis=1), partial(check, shape=shape)


_COLUMNS = [
    ("float32", None),
    ("float32", "uint32"),
    ("int64", "uint32"),
    ("float64", "uint64"),
    ("int64", "complex128"),
]
_SHAPES = [(3, 2000), (3, 3000), (3, 20_000), (1, 300_000), (200, 2000), (200, 3000), (200, 5000), (200, 20_000)]
CASES = {
    **{
        f"{method}-{key}-{value}": partial(sorts, key, value, method)
        for (key, value), method in itertools.product(_COLUMNS, ("auto", "onesweep", "reduce_then_scan"))
    },
    "auto-int16": partial(sorts, "int16", None, "auto"),
    **{f"one-pass-{each}": partial(one_pass_sorts, each) for each in ("uint32", "uint64")},
    "long": long_sorts,
    "short-rows": partial(selections, "float32", [(9999, 8), (99, 100), (999, 2000)], 5),
    **{f"top-k-{dtype}": partial(selections, dtype, _SHAPES, 300, sorted=True) for dtype in ("float32", "int64")},
    "many-rows": partial(selections, "float32", [(999, 3000), (999, 10_000), (999, 20_000)], 50),
    **{
        f"{method}-{dtype}": partial(selections, dtype, [(3, 3000), (1, 1_000_000)], 300, method=method)
        for method, dtype in itertools.product(("team", "split_gvr"), ("float32", "int64"))
    },
    "in-order": partial(selections, "float32", [(1, 1_000_000)], 500_000, sorted="index"),
    "paged": paged_selections,
    "few-experts": partial(routing, np.float32, (8, 2), (16, 2), (128, 2), (256, 8)),
    "many-experts": partial(routing, np.float32, (384, 8), (512, 30), (768, 100), (1024, 200)),
    "bfloat16-experts": partial(routing, ml_dtypes.bfloat16, (256, 8), (2304, 36)),
    **{f"draws-{np.dtype(each).name}": partial(draws, each) for each in (np.float32, ml_dtypes.bfloat16)},
    **{f"statistics-{dtype}": partial(order_statistics, dtype) for dtype in ("float32", "float64")},
}


def checks_with_new_kernels(facts, case):
    """Maps each check to the kernels of its call."""
    met, checks = set(), {}
    for planned, check in CASES[case]():
        kernels = {launch.kernel for launch in planned.plan(facts).launches}
        if kernels - met:
            met, checks[check] = met | kernels, kernels
    return checks


@pytest.mark.only("cuda")
@pytest.mark.parametrize("case", [pytest.param(each, marks=pytest.mark.xdist_group(each)) for each in CASES])
def test_the_gpus_own_tuning(device, case):
    checks = checks_with_new_kernels(device_for_host_arrays("cuda").facts, case)
    assert checks
    for check in checks:
        check(device)


@pytest.mark.parametrize("architecture", [75, *(pytest.param(each, marks=pytest.mark.exhaustive) for each in (80, 89))])
def test_the_cases_reach_every_tile(architecture):
    facts = NVIDIA[architecture]
    kernels = {each for case in CASES for own in checks_with_new_kernels(facts, case).values() for each in own}

    def missing(name, *tiles):
        own = [getattr(each.parameters[-1], "tile", each.parameters) for each in kernels if each.name == name]
        return {tile[:2] for tile in tiles} - {pair for each in own for pair in itertools.pairwise(each)}

    sorting, selecting = row_for(sort.TABLE, facts), row_for(select.TABLE, facts)
    assert not missing("OnChipSort", *sorting.on_chip_tiles)
    assert not missing("Sweep", *sorting.sweep_tiles.values())
    assert not missing("ScatterShares", *sorting.scatter_tiles.values())
    assert not missing("SelectSplitters", row_for(partition.TABLE, facts).sample)
    for name, tiles in (("RowSelect", selecting.row_tiles), ("Sample", selecting.sampling_tiles)):
        launched = {each.parameters[1][1:4] for each in kernels if each.name == name}
        assert {(tile.threads, tile.capacity, tile.sets) for tile in tiles} <= launched
    policies = {each.parameters[1] for each in kernels if each.name == "RowSelect"}
    assert {each.stage for each in policies} == {"kAll", "kPrefilter", "kAfterPrefilter"}
