"""The sorts: sort each part, cut it at exact splitters, exchange once, and sort what came.

What a rank receives is in rank order, so a stable sort of it is the stable order of the whole.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from dpsort import introspection, sorting
from dpsort.arrays.spec import ArraySpec
from dpsort.distributed import parts
from dpsort.distributed.memory import Memory, kind_of, memory_of
from dpsort.distributed.search import Search, count_before, digits_of, values_holding
from dpsort.distributed.world import Passage, World, on_all_ranks
from dpsort.ops import arguments
from dpsort.plans.plan import SCRATCH_ALIGNMENT, round_up
from dpsort.results import KeysAndValues


@on_all_ranks
def sort(
    x: Any, comm: Any, /, *, descending: bool = False, nan: str = "last", balance: bool = False, transport: str = "auto"
) -> Any:
    """Returns this rank's part of the sorted whole.

    Args:
        x: This rank's 1-D part, as a dpnp, CuPy, PyTorch or NumPy array. It may be empty.
        comm: An mpi4py communicator, or a process group of `torch.distributed`.
        descending: Largest first. Equal keys keep their order in both directions.
        nan: "last" or "largest", as for `dpsort.sort`.
        balance: Each rank gets an even share, and the first ranks the remainder. Otherwise as many as it brought.
        transport: "direct" hands device memory to the engine, "host" copies it, and "auto" asks the engine.
    """
    return _sort(comm, sorting.sort, [x], {"descending": descending, "nan": nan}, balance, transport)[0]


@on_all_ranks
def argsort(
    x: Any, comm: Any, /, *, descending: bool = False, nan: str = "last", balance: bool = False, transport: str = "auto"
) -> Any:
    """Returns this rank's part of the int64 indices into the whole that sort it. The arguments are those of `sort`."""
    return _sort(comm, sorting.sort_with_indices, [x], {"descending": descending, "nan": nan}, balance, transport)[1]


@on_all_ranks
def sort_by_key(
    keys: Any,
    values: Any,
    comm: Any,
    /,
    *,
    descending: bool = False,
    nan: str = "last",
    balance: bool = False,
    transport: str = "auto",
) -> KeysAndValues:
    """Sorts `keys` as `sort` does, and takes `values` along: an array, or a tuple of them, with any further axes."""
    given = [keys, *values] if isinstance(values, tuple) else [keys, values]
    found = _sort(comm, sorting.sort_by_key, given, {"descending": descending, "nan": nan}, balance, transport)
    return KeysAndValues(found[0], tuple(found[1:]) if isinstance(values, tuple) else found[1])


class _Columns:
    """The keys and what travels with them, as they lie one behind the other in a block of bytes."""

    def __init__(self, memory: Memory, given: list[Any], has_indices: bool) -> None:
        self._memory = memory
        self._types = [(memory.dtype(each.dtype), tuple(each.shape[1:])) for each in given]
        self._types += [(memory.dtype("int64"), ())] * has_indices
        self.item_sizes = [dtype.itemsize * math.prod(further) for dtype, further in self._types]

    def size(self, length: int) -> int:
        return sum(round_up(length * size, SCRATCH_ALIGNMENT) for size in self.item_sizes)

    def bytes_in(self, block: Any, length: int) -> list[Any]:
        found = []
        for size in self.item_sizes:
            found.append(block[: length * size])
            block = block[round_up(length * size, SCRATCH_ALIGNMENT) :]
        return found

    def arrays_in(self, block: Any, length: int) -> list[Any]:
        pairs = zip(self.bytes_in(block, length), self._types, strict=True)
        return [self._memory.view(each, dtype, (length, *further)) for each, (dtype, further) in pairs]

    def specs(self, length: int, model: Any) -> list[Any]:
        library, kind = kind_of(model)
        device = library.device(kind.place)
        return [ArraySpec((length, *further), dtype, device) for dtype, further in self._types]


