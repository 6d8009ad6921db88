"""Runs each kernel family on small inputs, for compute-sanitizer to watch."""

import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np

import dpsort
from benchmarks.distributions import generate
from dpsort import moe
from dpsort.distributed.local_sorts import _indices_in_whole
from dpsort.distributed.search import _count_ranks
from dpsort.plans.tuning import forced, select
from dpsort.statistics import quantile_backward
from tests.router import reference
from tests.router.running import check_gradients, check_routing
from tests.router.test_balancing import check_loss_of, loss_inputs
from tests.router.test_grouping import check_grouping, random_ids
from tests.sampling.reference import check_filters
from tests.sampling.test_filters import LONG, MIXED, mixed_settings, rows_of
from tests.select.checks import LONGEST_ROW, check_kth_value, check_top_k, hints_for, small_tuning
from tests.select.test_axes import check_along, check_kth_along
from tests.select.test_paging import check_paged_prefill, check_table_in_a_cluster
from tests.select.test_segments import check_segments
from tests.sort.checks import check_sort, check_sort_by_key, check_sort_with_indices
from tests.sort.test_partition_ways import clumps
from tests.sort.test_runs import crowded_rows
from tests.statistics.checks import (
    check_kth_or_nan,
    check_partition,
    check_quantile,
    check_unique,
    check_unique_by_counting,
    tuned,
)
from tests.statistics.test_gradients import test_each_items_terms_are_summed_and_then_rounded as check_summed_terms
from tests.statistics.test_quantiles import spotted
from tests.statistics.test_segments_and_times import check_segments as check_medians
from tests.support import places
from tests.support.tunings import (
    EAGER_PARTITION,
    EPILOGUE_GPU,
    NEVER_COUNTING,
    PREFILTERS,
    SHORT_PARTITION,
    SMALL_GPU,
    TWO_CLASS_GPU,
    WIDE_PARTITION,
    has_clusters,
)
from tests.tables.checks import check_groups, check_isin, check_ranks, check_search, check_unique_slices, shaped
from tests.test_cuda_neighbours import check_clusters_of_one_block


class UnfilledPlace(places.CupyPlace):
    """Leaves workspaces unwritten, so that initcheck sees any read of scratch that no kernel has set."""

    def junk(self, shape, dtype):
        import cupy

        if not isinstance(shape, int):
            return super().junk(shape, dtype)
        return SimpleNamespace(array=cupy.empty(shape, dtype), read=lambda: None)


def sweeps(place):
    for method in ("onesweep", "reduce_then_scan", "merge"):
        check_sort(place, generate("uniform", 20_001, "uint32"), method=method)
        check_sort_with_indices(place, generate("nans_and_zeros", (9001, 2), "float32"), axis=0, method=method)
        check_sort_by_key(place, generate("zipf", 9001, "uint64"), generate("normal", 9001, "float16"), method=method)
    check_sort_with_indices(place, generate("zipf", 9001, "uint8"), method="onesweep")
    x = place.put(generate("uniform", 3001, "uint8"))
    dpsort.sort_by_key(x, (x, x), method="onesweep")
    with forced(replace(SMALL_GPU, tile_order="reverse", patience=0, narrow_count_limit=0)):
        check_sort_with_indices(place, generate("uniform", 2000, "uint16"), method="onesweep")
    with forced(replace(SMALL_GPU, least_share=5000)):  # Shares of several tiles, which carry items over.
        check_sort_with_indices(place, generate("zipf", (2, 12_001), "uint32"), method="reduce_then_scan")


def runs(place):
    for length in (37, 1000, 4500):
        check_sort_with_indices(place, crowded_rows(length, "float32"), method="on_chip")
        check_sort(place, crowded_rows(length, "uint32"), method="on_chip")
    for shape, axis in (((300, 70), 0), ((90, 9, 5), 1), ((900, 6), 0), ((20, 120), 1)):  # Through layout copies.
        check_sort(place, generate("normal", shape, "uint32")[:, ::2], axis=axis)
    for dtype in ("int8", "uint16"):
        check_sort(place, generate("normal", 5001, dtype), method="counting")
    check_top_k(place, generate("nans_and_zeros", (2, 300), "complex128"), 20, lengths=np.array([5, 300]))


