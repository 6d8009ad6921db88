"""The sizes of the kernels' structs that plans set memory aside for. Each is asserted where its header is compiled."""

SEGMENT_BYTES = 80
IN_USE_WORDS = 4
BUCKET_BYTES = 32
SPLIT_SCALARS_BYTES = 32
"""What a Split takes beside its splitters and its word for each digit."""
RANKED_BYTES = 8
"""With a rank of 32 bits."""
ROW_STATE_BYTES = 64
BRACKET_BYTES = 64
"""What a RoundState takes beside its bins."""
BAND_BYTES = 64
PICK_BYTES = 24


def candidate_bytes(index_size: int, key_size: int) -> int:
    return 2 * max(index_size, key_size)


def round_state_bytes(index_size: int) -> int:
    return BRACKET_BYTES + 2048 * index_size


_WORDS = {"u32": 4, "u64": 8}
_PAIRS = [(index, rank) for index in _WORDS for rank in _WORDS]
_SPLIT_SELECTS = {f"SplitSelect<IntegerOrder<{rank}>, {index}, kLanes>": index for index, rank in _PAIRS}

ASSERTIONS = {
    "sort/segments.hpp": [f"sizeof(Segment) == {SEGMENT_BYTES}", f"sizeof(TablesInUse) == 4 * {IN_USE_WORDS}"],
    "sort/columns.hpp": [f"sizeof(Bucket) == {BUCKET_BYTES}"],
    "sort/partition/digit_map.hpp": [
        f"sizeof(Split<{rank}, {bits}>) == ({size} + 4 << {bits}) + {SPLIT_SCALARS_BYTES}"
        for rank, size in _WORDS.items()
        for bits in (8, 9)
    ],
    "core/subgroup_sort.hpp": [f"sizeof(Ranked<u32>) == {RANKED_BYTES}"],
    "select/task.hpp": [
        f"sizeof(Candidate<{index}, {rank}>) == {candidate_bytes(_WORDS[index], _WORDS[rank])}"
        for index, rank in _PAIRS
    ],
    "select/split_select.hpp": [
        *(f"sizeof({each}::RowState) == {ROW_STATE_BYTES}" for each in _SPLIT_SELECTS),
        *(
            f"sizeof({each}::RoundState) == {round_state_bytes(_WORDS[index])}"
            for each, index in _SPLIT_SELECTS.items()
        ),
    ],
    "statistics/picks.hpp": [f"sizeof(Pick) == {PICK_BYTES}"],
    "statistics/bands.hpp": [
        *(f"sizeof(Band<{rank}, {index}>) == {BAND_BYTES}" for index, rank in _PAIRS),
        *(f"sizeof(BandRound<{rank}, {index}>) == {round_state_bytes(_WORDS[index])}" for index, rank in _PAIRS),
    ],
}
"""Conditions in C++, by the header that declares their structs. Local memory has its own check, of `Local`."""
