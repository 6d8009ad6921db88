"""A sort as its paths see it: rows in, rows out."""

from typing import NamedTuple

from dpsort.plans.key_order import KeyOrder
from dpsort.plans.layout import IndexRows, Operand, Rows
from dpsort.plans.offsets import Offsets


class Payload(NamedTuple):
    """An array that is reordered with the keys."""

    source: Operand
    target: Operand


class RowSort(NamedTuple):
    order: KeyOrder
    rows: int
    length: int
    axis: int | None
    """Where the rows lie in the payloads."""
    keys: Rows
    sorted_keys: Rows | None = None
    indices: IndexRows | None = None
    payloads: tuple[Payload, ...] = ()
    """A sort has indices or payloads, never both."""
    segments: Offsets | None = None
    """They cut the one row into runs that are sorted apart, or give each row a prefix."""
    permutation: Rows = Rows()
    """From `scratch_indices`: what the indices start as, in place of 0, 1, 2 and so on."""
    in_place: bool = False
    """Some of what it reads is what it writes, other than a call's own inputs, which the builder knows of."""