def partitions(place):
    check_sort(place, generate("normal", 40_000, "float32"), method="partition")
    with forced(TWO_CLASS_GPU, EAGER_PARTITION):
        check_sort(place, generate("sorted", 40_000, "uint32"), method="partition")
    x, segments = generate("nans_and_zeros", 12_000, "float32"), np.cumsum([5, 0, 3, 64, 300, 700, 10_000])
    for slack in (0, 200):
        sampling = replace(
            EAGER_PARTITION, passes=(2,), counted_samples=2048, least_stride_bytes=8, slack_samples=slack
        )
        with forced(TWO_CLASS_GPU, sampling):
            check_sort_with_indices(place, x, method="partition")
    with forced(TWO_CLASS_GPU, sampling):
        check_sort_with_indices(place, x, segments=segments, method="partition")
    with forced(TWO_CLASS_GPU, replace(WIDE_PARTITION, passes=(1,), wide_sample=None)):
        check_sort_with_indices(place, generate("zipf", 80_000, "float32"), method="partition")  # A wide pass.
    blind = replace(SHORT_PARTITION, passes=(1,))  # 256 buckets can't hold so many, so the fallback gets some.
    with forced(replace(SMALL_GPU, on_chip_tiles=TWO_CLASS_GPU.on_chip_tiles[:1]), blind):
        check_sort_with_indices(place, generate("normal", 70_000, "float32"), method="partition")
    with forced(EPILOGUE_GPU, replace(blind, host_bound_length=1 << 20)):
        check_sort_with_indices(place, clumps([3500] * 2 + [2500] * 254), method="partition")


def offsets(place):
    x = generate("normal", 20_000, "float32")
    for count in (1, 5, 4097, 15_001):  # More than 4,096 take several groups, and a second launch.
        given = np.arange(count) + np.random.default_rng(0).integers(-9, 9, count)
        given[3::6000] += 5000
        check_sort_with_indices(place, x, segments=given)
        check_sort(place, x, segments=given.astype(np.int32))


def selections(place):
    names = ("normal", "all_equal", "nans_and_zeros")
    for path, length in LONGEST_ROW.items():
        x = np.stack([generate(name, length, "float32") for name in names])
        with small_tuning():
            check_top_k(place, x, 200, hint=hints_for(x, 1, 1).repeat(200, axis=1), method=path)
            check_top_k(place, x, 250, lengths=np.array([length, 100, 400]), sorted=True, method=path)
            check_kth_value(place, x, 200, method=path)
            if path != "subgroup":
                check_top_k(place, x, 3000, method=path)
                check_top_k(place, x, 3000, sorted=True, index_dtype="int64", method=path)
    x = np.stack([generate(name, 9001, "float32") for name in names])
    with small_tuning(**PREFILTERS):
        check_top_k(place, x, 200, method="team")
    for form in ({}, NEVER_COUNTING):
        with small_tuning(**form, cache_allowance=0):  # Too little for the winners, so the row is read again.
            check_top_k(place, x, 4500, method="split_gvr")
            check_kth_value(place, x, 4500, method="split_gvr")
    for path, length in (("lane", 9), ("sort", 9), ("sort", 300)):
        check_top_k(place, generate("nans_and_zeros", (200, length), "float32"), 5, sorted=True, method=path)
        check_kth_value(place, generate("nans_and_zeros", (200, length), "float32"), 5, method=path)
    for shape, k in (((2, 20_001, 5), 1), ((2, 20_001, 5), 7), ((3, 70, 37), 20), ((50, 300, 1), 11)):
        x = generate("nans_and_zeros", shape[0] * shape[1] * shape[2], "float32").reshape(shape)
        for path in ("lane", "subgroup") if shape[1] < 1000 else ("lane",):
            check_along(place, x, k, 1, method=path)
            check_kth_along(place, x, k - 1, 1, method=path)
    for path in ("gvr", "split_gvr"):
        check_paged_prefill(place, path, sorted=True)


def clusters(place):
    names = ("normal", "all_equal", "nans_and_zeros")
    check_table_in_a_cluster(place)
    for is_sorted in (False, True):
        check_top_k(place, np.stack([generate(name, 100_001, "float32") for name in names]), 2048, sorted=is_sorted)
    for length in (2001, 400_001):  # Parts of less than a tile, and of several.
        check_top_k(place, np.stack([generate(name, length, "float32") for name in names]), 500, method="team")
    check_top_k(place, generate("normal", (1, 300_001), "float32"), 200_000, method="team")
    offsets = np.cumsum([0, *np.resize([3, 40, 1, 300, 2000], 700), 9000, 200_000])
    check_segments(place, generate("normal", offsets[-1], "float32"), offsets, 5, sorted=True)
    if has_clusters(place):
        check_clusters_of_one_block(place)


