"""Sizes that go with sycl/core/digits.hpp and sycl/sort/ranking.hpp."""

DIGIT_BITS = 8
DIGIT_VALUES = 1 << DIGIT_BITS
LANES = 32


def ranking_bytes(threads: int) -> int:
    """Local memory for a DigitRanking, with room for the few scalars and the padding around it."""
    return 4 * DIGIT_VALUES * (threads // LANES) + 128
