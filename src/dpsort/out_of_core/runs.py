"""One long row as sorted runs on the host, each a part that the device has sorted."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dpsort.backends.staging import Pieces
from dpsort.ops import sorting
from dpsort.out_of_core.calls import Call
from dpsort.out_of_core.job import Job
from dpsort.out_of_core.splitters import check_run_count, find_cuts
from dpsort.out_of_core.temporaries import add_to_indices

_SEARCHED_PLACES_PER_RUN = 16  # For more places than that, merging the runs is quicker than finding each.


class SortedRuns:
    """`columns` are the 1-D keys and any values. With `index_dtype`, the runs have the keys' indices as a last column.

    `also` gives any further calls on a part, which must fit too.
    """

    def __init__(
        self,
        job: Job,
        columns: Sequence[np.ndarray],
        order: dict[str, Any],
        index_dtype: Any = None,
        also: Callable[[slice], list[Call]] = lambda _: [],
    ) -> None:
        self._job, self._order, self._has_indices = job, order, index_dtype is not None
        length, given = len(columns[0]), list(columns)
        kinds = [(each.shape[1:], each.dtype) for each in given] + [((), np.dtype(index_dtype))] * self._has_indices

        def calls_of(part: slice) -> list[Call]:
            own = [Pieces((part.stop, *further), dtype) for further, dtype in kinds]
            return [self._first_sort(own[: len(given)], own), self._sort(own, own), *also(part)]

        self.parts = job.parts(length, calls_of)
        check_run_count(job, given[0], len(self.parts))
        self._columns = [job.temporaries.empty((length, *further), dtype) for further, dtype in kinds]
        for number in job.steps(len(self.parts)):
            part = self.parts[number]
            job.run(self._first_sort([each[part] for each in given], [each[part] for each in self._columns]))
            if self._has_indices:
                add_to_indices(self._columns[-1][part], part.start)

    @property
    def keys(self) -> np.ndarray:
        """All runs, one behind the other."""
        return self._columns[0]

    def cuts(self, places: Any) -> np.ndarray:
        return find_cuts(self._job, self.keys, self.parts, places, self._order)

    def merge(self, outputs: Sequence[np.ndarray | None]) -> None:
        """Fills an output for each column with the start of the sorted row. None stands for one that isn't wanted.

        A share's pieces are joined in the order of the runs, so its stable sort is the stable order of the whole. Exact
        splitters make each share as long as a part, so it fits.
        """
        wanted = max(len(each) for each in outputs if each is not None)
        shares = [part for part in self.parts if part.start < wanted]
        cuts = self.cuts([0, *(share.stop for share in shares)])
        for number in self._job.steps(len(shares)):
            share, pieces = shares[number], [slice(*pair) for pair in cuts[:, number : number + 2].tolist()]
            inputs, results = [], []
            for column, output in zip(self._columns, outputs, strict=True):
                shape = (share.stop - share.start, *column.shape[1:])
                inputs.append(Pieces(shape, column.dtype, [column[piece] for piece in pieces]))
                results.append(Pieces(shape, column.dtype, [] if output is None else [output[share]]))
            self._job.run(self._sort(inputs, results))

    def positions_of(self, places: np.ndarray) -> np.ndarray:
        """Where in `keys` the sorted row's items at these places lie: in the one run whose cut moves on for each."""
        before, after = np.hsplit(self.cuts(np.append(places, places + 1)), 2)
        return np.asarray((before * (after - before)).sum(0))

    def keys_at(self, places: np.ndarray) -> np.ndarray:
        """Of the sorted row. The runs must have no other column."""
        if len(places) <= _SEARCHED_PLACES_PER_RUN * len(self.parts):
            return np.asarray(self.keys[self.positions_of(places)])
        self.merge([merged := self._job.temporaries.like(self.keys)])
        return np.asarray(merged[places])

    def _first_sort(self, inputs: list[Any], outputs: list[Any]) -> Call:
        if self._has_indices:
            return Call.of(
                sorting.sort_with_indices, outputs, *inputs, index_dtype=outputs[-1].dtype.name, **self._order
            )
        return self._sort(inputs, outputs)

    def _sort(self, inputs: list[Any], outputs: list[Any]) -> Call:
        if len(inputs) == 1:
            return Call.of(sorting.sort, outputs, *inputs, **self._order)
        return Call.of(sorting.sort_by_key, outputs, inputs[0], tuple(inputs[1:]), **self._order)
