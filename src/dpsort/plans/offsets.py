"""`segments=` and a sort's `lengths=`, as kernels may trust them: within the row, and offsets never decreasing."""

from typing import Any, NamedTuple

from dpsort.plans.arguments import NULL, unsigned
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.layout import IndexRows, IntegerRows, Operand, Rows
from dpsort.plans.plan import Address, Kernel, bits_type, divide_up, round_up

_THREADS, _ITEMS = 256, 4
_LEAST_SHARE = 4 * _THREADS * _ITEMS
_GROUPS_PER_UNIT = 4


class Offsets(NamedTuple):
    """Unsigned integers in scratch. Mirrors Offsets in sycl/sort/columns.hpp."""

    address: Address
    wide: bool
    segments: int
    lengths: IntegerRows | None = None
    """If given, each row's prefix is a segment, and the sort's first launch stores these at the address, clamped."""

    @property
    def arguments(self) -> dict[str, Any]:
        return {
            "address": self.address,
            "wide": self.wide,
            "segments": self.segments,
            "are_lengths": bool(self.lengths),
        }

    @property
    def as_indices(self) -> IndexRows:
        return IndexRows(Rows(self.address), self.wide)

    def from_number(self, first: int) -> IntegerRows:
        """One offset for each row of a selection."""
        size = 8 if self.wide else 4
        return IntegerRows(Rows(self.address.plus(first * size), size), size)


def raise_offsets(builder: PlanBuilder, given: Operand, length: int) -> Offsets:
    """Its launches end before any output is written, so `given` may be overwritten."""
    count, size = given.size, 8 if length >= 2**32 else 4
    raised = builder.scratch(max(count, 1) * size)
    if count:
        parameters = (bits_type(size), _THREADS, _ITEMS)
        kernel = Kernel("layout/offsets.hpp", "RaiseOffsets", parameters, _THREADS)
        most_groups = builder.facts.compute_units * _GROUPS_PER_UNIT
        share = round_up(divide_up(count, most_groups), _LEAST_SHARE)
        groups, integers = divide_up(count, share), builder.read_integers(given, 0, preserve=False)
        fields = {"given": integers, "count": count, "length": unsigned(size, length), "share": share}
        fields["share_maxima"] = builder.scratch(size * groups)
        if groups > 1:
            builder.launch(kernel, groups - 1, **fields, raised=NULL)
        builder.launch(kernel, groups, **fields, raised=raised)
    return Offsets(raised, size == 8, max(count - 1, 0))


def row_prefixes(builder: PlanBuilder, lengths: Operand, length: int) -> Offsets:
    """`lengths` has an integer for each row."""
    size, given = 8 if length >= 2**32 else 4, builder.read_integers(lengths.as_column(), lengths.ndim, preserve=True)
    return Offsets(builder.scratch(lengths.size * size), size == 8, lengths.size, given)
