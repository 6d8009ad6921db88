"""Whole plans, executed as each Intel card's machine code with the card's own tiles, against the reference."""

import itertools
import math
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest

pytest.importorskip("dpctl", reason="needs the SYCL backend")

import dpsort
from benchmarks.distributions import generate
from benchmarks.sampled import places_for
from dpsort import attention, moe
from dpsort.backends.sycl import compiler
from dpsort.distributed.local_sorts import _indices_in_whole
from dpsort.distributed.search import _count_ranks
from dpsort.plans.tuning import forced, partition, row_for, select, sort, statistics
from dpsort.plans.tuning.select import RowTile
from dpsort.statistics import quantile_backward
from tests.intel.emulated import CARDS, shared_place
from tests.intel.machine_code import spirv_modules
from tests.router import reference, running, test_balancing, test_grouping
from tests.sampling import test_draws
from tests.sampling.reference import check_filters
from tests.sampling.test_filters import MIXED, mixed_settings, rows_of
from tests.select import test_rows
from tests.select.checks import check_kth_value, check_top_k, expected_indices, hints_for, small_tuning
from tests.select.test_axes import check_along, check_kth_along
from tests.select.test_segments import check_segments
from tests.sort.checks import check_argsort, check_sort, check_sort_by_key, random_items
from tests.sort.test_partition_ways import clumps
from tests.statistics.checks import (
    check_kth_or_nan,
    check_partition,
    check_quantile,
    check_unique,
    check_unique_by_counting,
)
from tests.support import samples
from tests.support.calling import call_guarded
from tests.support.planning import Shaped
from tests.support.reference import assert_same_bits, stable_argsort
from tests.support.tunings import NEVER_COUNTING, NO_CLUSTERS, PREFILTERS
from tests.tables.checks import check_isin, check_ranks, check_search, check_unique_slices

pytestmark = [pytest.mark.exhaustive, pytest.mark.timeout(1800)]
each_card = pytest.mark.parametrize("card", CARDS)

MOST_KEYS = 800_000


@pytest.fixture
def gpu(card, monkeypatch):
    return shared_place(card).taking_numpy_arrays(monkeypatch)


def sooner(place, family, **thresholds):
    """The card's own row of that family's table, with a long input's path for a short one."""
    return forced(replace(row_for(family.TABLE, place.gpu.facts), **thresholds))


def floats(*shape, kind="nans_and_zeros"):
    return generate(kind, shape, "float32")


def sorts(place):
    check_sort(place, floats(30_001))
    check_sort(place, floats(30_001), method="onesweep")
    check_sort(place, floats(5001, 2), axis=0, method="merge")
    check_sort(place, generate("normal", 9, "complex128"))
    check_argsort(place, generate("zipf", 30_000, "uint8"))
    with sooner(place, sort, least_share=20_000):  # Shares of several tiles, which carry items over.
        check_argsort(place, floats(30_001), method="reduce_then_scan")
    check_argsort(place, generate("normal", 140_001, "float16"))
    check_sort(place, generate("normal", 70_001, "int16"), method="counting")
    check_sort(place, floats(200_000, kind="normal"), method="partition")
    with sooner(place, partition, passes=(1,)):  # One bucket is too long for the chip.
        check_sort(place, clumps([40_000] + [600] * 200).view(np.float32), method="partition")
    with sooner(place, partition, passes=(2,), long_from=0, counted_samples=4096, least_stride_bytes=8):
        check_sort(place, generate("uniform", 100_000, "float32"), method="partition")
    lengths = [5, 0, 3, 64, 300, 1500, 3000, 5000, 40_000]
    x, values = floats(sum(lengths)), (random_items(sum(lengths), "float32"),) * 2
    with sooner(place, partition, long_from=0):
        check_sort_by_key(place, x, values[0], segments=np.cumsum([0, *lengths], dtype=np.int32), method="partition")
    _, moved = dpsort.sort_by_key(x, values)
    assert_same_bits(moved[1], values[1][stable_argsort(x)])


