"""The offsets of `segments=`, as kernels may trust them: within the row, and never decreasing."""

from typing import NamedTuple

from dpsort.plans.builder import PlanBuilder
from dpsort.plans.layout import IntegerRows, Operand, Rows
from dpsort.plans.plan import Address, Kernel, divide_up, round_up

_THREADS, _ITEMS = 256, 8
_RAISE = Kernel("layout/offsets.hpp", "RaiseOffsets", (_THREADS, _ITEMS), _THREADS, local_bytes=8 * _THREADS // 32)
_LEAST_SHARE = 2 * _THREADS * _ITEMS
_GROUPS_PER_UNIT = 4


class Offsets(NamedTuple):
    """Unsigned integers in scratch. Mirrors Offsets in sycl/sort/columns.hpp."""

    address: Address
    wide: bool
    segments: int

    def from_number(self, first: int) -> IntegerRows:
        """One offset for each row of a selection."""
        size = 8 if self.wide else 4
        return IntegerRows(Rows(self.address.plus(first * size), size), size)


def raise_offsets(builder: PlanBuilder, given: Operand, length: int) -> Offsets:
    """Its launches end before any output is written, so `given` may be overwritten."""
    count, wide = given.size, length >= 2**32
    raised = builder.scratch(max(count, 1) * (8 if wide else 4))
    if count:
        most_groups = builder.facts.compute_units * _GROUPS_PER_UNIT
        share = round_up(divide_up(count, most_groups), _LEAST_SHARE)
        groups, integers = divide_up(count, share), builder.read_integers(given, 0, preserve=False)
        fields = {"given": integers, "count": count, "length": length, "share": share}
        fields["share_maxima"] = builder.scratch(8 * groups)
        if groups > 1:
            builder.launch(_RAISE, groups - 1, **fields, raised={"address": 0, "wide": wide})
        builder.launch(_RAISE, groups, **fields, raised={"address": raised, "wide": wide})
    return Offsets(raised, wide, max(count - 1, 0))
