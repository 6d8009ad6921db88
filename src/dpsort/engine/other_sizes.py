"""Guesses which kernels a program needs next: those of the same call at other sizes, the nearest first."""

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from dpsort.backends.compiling.scheduler import OtherSizes
from dpsort.backends.source import Entry, entries_of
from dpsort.engine.family import Family
from dpsort.plans.layout import Operand
from dpsort.plans.plan import SCRATCH_SLOT

_STEPS_PER_DOUBLING = 6
_MOST_ITEMS = 1 << 27
"""Or twice the call's own, if that is more."""
_AMPLE_BYTES = 1 << 50


def other_sizes(family: Family, sizes: Sequence[Any], overwritten: frozenset[int]) -> OtherSizes:
    return OtherSizes(family, _kernels(family, sizes, overwritten))


def _kernels(family: Family, sizes: Sequence[Any], overwritten: frozenset[int]) -> Iterator[Entry]:
    operands, seen = family.operands(sizes), set[Entry]()
    first = next(each for each in operands if each.address.slot != SCRATCH_SLOT)
    scalars = sizes[sum(2 * each.ndim for each in operands) :]
    for axis, length in _other_lengths(first.shape):
        other = [size for each in operands for size in _resized(each, first, axis, length)]
        with contextlib.suppress(Exception):  # The call may not be valid at that size, and this one must go on.
            entries = entries_of(family.prepare([*other, *scalars], overwritten).plan)
            yield from (entry for entry in entries if entry not in seen)
            seen.update(entries)


def _other_lengths(shape: Sequence[int]) -> Iterator[tuple[int, int]]:
    """An axis and its new length, by growing distance from the old one."""
    items = math.prod(shape)
    if not (shape and items):
        return
    axes, most = dict.fromkeys((len(shape) - 1, 0, shape.index(max(shape)))), max(_MOST_ITEMS, 2 * items)
    given = {(axis, shape[axis]) for axis in axes}
    for step, axis, sign in itertools.product(range(1, _STEPS_PER_DOUBLING * most.bit_length()), axes, (1, -1)):
        length = round(shape[axis] * 2 ** (sign * step / _STEPS_PER_DOUBLING))
        if 0 < items // shape[axis] * length <= most and (axis, length) not in given:
            given.add((axis, length))
            yield axis, length


def _resized(operand: Operand, first: Operand, axis: int, length: int) -> list[int]:
    """Its shape and strides if the first array has that length on that axis. It is dense, in its own order of axes."""
    if operand.address.slot == SCRATCH_SLOT:
        shape = [1] * (operand.ndim - 1) + [_AMPLE_BYTES] * bool(operand.ndim)
    else:
        tied = [axis] if operand.ndim == first.ndim else range(operand.ndim)
        shape = [length if at in tied and own == first.shape[axis] else own for at, own in enumerate(operand.shape)]
    strides, step = [0] * operand.ndim, operand.dtype.size
    for at in sorted(range(operand.ndim), key=lambda at: (abs(operand.strides[at]), -at)):
        strides[at], step = step, step * shape[at]
    return shape + strides