def selections(place):
    for k in (2, 5):
        check_top_k(place, floats(600, 8), k, sorted=True, method="lane")
    check_top_k(place, floats(9, 100), 8, sorted=True)
    check_along(place, floats(20_000, 3), 1, 0)
    check_kth_along(place, floats(100, 11), 50, 0)
    check_top_k(place, generate("normal", 9, "complex128"), 8, sorted=True)
    check_top_k(place, floats(1, 4000), 50, method="on_chip")
    for kind in ("normal", "all_equal"):  # A search that ends among few items, and one that must cut ties.
        x = floats(1, 100_000, kind=kind)
        check_top_k(place, x, 512, sorted=True, hint=hints_for(x, 512, 0.5), method="gvr")
        check_top_k(place, x, 2000, sorted=True, lengths=np.array([90_001], np.int32), method="split_gvr")
        with sooner(place, select, cache_allowance=0):  # Too little for the winners, so the row is read again.
            check_top_k(place, x, 50_000, sorted="index", method="split_gvr")
    check_kth_value(place, floats(2, 20_000), 7000, method="radix")
    offsets = np.cumsum([0, *np.resize([3, 40, 1, 300], 300), 9000, 70_000])
    check_segments(place, floats(offsets[-1]), offsets, 5, sorted=True)

    x, table = floats(1, 100_000), np.arange(100_000, dtype=np.int32)[None, ::-1].copy()
    arguments, options = (x, np.array([99_000], np.int32), 9), {"page_table": table, "page_size": 1, "sorted": True}
    model = np.empty((1, 9), np.int32)
    (found,) = call_guarded(place, attention.decode_top_k, arguments, [model], **options, method="split_gvr")
    assert sorted(found[0]) == sorted(table[0, expected_indices(x[:, :99_000], 9)[0]])


def routing(place):
    grouped = {"score": "sigmoid", "bias": reference.random_bias(256), "groups": 8, "top_groups": 4}
    logits = reference.normal((9, 256))
    running.check_routing(place, logits, 8, **grouped)
    running.check_routing(place, logits, 8, groups=8, top_groups=4, group_score="logits")
    running.check_routing(place, reference.normal((2000, 8)), 2)
    running.check_gradients(place, logits, 8)
    grad, everyone = reference.normal(logits.shape, seed=1, spread=1.0), np.tile(np.arange(256), (9, 1))
    found = running.backward(place, moe.aux_scores_backward, grad, logits)
    reference.assert_close(found, reference.gradient(grad, logits, everyone), 3e-7)
    for total in (70_000, np.array(70_000)):
        test_balancing.check_loss_of(place, *test_balancing.loss_inputs((301, 256), np.float32), total, 70_000)
    for tokens in (128, 1001):
        test_grouping.check_grouping(place, test_grouping.random_ids((tokens, 8), 256), 256, 16)


def sampling(place):
    settings = mixed_settings(MIXED[::11])
    for kind in ("peaked", "crowded"):
        check_filters(place, rows_of(kind, len(MIXED[::11]), 20_001), **settings)
    check_filters(place, rows_of("masked", 2, 20_001), temperature=np.array([0.7, 1.3]), top_p=0.9)
    check_filters(place, rows_of("tied", len(MIXED[::11]), 50), **settings)
    test_draws.test_a_draw_by_columns_is_the_token_at_its_running_mass(place, 9001, 1)


