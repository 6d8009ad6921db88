"""Finds the keys at given places of the whole from counts alone: a radix select over all ranks' sorted parts.

Each round fixes one more digit of each wanted key's rank. A rank counts its keys up to every value of that digit, and
the sums over all ranks show which value holds the place. In the end each rank knows where the keys that equal the
wanted one lie in its own part. Among those, the stable order goes by rank and then by position.

The keys that start with a place's digits so far are its bucket. All ranks know each bucket's size, and so agree on how
to send little: counts are as narrow as the largest bucket allows, neighbours in one bucket share them, and a place
that is alone in its bucket needs no more.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from dpsort.distributed.memory import Memory
from dpsort.distributed.world import World
from dpsort.frontends.dispatch import public
from dpsort.ops import distributed_steps

_count_ranks = public(distributed_steps._count_ranks, __name__)

_ROUNDS = {1: 2, 2: 2, 4: 6, 8: 7, 16: 14}
"""By the key's bytes."""


class Digit(NamedTuple):
    shift: int
    bits: int


class Counter(Protocol):
    """The sorted rows that are at hand, and the way to the other parts' counts."""

    def count_up_to(self, buckets: np.ndarray, digit: Digit, most: int) -> np.ndarray:
        """Each bucket's keys up to each value of the digit: `[rows, m, values]`, in `count_type(most)`.

        `buckets` is as `_count_ranks` takes it.
        """

    def add_up(self, counts: np.ndarray) -> np.ndarray:
        """The sums over all parts, in the same shape and type."""


class OwnRows(NamedTuple):
    """This rank's sorted `[rows, length]` keys. They may be None once it has failed."""

    world: World
    memory: Memory
    keys: Any
    order: dict[str, Any]

    def count_up_to(self, buckets: np.ndarray, digit: Digit, most: int) -> np.ndarray:
        narrowest = count_type(most)
        if buckets.size and not self.world.has_failed:
            with self.world.step():
                on_device = self.memory.upload(buckets, "int64", buckets.shape)
                options = {"count_bytes": narrowest.itemsize, **self.order}
                return self.memory.download(_count_ranks(self.keys, on_device, *digit, **options))
        return np.zeros((*buckets.shape[:2], 2**digit.bits), narrowest)

    def add_up(self, counts: np.ndarray) -> np.ndarray:
        return self.world.add_up(counts)


class Tally(NamedTuple):
    """One round of this rank's."""

    digit: Digit
    columns: np.ndarray
    """Of the places that are still searched for."""
    buckets: np.ndarray
    """For each of those, its bucket in `counts`."""
    counts: np.ndarray
    """`[rows, buckets, values]`: the bucket's keys up to each value of the digit."""


class Search:
    """`places` is `[rows, m]`, and so are the numbers that describe their buckets.

    `length` is of the whole and `own_length` of the part at hand: a number, or a column with one for each row.
    """

    def __init__(
        self, own: Counter, key_bytes: int, length: Any, own_length: Any, places: np.ndarray, rounds: int = 0
    ) -> None:
        self._own, self._places = own, places
        self._prefixes, self._unknown_bits = np.zeros((*places.shape, 2), np.uint64), 8 * key_bytes
        self.rounds_left = rounds or _ROUNDS[key_bytes]
        self._rounds_per_word = self.rounds_left // 2  # Of a key that has two.
        self.ahead, self.inside = np.zeros(places.shape, np.int64), np.full(places.shape, length)
        """The keys of all parts that are ahead of the bucket, and those in it."""
        self.ahead_here, self.inside_here = self.ahead.copy(), np.full(places.shape, own_length)

    def count(self) -> Tally:
        columns = np.flatnonzero((self.inside > 1).any(0) & (self._unknown_bits > 0))
        prefixes = self._prefixes.take(columns, 1)
        differs = prefixes[:, 1:] != prefixes[:, :-1]
        is_first = np.append(True, (differs[..., 0] | differs[..., 1]).any(0))[: len(columns)]
        firsts = columns[is_first]
        digit = self._next_digit(len(firsts))
        bounds = np.stack([self.ahead_here, self.inside_here], -1).view(np.uint64)
        buckets = np.concatenate([self._prefixes, bounds], -1).take(firsts, 1)
        counts = self._own.count_up_to(buckets, digit, int(self.inside.max()))
        return Tally(digit, columns, is_first.cumsum() - 1, counts)

    def narrow(self) -> None:
        digit, columns, buckets, own = self.count()
        sums = self._own.add_up(own)
        values = values_holding(sums, buckets, (self._places - self.ahead)[:, columns])
        for counts, ahead, inside in ((sums, self.ahead, self.inside), (own, self.ahead_here, self.inside_here)):
            before, inside[:, columns] = before_and_at(counts, buckets, values)
            ahead[:, columns] += before
        self._prefixes[:, columns, int(digit.shift < 64)] |= values.astype(np.uint64) << np.uint64(digit.shift % 64)
        self._unknown_bits, self.rounds_left = digit.shift, self.rounds_left - 1

    def _next_digit(self, buckets: int) -> Digit:
        """The one that leaves the fewest counts to send, should each place have a bucket of its own from then on."""
        in_high_word = self._unknown_bits > 64  # No digit spans two words.
        unknown, later = (
            self._unknown_bits - 64 * in_high_word,
            self.rounds_left - 1 - self._rounds_per_word * in_high_word,
        )

        def counts_to_send(bits: int) -> float:
            return float(buckets * 2**bits + self._places.shape[1] * later * 2 ** ((unknown - bits) / later))

        if not buckets:
            return Digit(self._unknown_bits, 0)
        bits = min(range(min(unknown, distributed_steps.WIDEST_DIGIT) + 1), key=counts_to_send) if later else unknown
        return Digit(self._unknown_bits - bits, bits)


def count_type(most: int) -> np.dtype:
    """The narrowest signed one."""
    return np.min_scalar_type(-1 - most)


def cuts_among_equals(before: np.ndarray, equal: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Each part's share of the first `wanted` keys, given its keys below the last of those and equal to it.

    The first axis runs over the parts. Equal keys go by their part, as the stable order has them.
    """
    return np.asarray(before + np.clip(wanted - before.sum(0) - (equal.cumsum(0) - equal), 0, equal))


def values_holding(counts: np.ndarray, buckets: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The first value whose running count passes each place, or else the last."""
    flat, starts, step = counts.ravel(), _starts(counts, buckets), counts.shape[-1]
    found = starts.copy()
    while step := step // 2:
        found += step * (flat[step - 1 :].take(found) <= places)
    return np.asarray(found - starts)


def before_and_at(counts: np.ndarray, buckets: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bucket's keys with a lower value, and those with that very one."""
    flat, found = counts.ravel(), _starts(counts, buckets) + values
    before = flat.take(found - 1).astype(np.int64) * (values > 0)
    return before, flat.take(found) - before


def _starts(counts: np.ndarray, buckets: np.ndarray) -> np.ndarray:
    """Of each row's buckets in the flat counts, which NumPy indexes several times faster than three axes."""
    rows, buckets_per_row, values = counts.shape
    return np.asarray((np.arange(rows)[:, None] * buckets_per_row + buckets) * values)