def router(place):
    grouped = {"score": "sigmoid", "bias": reference.random_bias(256), "groups": 8, "top_groups": 4}
    for experts, k, options in ((256, 8, grouped), (7, 2, {}), (60, 2, {}), (2304, 36, {})):
        logits = reference.normal((9, experts))
        check_routing(place, logits, k, **options)
        check_gradients(place, logits, k)
    check_routing(place, reference.normal((9, 256)), 8, groups=8, top_groups=4, group_score="logits")
    for total in (np.array(70), np.array(37.5, np.float32)):
        check_loss_of(place, *loss_inputs((301, 60)), place.put(total), total.item())
    x = place.put(logits)
    scores, mask = moe.aux_scores(x, 8)
    moe.aux_loss(scores, mask.sum(0), 8)
    place.get(moe.aux_scores_backward(moe.aux_loss_backward(1.0, scores, mask.sum(0), 8), x))


def sampling(place):
    for kind in ("peaked", "crowded", "masked"):
        check_filters(place, rows_of(kind, len(MIXED[::5]), LONG), **mixed_settings(MIXED[::5]))
        check_filters(place, rows_of(kind, 2, 8 * LONG), top_k=np.array([50, 0]), top_p=0.9, min_p=np.array([0, 0.01]))
        for length in (3, 50, 1000):
            check_filters(place, rows_of(kind, len(MIXED[::5]), length), **mixed_settings(MIXED[::5]))
    for size, experts in ((999, 60), (999, 600), (9001, 600)):
        check_grouping(place, random_ids(size, experts), experts, 16)


def statistics(place):
    for length in (9, 301, 20_001):
        for selecting in (None, select.TABLE[place.family]):
            with tuned(place, selecting):
                check_quantile(place, spotted(length), [0, 0.3, 0.5, 1], axis=1, nan="omit")
                check_kth_or_nan(place, spotted(length))
                check_partition(place, spotted(length), (2, -1))
                quantile_backward(place.put(np.ones(4, np.float32)), place.put(spotted(length)), 0.3, axis=1)
    for length, count in ((9, 33), (2, 5000), (257, 2049)):
        check_summed_terms(place, np.float32, 1 << 31, length, count)
    for share in (0.0, None):
        with tuned(place, scattered_l2_share=share):
            check_unique(place, generate("small_values", 20_001, "int64"))
    for dtype in ("uint8", "float16"):
        check_unique_by_counting(place, generate("nans_and_zeros", 70_001, dtype))
    _count_ranks(place.put(np.ones((2, 99), np.float32)), place.put(np.full((2, 3, 4), 70)), 24, 8, count_bytes=1)
    _indices_in_whole(*map(place.put, (np.arange(99), np.arange(99, dtype=np.int32), np.array([[50, 0], [99, 70]]))))


def tables(place):
    a, v = generate("nans_and_zeros", 20_001, "float32"), generate("normal", 3001, "float32")
    for shaped_for in ("its own", "a GPU"):
        with shaped(place, shaped_for):
            check_search(place, a, v, "right", with_sorter=True)
            check_search(place, a[:20_000].reshape(8, -1), v[:3000].reshape(8, -1))
            check_isin(place, v, a)
    for share in (0.0, None):
        with tuned(place, scattered_l2_share=share):
            check_ranks(place, a.reshape(3, -1), nan="omit")
    check_groups(place, a, a > 0)
    check_unique_slices(place, a.reshape(-1, 3), 0)
    check_sort(place, a.reshape(3, -1), lengths=np.array([-1, 70, 2**40]))
    check_medians(place, a, 0.5, np.array([5, 4, 99, 2**40]))


FAMILIES = {
    each.__name__: each
    for each in (sweeps, runs, partitions, offsets, selections, clusters, router, sampling, statistics, tables)
}

if __name__ == "__main__":
    import cupy

    cupy.cuda.set_allocator(None)  # A pool's slack would hide stray accesses.
    for name in sys.argv[1:] or FAMILIES:
        FAMILIES[name](UnfilledPlace())
    print("all results are exact")
