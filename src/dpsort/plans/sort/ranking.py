"""Sizes that go with sycl/core/digits.hpp and sycl/sort/ranking.hpp."""

from dpsort.plans.facts import LANES
from dpsort.plans.key_order import KeyOrder
from dpsort.plans.plan import divide_up

DIGIT_BITS = 8
DIGIT_VALUES = 1 << DIGIT_BITS


def digit_passes(order: KeyOrder) -> int:
    return max(divide_up(order.bit_count, DIGIT_BITS), 1)


def ranking_bytes(threads: int, bits: int = DIGIT_BITS) -> int:
    """Local memory for a DigitRanking, with room for the few scalars and the padding around it."""
    return (4 << bits) * (threads // LANES) + (1 << bits - 1) + 64