def _sort(
    world: World, function: Any, given: list[Any], order: dict[str, Any], balance: Any, transport: str
) -> list[Any]:
    """Two blocks of memory serve it all: each is the workspace of the sort whose result lies in the other."""
    description, length, has_indices = "", 0, function is sorting.sort_with_indices
    with world.step():
        memory = memory_of(given[0], "x")
        first_scratch = introspection.explain(function, *_arguments(function, given), **order).scratch_bytes
        if given[0].ndim != 1:
            raise ValueError(f"the keys have shape {tuple(given[0].shape)}; a distributed sort takes 1-D parts")
        parts.check_transport(transport)
        options = {**order, "balance": arguments.flag("balance", balance), "transport": transport}
        given, length = [memory.plain(each) for each in given], given[0].shape[0]
        description = parts.describe("argsort" if has_indices else function.__name__, memory, given, 0, options)
    lengths = world.start(description, length)
    shares = lengths.sum() // world.size + (np.arange(world.size) < lengths.sum() % world.size) if balance else lengths
    share, columns = int(shares[world.rank]), _Columns(memory, given, has_indices)

    keys = None
    with world.step():
        last = _in_place(columns.specs(share, given[0]), order)
        last_scratch = introspection.explain(last.func, *last.args, **last.keywords).scratch_bytes
        outgoing = memory.empty(max(columns.size(length), last_scratch))
        incoming = memory.empty(max(columns.size(share), first_scratch))
        ordered = columns.arrays_in(outgoing, length)
        function(*_arguments(function, given), **order, out=_form(function, ordered), workspace=incoming)
        if has_indices:
            ordered[1] += int(lengths[: world.rank].sum())
        pairs = zip(columns.bytes_in(outgoing, length), columns.bytes_in(incoming, share), strict=True)
        passages, keys = [Passage(world, memory, transport, *pair) for pair in pairs], ordered[0][None]
    to_each, from_each = _cut(world, memory, keys, order, columns.item_sizes[0], shares)

    longest = int(max(lengths.max(), shares.max()))
    for passage, size in zip(passages, columns.item_sizes, strict=True):
        sizes = (to_each * size).tolist(), (from_each * size).tolist()
        world.engine.exchange(passage.memory, passage.sent, sizes[0], passage.received, sizes[1], longest * size)
    with world.step():
        for passage in passages:
            passage.finish()
        results = columns.arrays_in(incoming, share)
        _in_place(results, order)(workspace=outgoing)
        memory.wait()
    world.agree()
    return [memory.returned(each) for each in results]


def _cut(
    world: World, memory: Memory, keys: Any, order: dict[str, Any], key_bytes: int, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How many items this rank sends to each, and gets from each.

    The counts of the last digit aren't summed. They go to the two ranks whose shares meet at that splitter, and those
    work out every part's cut, among equal keys too.
    """
    edges = np.append(0, shares.cumsum())
    places = np.clip(edges, 0, max(edges[-1] - 1, 0))
    search = Search(world, memory, keys, order, places[None])
    *digits, last = digits_of(key_bytes, world.size)
    for digit in digits:
        search.narrow(digit)

    own = np.empty((world.size + 1, 1 + 2**last.bits), np.int64)
    own[:, 0], own[:, 1:] = search.below_here[0], search.count(last)[0]
    theirs = world.swap(np.stack([own[:-1], own[1:]], 1))  # [rank, first or last edge, 1 + value]
    mine, counts = slice(world.rank, world.rank + 2), theirs[..., 1:]
    values = np.broadcast_to(values_holding(counts.sum(0), places[mine]), theirs.shape[:2])
    below = count_before(counts, values, theirs[..., 0])
    equal = count_before(counts, values + 1, below) - below
    cuts = below + np.clip(edges[mine] - below.sum(0) - (equal.cumsum(0) - equal), 0, equal)
    from_each = cuts[:, 1] - cuts[:, 0]
    return world.swap(from_each), from_each


def _arguments(function: Any, columns: list[Any]) -> tuple[Any, ...]:
    return (columns[0], tuple(columns[1:])) if function is sorting.sort_by_key else (columns[0],)


def _form(function: Any, columns: list[Any]) -> Any:
    """As its `out` takes them."""
    if function is sorting.sort_with_indices:
        return tuple(columns)
    return columns[0] if function is sorting.sort else _arguments(function, columns)


def _in_place(columns: list[Any], order: dict[str, Any]) -> partial[Any]:
    function: Any = sorting.sort_by_key if columns[1:] else sorting.sort
    return partial(function, *_arguments(function, columns), **order, out=_form(function, columns))
