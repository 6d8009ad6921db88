"""Finds the keys at given places of the whole from counts alone: a radix select over all ranks' sorted parts.

Each round fixes one more digit of each wanted key's rank. A rank counts its keys up to every value of that digit, and
the sums over all ranks show which value holds the place. In the end each rank knows where the keys that equal the
wanted one lie in its own part. Among those, the stable order goes by rank and then by position.
"""

from typing import Any, NamedTuple

import numpy as np

from dpsort.distributed.memory import Memory
from dpsort.distributed.world import World
from dpsort.frontends.dispatch import public
from dpsort.ops import rank_counts

_count_ranks = public(rank_counts._count_ranks, __name__)

_MANY_PLACES = 32
"""Past so many, narrower digits for each place save more bytes than a wider first one costs."""
_WIDTHS = {
    1: ((8,), (8,)),
    2: ((8, 8), (12, 4)),
    4: ((7, 5, 5, 5, 5, 5), (14, 4, 4, 4, 3, 3)),
    8: ((10, 9, 9, 9, 9, 9, 9), (16, 8, 8, 8, 8, 8, 8)),
}
"""Of the digits, by the key's bytes: for few places and for many."""
_FEW_VALUES = 128


class Digit(NamedTuple):
    shift: int
    bits: int


def digits_of(key_bytes: int, places: int) -> list[Digit]:
    """From the highest. The first is the widest, since all places share its counts."""
    if key_bytes == 16:
        low = digits_of(8, places)
        return [Digit(64 + shift, bits) for shift, bits in low] + [Digit(shift, 8) for shift in range(56, -1, -8)]
    widths = _WIDTHS[key_bytes][places > _MANY_PLACES]
    return [Digit(sum(widths[number + 1 :]), bits) for number, bits in enumerate(widths)]


class Search:
    """`places` is `[rows, m]`, and so are the counts. `ordered` is this rank's `[rows, n]`, unless it has failed."""

    def __init__(self, world: World, memory: Memory, ordered: Any, order: dict[str, Any], places: np.ndarray) -> None:
        self._world, self._memory, self._ordered, self._order, self._places = world, memory, ordered, order, places
        self._prefixes = np.zeros((len(places), 1, 2), np.uint64)
        self.below_here, self.through_here, self.below = (np.zeros(places.shape, np.int64) for _ in range(3))
        """The keys ahead of the prefix in this part, those and its own, and the keys ahead of it in all parts."""

    def count(self, digit: Digit, prefixes: np.ndarray | None = None) -> np.ndarray:
        """This rank's keys up to each value of the digit: `[rows, prefixes, values]`."""
        memory, prefixes = self._memory, self._prefixes if prefixes is None else prefixes
        if not self._world.has_failed:
            with self._world.step():
                on_device = memory.upload(prefixes, "int64", prefixes.shape)
                return memory.download(_count_ranks(self._ordered, on_device, *digit, **self._order))
        return np.zeros((*prefixes.shape[:2], 2**digit.bits), np.int64)

    def narrow(self, digit: Digit) -> None:
        own = self.count(digit)
        sums = self._world.add_up(own)
        values = values_holding(sums, self._places)
        self.below = count_before(sums, values, self.below)
        self.below_here, self.through_here = count_before(own, values, self.below_here), _at(own, values)
        self._prefixes = np.broadcast_to(self._prefixes, (*values.shape, 2)).copy()
        self._prefixes[..., int(digit.shift < 64)] |= values.astype(np.uint64) << np.uint64(digit.shift % 64)


def values_holding(sums: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The first value whose running count passes each place, or else the last."""
    if sums.shape[-1] <= _FEW_VALUES:
        return np.asarray((sums[..., :-1] <= places[..., None]).sum(-1))
    values, step = np.zeros(places.shape, np.int64), sums.shape[-1]
    while step := step // 2:
        values += step * (_at(sums, values + step - 1) <= places)
    return values


def count_before(counts: np.ndarray, values: np.ndarray, at_zero: np.ndarray) -> np.ndarray:
    return np.where(values > 0, _at(counts, values - 1), at_zero)


def _at(counts: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.take_along_axis(counts, values[..., None], -1)[..., 0]
