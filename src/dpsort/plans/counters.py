"""Counters in scratch that kernels add to, and the launch that zeroes them."""

from dpsort.plans.arguments import NULL, Pointer, u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.layout import WIDEST_ACCESS
from dpsort.plans.plan import Address, Kernel, divide_up

_THREADS = 256
_ZERO = Kernel("layout/zero.hpp", "Zero", (_THREADS,), _THREADS)
_GROUPS_PER_UNIT = 4


class Counters:
    """One block of 32-bit words, so that the first launch of a plan can zero those of all the later ones."""

    WORDS = 128

    def __init__(self, builder: PlanBuilder) -> None:
        self.address = builder.scratch(4 * self.WORDS)
        self._taken = 0

    def take(self, words: int) -> Address:
        self._taken += words
        if self._taken > self.WORDS:
            raise RuntimeError(f"a plan needs more than {self.WORDS} counters")
        return self.address.plus(4 * (self._taken - words))


def launch_zero(builder: PlanBuilder, target: Address, size: int, times: Pointer = NULL, most: int = 1) -> None:
    """Zeroes `size` bytes, or that many for each of the up to `most` that the device counts at `times`."""
    vectors = divide_up(size, WIDEST_ACCESS)
    groups = min(divide_up(vectors * most, _THREADS), builder.facts.compute_units * _GROUPS_PER_UNIT)
    builder.launch(_ZERO, groups, target=target, vectors=u64(vectors), times=times)
