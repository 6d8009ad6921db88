"""The selections, whose results are the same on every rank."""

import math
from typing import Any

import numpy as np

from dpsort import arrays, dtypes, introspection, selection, sorting, statistics
from dpsort.distributed import parts
from dpsort.distributed.memory import Memory, memory_of
from dpsort.distributed.search import Digit, Search, digits_of
from dpsort.distributed.team import Passage, Team, on_all_ranks
from dpsort.ops import arguments
from dpsort.plans.plan import round_up
from dpsort.results import ValuesAndIndices

_PAIRS_PER_CALL = 256


@on_all_ranks
def top_k(
    x: Any, k: int, comm: Any, /, *, mode: str = "largest", nan: str = "last", transport: str = "auto"
) -> ValuesAndIndices:
    """Returns the best `k` of each row of the whole, best first, and their int64 indices in it.

    `x` is this rank's `[..., n]`, as logits that are sharded by vocabulary are. `mode` and `nan` are as for
    `dpsort.top_k`, and the rest as for `sort`. Each rank sends k items a row.
    """
    with comm.step():
        parts.check_transport(transport)
    memory, x, lengths = _start(comm, "top_k", x, k=k, mode=mode, nan=nan)
    k, rows = arguments.integer("k", k, 0, int(lengths.sum())), math.prod(x.shape[:-1])
    counts, dtype = np.minimum(lengths, k).tolist(), memory.dtype(x.dtype)
    indices_at = round_up(rows * max(counts) * dtype.itemsize, 16)
    size = indices_at + round_up(rows * max(counts) * 8, 16)

    with comm.step():
        sent, received, shape = memory.empty(size), memory.empty(size * comm.size), (*x.shape[:-1], counts[comm.rank])
        own = memory.view(sent, dtype, shape), memory.view(sent[indices_at:], "int64", shape)
        indices = selection.top_k(x, shape[-1], mode=mode, nan=nan, out=own).indices
        indices += int(lengths[: comm.rank].sum())
        passage = Passage(comm, memory, transport, sent, received)
    comm.agree()
    comm.engine.gather(passage.memory, passage.sent, passage.received)

    with comm.step():
        passage.finish()
        blocks = [received[rank * size :] for rank in range(comm.size)]
        values = _joined(memory, blocks, counts, rows, dtype)
        indices = _joined(memory, [each[indices_at:] for each in blocks], counts, rows, memory.dtype("int64"))
        best = sorting.sort_by_key(values, indices, descending=mode == "largest", nan=nan)
        library: Any = arrays.library_of(x)
        found = [memory.returned(library.copy(each[:, :k]).reshape((*x.shape[:-1], k))) for each in best]
    comm.agree()
    return ValuesAndIndices(*found)


@on_all_ranks
def kth_value(x: Any, k: int, comm: Any, /, *, mode: str = "smallest", nan: str = "last") -> ValuesAndIndices:
    """Returns the value and index at place `k`, from 0, of each row of the sorted whole. The ranks exchange counts."""
    memory, x, lengths = _start(comm, "kth_value", x, k=k, mode=mode, nan=nan)
    place, shape = arguments.integer("k", k, 0, int(lengths.sum()) - 1), tuple(x.shape[:-1])
    whole = _SortedParts(comm, memory, x, lengths, {"descending": mode == "largest", "nan": nan})
    values, indices = whole.items_at(np.full((math.prod(shape), 1), place))
    with comm.step():
        found = memory.upload(values, x.dtype, shape), memory.upload(indices, "int64", shape)
    comm.agree()
    return ValuesAndIndices(*map(memory.returned, found))


@on_all_ranks
def quantile(
    x: Any,
    q: Any,
    comm: Any,
    /,
    *,
    axis: int | None = None,
    interpolation: str = "linear",
    nan: str = "propagate",
    keepdims: bool = False,
    float_dtype: Any = None,
) -> Any:
    """Returns `dpsort.quantile` of the whole, over all axes or the last. The ranks exchange counts."""
    options = {
        "axis": axis,
        "interpolation": interpolation,
        "nan": nan,
        "keepdims": keepdims,
        "float_dtype": float_dtype,
    }
    described: dict[str, Any] = {}
    with comm.step():
        memory = memory_of(x, "x")
        parts.check_rows(x)
        # One item checks the arguments, and shows the result's type.
        dtype = statistics.quantile(memory.upload(np.zeros(2), x.dtype, (1,) * x.ndim), q, **options).dtype
        if axis not in (None, -1, x.ndim - 1):
            raise ValueError(f"axis must be None or the last, along which the parts are joined, got {axis!r}")
        fractions = np.array(memory.plain(q).tolist() if arrays.library_of(q) else q, np.float64)
        described = {
            **options,
            "axis": axis if axis is None else -1,
            "float_dtype": dtypes.describe(dtype).name,
            "q": fractions.tolist(),
        }
    memory, x, lengths = _start(comm, "quantile", x, **described)
    leading = () if axis is None else tuple(x.shape[:-1])
    shape = (*fractions.shape, *leading, *[1] * (x.ndim - len(leading)) * keepdims)
    lengths = lengths * (math.prod(x.shape[:-1]) if axis is None else 1)
    if not lengths.sum():
        return memory.returned(statistics.quantile(x, q, **options))
    if not math.prod(shape):
        return memory.returned(memory.view(memory.empty(0), dtype, shape))

    whole = _SortedParts(comm, memory, x, lengths, {}, rows=math.prod(leading))
    places, shares = _quantile_places(fractions.ravel(), whole.count_numbers(), lengths.sum(), interpolation, nan)
    pairs = whole.items_at(places.reshape(len(places), -1))[0].reshape(*places.shape, -1).swapaxes(0, 1)
    with comm.step():
        blends = {
            "interpolation": "linear" if interpolation in ("linear", "midpoint") else "lower",
            "float_dtype": float_dtype,
        }
        found = memory.upload(_blended(memory, pairs, x.dtype, shares.T.ravel(), blends), dtype, shape)
    comm.agree()
    return memory.returned(found)


