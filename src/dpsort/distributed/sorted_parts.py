"""The whole as each rank's sorted rows, from which the items at any places are found by counts."""

from typing import Any

import numpy as np

from dpsort import dtypes, sorting
from dpsort.distributed.memory import Memory
from dpsort.distributed.search import Digit, OwnRows, Search
from dpsort.distributed.world import World

PLACES_PER_SEARCH = 4096
"""Each has up to a few thousand counts on the host."""


class SortedParts:
    def __init__(
        self, world: World, memory: Memory, x: Any, rows: int, lengths: np.ndarray, order: dict[str, Any]
    ) -> None:
        self._world, self._memory, self._rows, self._lengths, self._order = world, memory, rows, lengths, order
        self._dtype = dtypes.describe(x.dtype)
        self._values: Any = None
        with world.step():
            self._values, self._indices = sorting.sort_with_indices(x.reshape(rows, int(lengths[world.rank])), **order)

    def count_numbers(self) -> np.ndarray:
        """In each row of an ascending whole. NaN alone has the highest rank."""
        if self._dtype.kind != "float":
            return np.full(self._rows, self._lengths.sum())
        below_nan = [0, 2 ** (8 * self._dtype.size) - 2, 0, int(self._lengths[self._world.rank])]
        buckets = np.tile(np.array(below_nan, np.uint64), (self._rows, 1, 1))
        own = self._own_rows(0, self._rows).count_up_to(buckets, Digit(0, 0), int(self._lengths.sum()))
        return self._world.add_up(own).ravel().astype(np.int64)

    def items_at(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For `[rows, m]` places: the items' bytes, `[rows, m, size]`, and their indices in the whole."""
        words, rows = np.zeros((*places.shape, 3), np.int64), max(PLACES_PER_SEARCH // places.shape[1], 1)
        for first in range(0, self._rows, rows):
            self._fill_in_own(words[first : first + rows], first, places[first : first + rows])
        words = self._world.add_up(words)  # Each item is on one rank, and the others add zeros.
        return words.view(np.uint8)[..., : self._dtype.size], words[..., 2]

    def _fill_in_own(self, words: np.ndarray, first_row: int, places: np.ndarray) -> None:
        world, size = self._world, self._dtype.size
        own = self._own_rows(first_row, len(places))
        search = Search(own, size, self._lengths.sum(), self._lengths[world.rank], places)
        while search.rounds_left:
            search.narrow()
        equal = world.gather(search.inside_here)
        among_own = places - search.ahead - equal[: world.rank].sum(0)
        is_mine = (among_own >= 0) & (among_own < equal[world.rank])
        if not is_mine.any():
            return
        with world.step():
            row_starts = (first_row + is_mine.nonzero()[0]) * self._lengths[world.rank]
            flat = row_starts + (search.ahead_here + among_own)[is_mine]
            words.view(np.uint8)[is_mine, :size] = self._take(self._values, flat, size)
            words[is_mine, 2] = (
                self._take(self._indices, flat, 8).view(np.int64)[:, 0] + self._lengths[: world.rank].sum()
            )

    def _own_rows(self, first: int, count: int) -> OwnRows:
        rows = None if self._values is None else self._values[first : first + count]
        return OwnRows(self._world, self._memory, rows, self._order)

    def _take(self, array: Any, flat: np.ndarray, size: int) -> np.ndarray:
        memory = self._memory
        return memory.download(memory.bytes_of(array).reshape(-1, size)[memory.upload(flat, "int64", flat.shape)])