def order_statistics(place):
    check_quantile(place, floats(9, 1000, kind="normal"), 0.5, axis=0)
    check_partition(place, floats(9), 5)
    x = floats(140_001, kind="normal")
    with sooner(place, select, split_min_bytes=0, salts_samples=False):
        check_quantile(place, x, (0.25, 0.5, 0.9999), "split_gvr")
        x[places_for(dpsort.explain(dpsort.median, x), len(x), len(x) // 2 + 1)] = 1e9  # So the guess misses.
        check_quantile(place, x, 0.5, "split_gvr")
    with sooner(place, select, split_min_bytes=0, **NEVER_COUNTING):
        check_quantile(place, x, (0.25, 0.5), "split_gvr")
    check_quantile(place, floats(2, 20_001), (0.5, 0.9999), "gvr", axis=1, nan="omit")
    check_kth_or_nan(place, floats(2, 20_001), "gvr")
    check_kth_or_nan(place, floats(40, 9), "network")
    check_quantile(place, floats(2, 301, kind="normal"), np.linspace(0, 1, 21).tolist(), axis=1)
    check_partition(place, generate("normal", 200_001, "float32"), 5)
    check_sort(place, floats(30_001), method="onesweep")  # As longer partitions and `unique` do.
    with sooner(place, statistics, scattered_l2_share=0.0):
        check_unique(place, floats(20_001, kind="small_values"))
    check_unique_by_counting(place, generate("nans_and_zeros", 9001, "float16"))

    x, expected = np.array([3, 1, 2, 9, 8, 7, 6, 5, 4], np.float32), np.zeros(9, np.float32)
    expected[[2, 0]] = 1.5, 0.5
    assert_same_bits(quantile_backward(np.array(2, np.float32), x, 1.25 / 8), expected)

    keys, buckets = np.arange(9, dtype=np.float32)[None], np.array([[[0, 0, 0, 9]]])
    radix_keys = (keys[0].view(np.uint32) | 1 << 31) >> 24
    assert _count_ranks(keys, buckets, 24, 8)[0, 0].tolist() == [(radix_keys <= digit).sum() for digit in range(256)]
    order, in_parts = np.array([2, 0, 1], np.int32), np.array([5, 6, 7], np.int32)
    assert _indices_in_whole(order, in_parts, np.array([[2, 10], [3, 70]])).tolist() == [77, 15, 16]


def tables(place):
    a, v = floats(70_001), floats(5000, kind="normal")
    check_search(place, a, v[:99], "right")
    with sooner(place, statistics, least_tree_queries=0):
        check_search(place, a, v, "right")
        check_isin(place, np.concatenate([v, a[:99]]), a[:500])
    check_ranks(place, floats(3, 99), nan="omit", float_dtype="float32")
    check_unique_slices(place, np.tile(floats(50, 2), (2, 1)), 0)
    check_sort(place, floats(3, 300), lengths=np.array([0, 7, 299]))


FAMILIES = {
    "sort": sorts,
    "select": selections,
    "router": routing,
    "sampling": sampling,
    "statistics": order_statistics,
    "tables": tables,
}


def names(entries):
    return {entry.kernel.name for entry in entries}


def build_options(entries):
    return {(*compiler.macros(entry.kernel), *compiler.driver_options(entry.kernel)) for entry in entries}


@each_card
@pytest.mark.parametrize("family", samples.FAMILIES)
def test_every_kernel_of_a_family(gpu, family):
    planned = samples.entries_for(gpu.gpu.facts, samples.FAMILIES[family])
    spirv_modules(planned, gpu.gpu.card)  # Most are among those that run, and at once they cost little.
    FAMILIES[family](gpu)
    assert names(planned) - names(gpu.gpu.executed) == set()
    assert build_options(planned) <= build_options(gpu.gpu.executed)


SHARINGS = {"block": NO_CLUSTERS, "cluster": {"cluster_shares": {2: 1.0}}, "prefilters": PREFILTERS}
"""No Intel GPU's own tuning has clusters. One of two blocks fits every card's local memory."""


def launched(place):
    """How the last call's blocks shared a row."""
    return [(each.kernel.parameters[1].blocks, each.kernel.parameters[1].stage) for each in place.gpu.counts]


@each_card
@pytest.mark.parametrize(
    ("sharing", "launches"),
    [("block", [(1, "kAll")]), ("cluster", [(2, "kAll")]), ("prefilters", [(1, "kPrefilter"), (1, "kAfterPrefilter")])],
    ids=list(SHARINGS),
)
def test_each_way_of_sharing_a_row(gpu, sharing, launches):
    with small_tuning(**SHARINGS[sharing]):
        named = test_rows.rows(gpu)
        x = np.array([named[name] for name in ("normal", "a few values", "sample too good", "sample too bad")])
        for sorted in (False, True, "index"):
            check_top_k(gpu, x, test_rows.K, sorted=sorted, method="team")
            assert launched(gpu) == launches
        check_kth_value(gpu, x, test_rows.K, mode="largest", method="team")
        assert launched(gpu) == launches
        check_top_k(gpu, x[:2], test_rows.LENGTH // 2, method="team")
        check_kth_value(gpu, x[:2], test_rows.LENGTH // 2, method="team")


@pytest.mark.parametrize("card", ["pvc", "bmg"])  # The others lack the local memory.
def test_sampling_by_a_cluster(gpu):
    with sooner(gpu, select, cluster_shares={2: 1.0}, sampling_tiles=(RowTile(256, 2560),) * 2):
        for kind in ("peaked", "crowded"):
            check_filters(gpu, rows_of(kind, len(MIXED[::11]), 20_001), **mixed_settings(MIXED[::11]))
            assert launched(gpu) == [(2, "kAll")]


PLAIN_CHECKS = {
    dpsort.sort: (check_sort, ("onesweep", "partition", "on_chip")),
    dpsort.argsort: (check_argsort, ("onesweep", "partition", "on_chip")),
    dpsort.top_k: (
        lambda *given, **method: check_top_k(*given, sorted=True, **method),
        ("on_chip", "gvr", "split_gvr"),
    ),
    moe.route: (running.check_routing, ()),
}


def size_of(call):
    return math.prod(call.arguments[0].shape)


def short_forms(call, units):
    """Calls that may launch the same kernels on a card of one Xe-core as `call` does on one of so many."""
    (rows, length), *others = call.arguments[0].shape, *call.arguments[1:]
    heights = sorted({rows, math.ceil(rows / units), *(min(rows, each) for each in (1, 3, 9))})
    for height, method in itertools.product(heights, ("auto", *PLAIN_CHECKS[call.function][1])):
        options = {} if method == "auto" else {"method": method}
        yield samples.call(call.function, Shaped((height, length), "float32"), *others, **options)


def run_those_that_launch(wanted, place, calls):
    """Takes the entries that it executes out of `wanted`."""
    for call in calls:
        try:
            entries = samples.entries_for(place.gpu.facts, [call])
        except ValueError:  # The method doesn't serve this shape.
            continue
        if wanted.intersection(entries):
            keys, *others = call.arguments
            x = floats(*keys.shape, kind="normal" if call.function is moe.route else "nans_and_zeros")
            PLAIN_CHECKS[call.function][0](place, x, *others, **call.options)
            wanted -= place.gpu.executed


@pytest.mark.parametrize("card", ["pvc", "bmg", "dg2"])
def test_the_very_kernels_of_plain_calls(card, monkeypatch):
    """Each entry that a float32 sort, argsort, top-k or route takes at any size, by the shortest call that has it."""
    whole, small = shared_place(card), shared_place(card, compute_units=1)
    calls = [each for each in samples.plain_calls("float32") if not each.options]
    wanted = set(samples.entries_for(whole.gpu.facts, calls))
    spirv_modules(list(wanted), card)  # At once, which is quicker.
    forms = {repr(form): form for call in calls for form in short_forms(call, whole.gpu.facts.compute_units)}
    short = sorted((form for form in forms.values() if size_of(form) <= MOST_KEYS), key=size_of)
    for place in (small, whole):
        run_those_that_launch(wanted, place.taking_numpy_arrays(monkeypatch), short)
    assert not wanted, [entry.kernel.type_name for entry in wanted]


@each_card
@pytest.mark.parametrize("progress", ["concurrent", "weakly_parallel"])
def test_onesweep_in_each_form_of_launch(card, progress, monkeypatch):
    """Persistent groups stride where the driver promises enough of them, and otherwise take ticket after ticket."""
    place = shared_place(card, progress=progress).taking_numpy_arrays(monkeypatch)
    row = row_for(sort.TABLE, place.gpu.facts)
    x = generate("uniform", 7 * row.sweep_tiles[4].size + 5, "uint32")
    check_sort(place, x, method="onesweep")
    assert place.gpu.counts[-1].kernel.persistent == (progress == "concurrent")
    assert place.gpu.strode == (progress == "concurrent" and card in ("pvc", "bmg"))
    with sooner(place, sort, tile_order="reverse", patience=0):  # Each tile counts the earlier ones itself.
        check_sort(place, x[: len(x) // 2] & 0xFF00FF, method="onesweep")


@each_card
def test_64_bit_counts_and_indices(gpu):
    with sooner(gpu, sort, narrow_count_limit=0, narrow_index_limit=0):
        check_argsort(gpu, floats(20_001), method="onesweep")
    with sooner(gpu, select, narrow_index_limit=0):
        check_top_k(gpu, floats(1, 20_001), 9, index_dtype="int64")


@each_card
def test_other_types(gpu):
    """Arc A has no 64-bit arithmetic of its own, so its compiler makes other code for these."""
    check_sort(gpu, generate("uniform", 140_001, "int64"))
    assert gpu.gpu.counts[0].kernel.name == "SelectSplitters"
    check_top_k(gpu, generate("nans_and_zeros", (2, 20_001), "float64"), 50, sorted=True)
    check_top_k(gpu, floats(2, 20_001).astype(ml_dtypes.bfloat16), 50)
    if gpu.gpu.facts.has_float64:
        check_quantile(gpu, generate("normal", 301, "float64"), (0.1, 0.9999))
