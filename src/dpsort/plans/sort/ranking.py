"""The passes of sycl/core/digits.hpp."""

from dpsort.plans.key_order import KeyOrder
from dpsort.plans.plan import divide_up
from dpsort.plans.structs import DIGIT_BITS


def digit_passes(order: KeyOrder) -> int:
    return max(divide_up(order.bit_count, DIGIT_BITS), 1)