def _start(team: Team, function: str, x: Any, **options: Any) -> tuple[Memory, Any, np.ndarray]:
    description, length = "", 0
    with team.step():
        memory = memory_of(x, "x")
        parts.check_rows(x)
        if "k" in options:
            arguments.integer("k", options["k"], 0)
            introspection.explain(selection.top_k, x, 0, mode=options["mode"], nan=options["nan"])
        x, description, length = memory.plain(x), parts.describe(function, [x], -1, options), x.shape[-1]
    lengths = team.start(description, length)
    return memory, x, lengths


def _joined(memory: Memory, blocks: list[Any], counts: list[int], rows: int, dtype: Any) -> Any:
    """Each block starts with `[rows, count]` items."""
    block = memory.empty(rows * sum(counts) * dtype.itemsize)
    table, start = block.reshape(rows, sum(counts) * dtype.itemsize), 0
    for each, width in zip(blocks, (count * dtype.itemsize for count in counts), strict=True):
        table[:, start : start + width] = each[: rows * width].reshape(rows, width)
        start += width
    return memory.view(block, dtype, (rows, sum(counts)))


class _SortedParts:
    """The whole, as each rank's sorted rows."""

    def __init__(
        self, team: Team, memory: Memory, x: Any, lengths: np.ndarray, order: dict[str, Any], rows: int | None = None
    ) -> None:
        self._team, self._memory, self._lengths, self._order = team, memory, lengths, order
        self._dtype, self._rows = dtypes.describe(x.dtype), math.prod(x.shape[:-1]) if rows is None else rows
        self._values = self._indices = None
        with team.step():
            table = x.reshape(self._rows, int(lengths[team.rank]))
            self._values, self._indices = sorting.sort_with_indices(table, **order)

    def count_numbers(self) -> np.ndarray:
        """In each row of an ascending whole. NaN alone has the highest rank."""
        if self._dtype.kind != "float":
            return np.full(self._rows, self._lengths.sum())
        below_nan = np.tile(np.array([0, 2 ** (8 * self._dtype.size) - 2], np.uint64), (self._rows, 1, 1))
        return self._team.add_up(self._search(np.zeros((self._rows, 1))).count(Digit(0, 0), below_nan)).ravel()

    def items_at(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For `[rows, m]` places: the items' bytes, `[rows, m, size]`, and their indices in the whole."""
        team, size, search = self._team, self._dtype.size, self._search(places)
        for digit in digits_of(size, places.shape[1]):
            search.narrow(digit)
        equal = team.gather(search.through_here - search.below_here)
        among_own = places - search.below - equal[: team.rank].sum(0)
        is_mine = (among_own >= 0) & (among_own < equal[team.rank])

        words = np.zeros((*places.shape, 3), np.int64)  # Zeros on all ranks but one, so their sums are the items.
        with team.step():
            if is_mine.any():
                flat = is_mine.nonzero()[0] * self._lengths[team.rank] + (search.below_here + among_own)[is_mine]
                words.view(np.uint8)[is_mine, :size] = self._take(self._values, flat, size)
                indices = self._take(self._indices, flat, 8).view(np.int64)[:, 0]
                words[is_mine, 2] = indices + self._lengths[: team.rank].sum()
        words = team.add_up(words)
        return words.view(np.uint8)[..., :size], words[..., 2]

    def _search(self, places: np.ndarray) -> Search:
        return Search(self._team, self._memory, self._values, self._order, places)

    def _take(self, array: Any, flat: np.ndarray, size: int) -> np.ndarray:
        memory = self._memory
        return memory.download(memory.bytes_of(array).reshape(-1, size)[memory.upload(flat, "int64", flat.shape)])


def _quantile_places(
    q: np.ndarray, numbers: np.ndarray, length: int, interpolation: str, nan: str
) -> tuple[np.ndarray, np.ndarray]:
    """`[rows, q, 2]` places, and the shares of the way between them. A row whose result is NaN gets its last key."""
    exact = np.where(q >= np.finfo(q.dtype).tiny, np.minimum(q, 1), 0) * (numbers[:, None] - 1.0)
    rounding = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}.get(interpolation)
    exact = (
        rounding(exact)
        if rounding
        else (np.floor(exact) + np.ceil(exact)) / 2
        if interpolation == "midpoint"
        else exact
    )
    has_result = (numbers > 0) & ((numbers == length) | (nan == "omit"))
    exact = np.where(has_result[:, None], exact, length - 1)
    shares = np.where(np.isnan(q), np.nan, exact - np.floor(exact))
    return np.stack([np.floor(exact), np.ceil(exact)], -1).astype(np.int64), shares


def _blended(memory: Memory, pairs: np.ndarray, dtype: Any, shares: np.ndarray, options: dict[str, Any]) -> np.ndarray:
    """The bytes of each pair's own quantile, so that the arithmetic is the single-device call's."""
    pairs, found = pairs.reshape(len(shares), -1), []
    for first in range(0, len(shares), _PAIRS_PER_CALL):
        own = slice(first, first + _PAIRS_PER_CALL)
        count = len(shares[own])
        given = memory.upload(pairs[own], dtype, (count, 2)), memory.upload(shares[own], "float64", (count,))
        table = memory.download(memory.bytes_of(statistics.quantile(*given, axis=1, **options)))
        found.append(table.reshape(count * count, -1)[:: count + 1])
    return np.concatenate(found)
