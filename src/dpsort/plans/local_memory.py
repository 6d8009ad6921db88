"""Each kernel's `Local`, member by member, as a function of the kernel's template parameters.

Planners choose tiles by what fits, with no compiler at hand, so this is the one copy of those structs in Python. A
kernel's entry point asserts that the sizes are equal. A kernel that isn't listed has an empty `Local`.
"""

import functools
from collections.abc import Callable
from typing import Any

from dpsort.plans.c_types import (
    BOOL,
    FLOAT,
    I32,
    NOTHING,
    U16,
    U32,
    U64,
    CType,
    aligned,
    array,
    key_of,
    named,
    radix_key_of,
    struct,
    union,
)
from dpsort.plans.facts import LANES, DeviceFacts
from dpsort.plans.plan import Kernel
from dpsort.plans.structs import (
    DIGIT_VALUES,
    FILTER_COUNTS,
    SEGMENT,
    bracket,
    histogram,
    indexed_key,
    interval,
    splitter_tree,
    threshold,
)

ESIMD_THREADS = 64

Layout = Callable[..., CType]
_EMPTY = CType(0, 1)

LOCALS: dict[str, Layout] = {}
"""By the kernel's name."""
_CLUSTER_KERNELS = ("RowSelect", "RowStatistics", "Sample")
"""Their second parameter is a RowPolicy. On CUDA a work-group has the memory of one block, and in SYCL of all."""


def local_bytes(facts: DeviceFacts, kernel: Kernel) -> int:
    """What each group would ask for, of a kernel that isn't launched yet."""
    return static_bytes(facts, kernel) + kernel.dynamic_bytes


def static_bytes(facts: DeviceFacts, kernel: Kernel) -> int:
    local = _local(facts.backend, kernel.name, kernel.parameters)
    if kernel.epilogue:
        local = union(first=local, last=_local(facts.backend, kernel.epilogue.name, kernel.epilogue.parameters))
    return local.size


@functools.lru_cache(maxsize=1024)
def _local(backend: str, name: str, parameters: tuple[Any, ...]) -> CType:
    if backend == "cuda" and name in _CLUSTER_KERNELS:
        parameters = (parameters[0], parameters[1]._replace(blocks=1), *parameters[2:])
    return LOCALS[name](*parameters) if name in LOCALS else _EMPTY


def _local_of(*names: str) -> Callable[[Layout], Layout]:
    def register(layout: Layout) -> Layout:
        LOCALS.update(dict.fromkeys(names, layout))
        return layout

    return register


# sycl/core/ and sycl/layout/


