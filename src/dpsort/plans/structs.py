"""The kernels' structs that plans set scratch aside for. Each size is asserted where its header is compiled."""

from dpsort.plans.c_types import BOOL, U16, U32, U64, CType, aligned, array, named, struct

DIGIT_BITS = 8
DIGIT_VALUES = 1 << DIGIT_BITS
SEARCH_BIN_BITS = 11

_BUFFERS = struct(source=U64, home=U64, spare=U64)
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
    spare_begin=U32,
    skipped=U32,
    first_bin=U16,
    end_bin=U16,
    is_left_over=BOOL,
    is_piece=BOOL,
)
ORDER_STATISTIC = struct(rank=U64, index=U64, numbers=U64)


def splitter_tree(rank: CType, bits: int) -> CType:
    return struct(nodes=aligned(16, array(rank, 1 << bits)))


def split(rank: CType, bits: int) -> CType:
    line = struct(low=rank, span=rank, shift=U32, slope=U32)
    tree, by_digit = splitter_tree(rank, bits), array(U32, 1 << bits)
    return struct(16, tree=tree, by_digit=by_digit, line=line, has_tree=U32, has_settled=U32)


def ranked(rank: CType) -> CType:
    return struct(8, index=U32, rank=rank)


def candidate(index: CType, rank: CType) -> CType:
    return struct(8, index=index, key=rank)


def cutoff(rank: CType, index: CType) -> CType:
    return struct(rank=rank, index=index)


def row_state(rank: CType, index: CType) -> CType:
    guess = struct(front=cutoff(rank, index), back=cutoff(rank, index))
    return struct(64, guess=guess, ahead=index, collected=index, written=index)


def round_state(rank: CType, index: CType) -> CType:
    """Also a BandRound."""
    bracket = struct(low=rank, high=rank, first=index, last=index, before=index, through=index)
    return struct(64, bracket=bracket, bins=array(index, 1 << SEARCH_BIN_BITS))


def band(rank: CType, index: CType) -> CType:
    return struct(64, first=cutoff(rank, index), last=cutoff(rank, index), below=index, collected=index, nans=index)


_WORDS = ("u32", "u64")
_PAIRS = [(rank, index) for rank in _WORDS for index in _WORDS]

ASSERTED = {
    "sort/segments.hpp": {"Segment": SEGMENT, "TablesInUse": TABLES_IN_USE},
    "sort/columns.hpp": {"Bucket": BUCKET},
    "sort/partition/digit_map.hpp": {
        f"Split<{rank}, {bits}>": split(named(rank), bits) for rank in _WORDS for bits in (8, 9)
    },
    "core/indexed_key.hpp": {"IndexedKey<u32>": ranked(U32)},
    "select/task.hpp": {f"Candidate<{index}, {rank}>": candidate(named(index), named(rank)) for rank, index in _PAIRS},
    "select/split_select.hpp": {
        f"SplitSelect<IntegerOrder<{rank}>, {index}, kLanes>::{name}": layout(named(rank), named(index))
        for name, layout in (("RowState", row_state), ("RoundState", round_state))
        for rank, index in _PAIRS
    },
    "statistics/order_statistics.hpp": {"OrderStatistic": ORDER_STATISTIC},
    "statistics/bands.hpp": {
        f"{name}<{rank}, {index}>": layout(named(rank), named(index))
        for name, layout in (("Band", band), ("BandRound", round_state))
        for rank, index in _PAIRS
    },
}
"""By the header that declares them, and their names there."""
