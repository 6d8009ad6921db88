"""A rank's two sorts, of its part and of what it receives, in the form that each distributed sort needs.

Two blocks of memory serve it all: each is the workspace of the sort whose result lies in the other.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dpsort import introspection, sorting
from dpsort.arrays.spec import ArraySpec
from dpsort.distributed.memory import Memory, kind_of
from dpsort.frontends.dispatch import public
from dpsort.ops import distributed_steps
from dpsort.plans.plan import SCRATCH_ALIGNMENT, round_up

_indices_in_whole = public(distributed_steps._indices_in_whole, __name__)

NARROW_INDEX_LIMIT = 2**31


class _Column(NamedTuple):
    dtype: Any
    further_axes: tuple[int, ...] = ()

    @property
    def item_size(self) -> int:
        return int(self.dtype.itemsize * math.prod(self.further_axes))


class LocalSorts(ABC):
    """`longest` is of all ranks' parts and shares. Only the two sorts allocate, or can fail."""

    name: str

    def __init__(self, memory: Memory, given: list[Any], options: dict[str, Any], share: int, longest: int) -> None:
        self._memory, self._given, self._options, self._share = memory, given, options, share
        self._sent = [_Column(memory.dtype(each.dtype), tuple(each.shape[1:])) for each in given]
        self._received, self._least_outgoing_bytes = self._sent, 0

    @property
    def item_sizes(self) -> list[int]:
        """Of the keys and of what travels with them."""
        return [column.item_size for column in self._sent]

    @classmethod
    def check(cls, given: list[Any], order: dict[str, Any]) -> None:
        _scratch_bytes(cls._call(given, None), order)
        if given[0].ndim != 1:
            raise ValueError(f"the keys have shape {tuple(given[0].shape)}; a distributed sort takes 1-D parts")

    def sort_part(self) -> Any:
        """Returns the sorted keys."""
        length, options = len(self._given[0]), self._options
        first_scratch = _scratch_bytes(self._call(self._given, None), options)
        last_scratch = _scratch_bytes(self._in_place(self._specs(self._received, self._share)), options)
        self._outgoing = self._memory.empty(max(_size(self._sent, length), last_scratch, self._least_outgoing_bytes))
        self._incoming = self._memory.empty(max(_size(self._received, self._share), first_scratch))
        ordered = self._arrays(self._sent, self._outgoing, length)
        self._call(self._given, ordered)(**options, workspace=self._incoming)
        return ordered[0]

    def sent_and_received(self) -> Iterator[tuple[Any, Any]]:
        """The bytes of each column that travels."""
        sent = _bytes(self._sent, self._outgoing, len(self._given[0]))
        return zip(sent, _bytes(self._sent, self._incoming, self._share), strict=True)

    def sort_received(self, from_each: np.ndarray, lengths: np.ndarray) -> list[Any]:
        received = self._arrays(self._received, self._incoming, self._share)
        self._in_place(received)(**self._options, workspace=self._outgoing)
        return received

    @staticmethod
    @abstractmethod
    def _call(given: list[Any], out: list[Any] | None) -> partial[Any]: ...

    def _in_place(self, received: list[Any]) -> partial[Any]:
        return self._call(received, received)

    def _arrays(self, columns: list[_Column], block: Any, length: int) -> list[Any]:
        pairs = zip(_bytes(columns, block, length), columns, strict=True)
        return [self._memory.view(each, dtype, (length, *further)) for each, (dtype, further) in pairs]

    def _specs(self, columns: list[_Column], length: int) -> list[Any]:
        library, kind = kind_of(self._given[0])
        return [ArraySpec((length, *further), dtype, library.device(kind.place)) for dtype, further in columns]


class OfKeys(LocalSorts):
    name = "sort"

    @staticmethod
    def _call(given: list[Any], out: list[Any] | None) -> partial[Any]:
        return partial(sorting.sort, given[0], out=out[0] if out else None)


class OfPairs(LocalSorts):
    name = "sort_by_key"

    @staticmethod
    def _call(given: list[Any], out: list[Any] | None) -> partial[Any]:
        pair = (out[0], tuple(out[1:])) if out else None
        return partial(sorting.sort_by_key, given[0], tuple(given[1:]), out=pair)


class OfIndices(LocalSorts):
    """Indices into the parts travel. See sycl/sort/indices_in_whole.hpp."""

    name = "argsort"

    def __init__(self, memory: Memory, given: list[Any], order: dict[str, Any], share: int, longest: int) -> None:
        indices = _Column(memory.dtype("int32" if longest <= NARROW_INDEX_LIMIT else "int64"))
        super().__init__(memory, given, {**order, "index_dtype": indices.dtype}, share, longest)
        self._sent = [*self._sent, indices]
        self._received, self._least_outgoing_bytes = [*self._sent, indices], 8 * share

    def sort_received(self, from_each: np.ndarray, lengths: np.ndarray) -> list[Any]:
        _, indices_in_parts, order = super().sort_received(from_each, lengths)
        runs = np.stack([from_each.cumsum(), lengths.cumsum() - lengths], 1)
        result = self._memory.view(self._outgoing, "int64", (self._share,))
        _indices_in_whole(order, indices_in_parts, self._memory.upload(runs, "int64", runs.shape), out=result)
        return [result]

    @staticmethod
    def _call(given: list[Any], out: list[Any] | None) -> partial[Any]:
        return partial(sorting.sort_with_indices, given[0], out=(out[0], out[-1]) if out else None)


def _scratch_bytes(call: partial[Any], options: dict[str, Any]) -> int:
    return introspection.explain(call.func, *call.args, **call.keywords, **options).scratch_bytes


def _size(columns: list[_Column], length: int) -> int:
    return sum(round_up(length * column.item_size, SCRATCH_ALIGNMENT) for column in columns)


def _bytes(columns: list[_Column], block: Any, length: int) -> list[Any]:
    """The columns lie one behind the other."""
    return [block[_size(columns[:number], length) :][: length * each.item_size] for number, each in enumerate(columns)]
