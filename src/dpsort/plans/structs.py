"""The kernels' structs that plans set scratch aside for. Each size is asserted where its header is compiled."""

from dpsort.plans.c_types import BOOL, U16, U32, U64, CType, aligned, array, named, struct

DIGIT_BITS = 8
DIGIT_VALUES = 1 << DIGIT_BITS
_MOST_PREFILTERS = 16

_BUFFERS = struct(source=U64, output=U64, alternate=U64)
SEGMENT = struct(
    16,
    keys=_BUFFERS,
    values=_BUFFERS,
    length=U64,
    first_index=U64,
    first_tile=U32,
    first_status=U32,
    ranked_passes=U16,
    copied_passes=U16,
)
TABLES_IN_USE = struct(segments=U32, tiles=U32, status_rows=U32, running_passes=U32)
BUCKET = struct(
    16,
    parent=U32,
    length=U32,
    begin=U32,
    alternate_begin=U32,
    skipped=U32,
    first_bin=U16,
    end_bin=U16,
    is_oversized=BOOL,
    is_piece=BOOL,
)
ORDER_STATISTIC = struct(key=U64, index=U64, numbers=U64)
FILTER_COUNTS = struct(admitted=U32, ahead=U32, nans=U32)


def splitter_tree(key: CType, bits: int) -> CType:
    return struct(nodes=aligned(16, array(key, 1 << bits)))


def classifier(key: CType, bits: int) -> CType:
    line = struct(low=key, span=key, shift=U32, slope=U32)
    tree, by_digit = splitter_tree(key, bits), array(U32, 1 << bits)
    return struct(16, tree=tree, by_digit=by_digit, line=line, has_tree=U32, has_settled=U32)


def indexed_key(key: CType, index: CType = U32) -> CType:
    return struct(8, index=index, key=key)


def interval(key: CType, index: CType = U32) -> CType:
    """Also a Neighbours."""
    return struct(first=indexed_key(key, index), last=indexed_key(key, index))


def histogram(weight: CType) -> CType:
    return struct(words=array(weight, 32 * 32 + 32 + 1))


def bracket(key: CType, index: CType = U32) -> CType:
    counts = array(index, 6)
    return struct(interval=interval(key, index), counts=counts, next_end=indexed_key(key, index), ends_search=BOOL)


def threshold(key: CType, threads: int, sets: int) -> CType:
    sample = array(indexed_key(key), sets)
    return struct(bests=sample, sorted=sample, worst_hints=array(key, threads // 32))


def prefiltered(key: CType, threads: int, capacity: int, sets: int) -> CType:
    items = array(indexed_key(key), _MOST_PREFILTERS * capacity)
    return struct(sample=threshold(key, threads, sets), counts=array(FILTER_COUNTS, _MOST_PREFILTERS), items=items)


def grid_search(key: CType, index: CType) -> CType:
    return struct(filtered=interval(key, index), found=bracket(key, index), ending_round=U32, pivots=array(key, 3))


def grid_round(key: CType, index: CType) -> CType:
    return struct(binned=interval(key, index), histogram=histogram(index))


def grid_block(key: CType, index: CType) -> CType:
    return struct(cached=interval(key, index), counts=FILTER_COUNTS, winners=U32)


_WORDS = ("u32", "u64")
_PAIRS = [(key, index) for key in _WORDS for index in _WORDS]
_GRID_STRUCTS = {
    "GridSearchState": grid_search,
    "GridRoundState": grid_round,
    "GridBlockState": grid_block,
    "Neighbours": interval,
}

ASSERTED = {
    "sort/segments.hpp": {"Segment": SEGMENT, "TablesInUse": TABLES_IN_USE},
    "sort/columns.hpp": {"Bucket": BUCKET},
    "sort/partition/digit_map.hpp": {
        f"Classifier<{key}, {bits}>": classifier(named(key), bits) for key in _WORDS for bits in (8, 9)
    },
    "core/indexed_key.hpp": {
        f"IndexedKey<{key}, {index}>": indexed_key(named(key), named(index)) for key, index in _PAIRS
    },
    "select/row_search.hpp": {
        f"RowSearch<IntegerOrder<{key}>, RowPolicy{{1, 256, 512, 64}}>::Prefiltered": prefiltered(
            named(key), 256, 512, 64
        )
        for key in _WORDS
    },
    "select/grid_search.hpp": {
        f"{name}<{key}, {index}>": layout(named(key), named(index))
        for name, layout in _GRID_STRUCTS.items()
        for key, index in _PAIRS
    },
    "statistics/order_statistics.hpp": {"OrderStatistic": ORDER_STATISTIC},
}
"""By the header that declares them, and their names there."""
