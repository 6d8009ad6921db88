"""Where each rank's sorted part is cut, so that every rank gets exactly its share."""

import numpy as np

from dpsort.distributed.search import OwnRows, Search, before_and_at, cuts_among_equals, values_holding

_EDGES = np.arange(2)
"""Of a share: where it starts and where it ends."""


def find_cuts(own: OwnRows, key_bytes: int, lengths: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many items this rank sends to each, and gets from each.

    The counts of the last digit aren't summed. They go to the two ranks whose shares meet at that splitter, and those
    work out every part's cut, among equal keys too.
    """
    world, edges = own.world, np.append(0, shares.cumsum())
    places = np.clip(edges, 0, max(edges[-1] - 1, 0))
    search = Search(own, key_bytes, lengths.sum(), lengths[world.rank], places[None])
    while search.rounds_left > 1:
        search.narrow()

    theirs, mine = world.swap(_last_counts(search)), world.rank + _EDGES
    counts, ahead = theirs["counts"], search.ahead[0, mine]
    values = values_holding(counts.sum(0, keepdims=True), _EDGES, (places[mine] - ahead)[None])
    before, equal = before_and_at(counts, _EDGES, values)
    cuts = cuts_among_equals(before, equal, edges[mine] - ahead)
    from_each = theirs["between"] + cuts[:, 1] - cuts[:, 0]
    return world.swap(from_each), from_each


def _last_counts(search: Search) -> np.ndarray:
    """For each share: this rank's counts in the buckets of its two edges, and how far apart those buckets start."""
    tally = search.count()
    counts = search.inside_here[0, :, None].astype(tally.counts.dtype).repeat(2**tally.digit.bits, 1)
    counts[tally.columns] = tally.counts[0, tally.buckets]
    sent = np.empty(len(counts) - 1, [("between", np.int64), ("counts", counts.dtype, (2, counts.shape[1]))])
    sent["between"] = np.diff(search.ahead_here[0])
    sent["counts"][:, 0], sent["counts"][:, 1] = counts[:-1], counts[1:]
    return sent