def _group_scan(item: CType, threads: int) -> CType:
    return struct(subgroup_totals=array(item, threads // LANES))


def _group_range(rank: CType, threads: int) -> CType:
    return struct(lows=array(rank, threads // LANES), highs=array(rank, threads // LANES))


def _thread_sums(item: CType, threads: int) -> CType:
    return _group_scan(item, threads) if threads > 1 else NOTHING


@_local_of("ScatterInParts")
def _scatter_in_parts(threads: int, items: int) -> CType:
    return struct(numbers=array(U32, threads * items))


@_local_of("RaiseOffsets")
def _raise_offsets(offset: str, threads: int, items: int) -> CType:
    return struct(subgroup_maxima=array(named(offset), threads // LANES))


@_local_of("StridedCopy")
def _strided_copy(unit: str, dimensions: int, threads: int, items: int) -> CType:
    lines = array(struct(source=U64, target=U64), threads)
    return struct(units=array(named(unit), threads * items + threads), lines=lines) if threads > 1 else _EMPTY


# sycl/sort/


def _counters(size: int, copies: int) -> CType:
    return struct(words=array(U32, size * copies))


def _digit_ranking(threads: int, bits: int) -> CType:
    cursors = aligned(16, array(U32, threads // LANES << bits))
    return struct(cursors=cursors, scan=_group_scan(U32, 1 << bits), has_large_bin=array(U32, (1 << bits) // LANES))


def _tile_memory(order: str, value: str, tile: Any, further_slots: int = 0) -> CType:
    slots = tile.threads * tile.items + further_slots
    return struct(
        keys=aligned(16, array(key_of(order), slots)),
        values=aligned(16, array(named(value), 1 if value == "Nothing" else slots)),
        ranking=_digit_ranking(tile.threads, tile.digit_bits),
    )


@_local_of("CountValues")
def _count_values(key: str, count: str, threads: int, slice_size: int, copies: int) -> CType:
    has_slices = slice_size < 1 << 8 * named(key).size
    return _counters(slice_size + has_slices, copies)


@_local_of("SumCounts")
def _sum_counts(key: str, count: str, threads: int) -> CType:
    return _group_scan(named(count), threads)


@_local_of("DigitHistogram")
def _digit_histogram(order: str, count: str, threads: int, copies: int) -> CType:
    return _counters(key_of(order).size * DIGIT_VALUES, copies)


@_local_of("ChoosePasses")
def _choose_passes(count: str, passes: int) -> CType:
    return struct(scans=array(_group_scan(named(count), DIGIT_VALUES), passes), constant_passes=U32)


@_local_of("Sweep")
def _sweep(order: str, value: str, count: str, policy: Any) -> CType:
    tile = _tile_memory(order, value, policy.tile)
    return struct(base=tile, slot_to_place=array(named(count), DIGIT_VALUES), segment=SEGMENT, ticket=U32)


@_local_of("OnesweepInPhases")
def _onesweep_in_phases(order: str, value: str, count: str, policy: Any, copies: int) -> CType:
    either = union(
        histogram=_digit_histogram(order, count, policy.tile.threads, copies),
        chooser=_choose_passes(count, key_of(order).size),
        one_pass=_sweep(order, value, count, policy),
    )
    return struct(either=either, phases=struct(ticket=U32, taken=U32))


@_local_of("CountShares")
def _count_shares(order: str, threads: int) -> CType:
    return struct(counters=aligned(16, array(U32, DIGIT_VALUES * 16)), varying_digits=U32)


@_local_of("ScatterShares")
def _scatter_shares(order: str, value: str, policy: Any) -> CType:
    sums = aligned(16, array(U32, 4 * policy.tile.threads - DIGIT_VALUES))
    scatter = struct(
        tile=_tile_memory(order, value, policy.tile, DIGIT_VALUES * 2 * (policy.sector_items - 1)),
        written=array(struct(8, slot_to_place=U32, first_slot=U16, slots=U16), DIGIT_VALUES),
        carried=array(struct(4, end_of_old=U16, start_of_new=U16), DIGIT_VALUES),
        places=array(struct(8, unwritten=U32, next=U32), DIGIT_VALUES),
    )
    buffers = struct(keys_in=U64, values_in=U64, keys_out=U64, values_out=U64, is_last=BOOL)
    return struct(
        either=union(sums=struct(of_all=sums, of_earlier=sums), scatter=scatter),
        scan=_group_scan(U32, DIGIT_VALUES),
        share=struct(buffers=buffers, begin=U32, end=U32, skew=U32, writes_keys=BOOL, widens_values=BOOL),
    )


@_local_of("OnChipSort")
def _on_chip_sort(order: str, value: str, holds_values: bool, gathers: bool, threads: int, items: int) -> CType:
    scattered = struct(first_tile=U32, tiles=U32, first_bin=U32, end_bin=U32, skipped=U32)
    run = struct(base=SEGMENT, scattered=scattered, is_piece=BOOL, keeps_keys=BOOL, widens_values=BOOL)
    bins_per_thread = 4
    return struct(
        runs=array(run, 3),
        keys=aligned(16, array(key_of(order), threads * items)),
        values=aligned(16, array(named(value), threads * items if holds_values else 1)),
        words=struct(words=aligned(16, array(U32, threads * items + items))),
        estimates=struct(bins=aligned(16, array(U32, threads * bins_per_thread)), scan=_group_scan(U32, threads)),
        range=_group_range(radix_key_of(order), threads),
    )


@_local_of("TinySort")
def _tiny_sort(order: str, value: str, threads: int, items: int) -> CType:
    quad = struct(16, ranks=array(radix_key_of(order), 4))
    run = struct(
        16,
        keys=U64,
        sorted_keys=U64,
        first_key=U32,
        first_quad=U16,
        quads=U16,
        first_index=U64,
        values=U64,
        sorted_values=U64,
    )
    share = struct(quads=array(quad, LANES * items // 4 + LANES), runs=array(run, LANES))
    return struct(shares=array(share, threads // LANES))


# sycl/sort/partition/


@_local_of("SelectSplitters")
def _select_splitters(order: str, bits: int, threads: int, items: int) -> CType:
    rank, candidates = radix_key_of(order), 128
    return struct(
        ranks=array(rank, threads * items),
        counts=array(U32, 1 << bits),
        range=_group_range(rank, threads),
        part=struct(candidates=array(rank, candidates), pivots=array(rank, 2), passed=U32, between=U32),
        varying_passes=U32,
        lopsided=U32,
    )


@_local_of("SerialSplitters")
def _serial_splitters(order: str, samples: int) -> CType:
    return struct(radix_keys=array(radix_key_of(order), samples))


@_local_of("CountBuckets")
def _count_buckets(order: str, bits: int, threads: int, copies: int) -> CType:
    return struct(counters=_counters(1 << bits, copies), tree=splitter_tree(radix_key_of(order), bits))


@_local_of("SerialCount")
def _serial_count(order: str, tile_size: int) -> CType:
    return _counters(DIGIT_VALUES, 1)


@_local_of("ListBuckets")
def _list_buckets(rank: str, bits: int, threads: int) -> CType:
    return struct(scan=_group_scan(U64, 1 << bits), before=array(U64, (1 << bits) + 1))


def _bucket_memory(order: str, value: str, tile: Any) -> CType:
    tree = splitter_tree(radix_key_of(order), tile.digit_bits)
    return struct(base=_tile_memory(order, value, tile), tree=tree, segment=SEGMENT)


@_local_of("PartitionSweep")
def _partition_sweep(order: str, value: str, policy: Any) -> CType:
    tile, slot_row = policy.tile, struct(8, first_bin=U32, boundaries=U32)
    digits = 1 << tile.digit_bits
    return struct(
        base=_bucket_memory(order, value, tile),
        slot_to_place=array(U32, digits),
        routes=array(U32, digits),
        routes_by_digit=array(U32, digits),
        slots=struct(rows=array(slot_row, tile.threads * tile.items // LANES), starts=array(U16, digits)),
        ticket=U32,
        has_routes=BOOL,
    )


@_local_of("PartitionTiles")
def _partition_tiles(order: str, value: str, policy: Any) -> CType:
    return struct(base=_bucket_memory(order, value, policy.tile), ticket=U32)


# sycl/esimd/

_ESIMD_BANDS = ESIMD_THREADS // (DIGIT_VALUES // LANES)
_ESIMD_RANKING = struct(
    counters=array(U16, ESIMD_THREADS * DIGIT_VALUES),
    band_counts=array(U16, _ESIMD_BANDS * DIGIT_VALUES),
    patch_totals=array(U32, ESIMD_THREADS),
)


@_local_of("EsimdHistogram")
def _esimd_histogram(order: str, count: str, copies: int) -> CType:
    return _counters(key_of(order).size * DIGIT_VALUES, copies)


@_local_of("EsimdOnChipSort")
def _esimd_on_chip_sort(order: str, items: int) -> CType:
    return struct(
        ranking=_ESIMD_RANKING,
        keys=array(key_of(order), ESIMD_THREADS * items),
        places=array(U16, ESIMD_THREADS * items),
        varying_passes=array(U32, LANES),
    )


@_local_of("EsimdSweep")
def _esimd_sweep(order: str, value: str, count: str, items: int) -> CType:
    return struct(
        ranking=_ESIMD_RANKING,
        keys=array(key_of(order), ESIMD_THREADS * items),
        values=array(U32, LANES) if value == "Nothing" else array(named(value), ESIMD_THREADS * items),
        slot_to_place=array(named(count), DIGIT_VALUES),
        turn=U32,
    )


# sycl/select/


@_local_of("ThreadSelect")
def _thread_select(order: str, threads: int, slots: int) -> CType:
    return struct(heads=array(indexed_key(radix_key_of(order)), threads), staged=array(U32, slots * threads + LANES))


@_local_of("WarpOrderStatistics")
def _subgroup_rows(order: str, threads: int, *_: object) -> CType:
    return struct(tiles=array(radix_key_of(order), 2 * (threads + LANES)))


@_local_of("WarpSelect")
def _warp_select(order: str, threads: int, items: int, slots: int) -> CType:
    return struct(staging=array(indexed_key(radix_key_of(order)), threads * slots), rows=_subgroup_rows(order, threads))


@_local_of("SerialSelect")
def _serial_select(order: str, capacity: int) -> CType:
    return struct(keys=array(radix_key_of(order), capacity), indices=array(U32, capacity))


@_local_of("ListRows")
def _list_rows(threads: int) -> CType:
    return struct(sums=_thread_sums(U32, threads), first_slot=U32)


def _all_reduce(weight: CType, copies: int) -> CType:
    return array(weight, 2 * 3 * LANES * copies)


def _cluster_search(key: CType, index: CType, copies: int = 1) -> CType:
    histograms = array(histogram(U32), 2 * copies)
    return struct(histograms=histograms, sums=_all_reduce(U32, copies))


def _in_order_writer(threads: int) -> CType:
    return struct(totals=array(U32, 2 * max(threads // LANES, 1)))


def _block_sort(key: CType, threads: int) -> CType:
    return struct(bins=aligned(8, array(U32, 1024)), scan=_group_scan(U32, threads), range=_group_range(key, threads))


@_local_of("RowStatistics")
def _row_search(order: str, policy: Any, *_: str) -> CType:
    key = radix_key_of(order)
    block = struct(
        items=aligned(16, array(indexed_key(key), policy.capacity)),
        sample=threshold(key, policy.threads, policy.sets),
        counts=FILTER_COUNTS,
        written=U32,
        sent=U32,
    )
    return struct(blocks=array(block, policy.blocks), rounds=_cluster_search(key, U32, policy.blocks), mailbox=U64)


@_local_of("RowSelect")
def _row_select(order: str, policy: Any, near_pages: int) -> CType:
    return struct(
        search=_row_search(order, policy),
        sort=_block_sort(radix_key_of(order), policy.blocks * policy.threads),
        in_order=array(_in_order_writer(policy.threads), policy.blocks),
        pages=array(I32, max(near_pages, 1)),
    )


@_local_of("GridGuess")
def _grid_guess(order: str, index: str, client: str, threads: int) -> CType:
    return struct(rounds=_cluster_search(radix_key_of(order), named(index)), nans=U32)


@_local_of("GridRound")
def _grid_round(order: str, index: str, client: str, threads: int) -> CType:
    types = radix_key_of(order), named(index)
    neighbours = array(interval(*types), max(threads // LANES, 1))
    return struct(
        histogram=histogram(U32), found=bracket(*types), neighbours=neighbours, counts=FILTER_COUNTS, winners=U32
    )


@_local_of("GridWrite")
def _grid_write(order: str, index: str, client: str, threads: int) -> CType:
    sums = _thread_sums(named(index), threads)
    return struct(sums=sums, in_order=_in_order_writer(threads), counts=FILTER_COUNTS, written=U32)


# sycl/sampling/


@_local_of("Sample")
def _sample(order: str, policy: Any) -> CType:
    blocks, threads, token = policy.blocks, policy.blocks * policy.threads, indexed_key(U32)
    masses = struct(
        histograms=array(histogram(U64), 2 * blocks),
        sums=_all_reduce(U64, blocks),
        columns=struct(scan=_group_scan(U64, threads), drawn=struct(key=U32, value=FLOAT, index=U32)),
        sorted=struct(sort=_block_sort(U32, threads), scan=_group_scan(U64, threads)),
        broadcast=array(struct(best=token, found=token, before=U64, through=U64), blocks),
    )
    tokens = struct(ends=array(U64, 4 * policy.threads // LANES), joined=interval(U32))
    return struct(search=_row_search(order, policy), tokens=array(tokens, blocks), masses=masses)


# sycl/statistics/


def _group_set_starts(threads: int) -> CType:
    return struct(of_subgroups=array(struct(16, count=U64, last=U64), max(threads // LANES, 1)))


@_local_of("MarkSets")
def _mark_sets(order: str, parts: int, threads: int) -> CType:
    return _group_set_starts(threads)


@_local_of("NumberSets")
def _number_sets(key: str, threads: int) -> CType:
    return struct(all=_group_set_starts(threads), earlier=_group_set_starts(threads))


@_local_of("CountParts")
def _count_parts(order: str, threads: int, slice_size: int, copies: int) -> CType:
    has_slices = slice_size < 1 << 8 * key_of(order).size
    firsts = array(U32, 2 * threads // LANES)
    return struct(counters=_counters(slice_size + has_slices, copies), firsts=firsts)


@_local_of("NumberBins")
def _number_bins(order: str, threads: int) -> CType:
    return struct(in_group=_thread_sums(U32, threads), of_groups=_thread_sums(U64, threads))


# sycl/tables/


@_local_of("SearchInTree")
def _search_in_tree(order: str, _threads: int, _items: int, top_keys: int) -> CType:
    return struct(top=array(radix_key_of(order), top_keys))


# sycl/router/


@_local_of("FinishLoss")
def _finish_loss(subgroups: int) -> CType:
    return struct(sums=array(FLOAT, subgroups))


@_local_of("FindExperts")
def _expert_slice(threads: int) -> CType:
    return struct(parts=array(struct(8, start=U32, offset=U32), threads), scan=_group_scan(U32, threads))


@_local_of("GroupFewIds")
def _group_few_ids(threads: int, items: int) -> CType:
    held = array(indexed_key(U32), threads * items)
    sort, scan = _block_sort(U32, threads), _group_scan(U64, threads)
    return struct(items=held, alternate=held, sort=sort, slice=_expert_slice(threads), scan=scan)


@_local_of("WriteExperts")
def _write_experts(threads: int) -> CType:
    return struct(slice_offsets=array(U32, threads), scan=_group_scan(U32, threads))
