"""The sorts: sort each part, cut it at exact splitters, exchange once, and sort what came.

What a rank receives is in rank order, so a stable sort of it is the stable order of the whole.
"""

from typing import Any

import numpy as np

from dpsort.distributed import parts
from dpsort.distributed.cuts import find_cuts
from dpsort.distributed.local_sorts import LocalSorts, OfIndices, OfKeys, OfPairs
from dpsort.distributed.memory import memory_of
from dpsort.distributed.search import OwnRows
from dpsort.distributed.world import Passage, Transport, World, on_all_ranks
from dpsort.ops import arguments
from dpsort.ops.options import NanOrder
from dpsort.results import KeysAndValues


@on_all_ranks
def sort(
    x: Any,
    comm: Any,
    /,
    *,
    descending: bool = False,
    nan: NanOrder = "last",
    balance: bool = False,
    transport: Transport = "auto",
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
    return _sort(comm, OfKeys, [x], {"descending": descending, "nan": nan}, balance, transport)[0]


@on_all_ranks
def argsort(
    x: Any,
    comm: Any,
    /,
    *,
    descending: bool = False,
    nan: NanOrder = "last",
    balance: bool = False,
    transport: Transport = "auto",
) -> Any:
    """Returns this rank's part of the int64 indices into the whole that sort it. The arguments are those of `sort`."""
    return _sort(comm, OfIndices, [x], {"descending": descending, "nan": nan}, balance, transport)[0]


@on_all_ranks
def sort_by_key(
    keys: Any,
    values: Any,
    comm: Any,
    /,
    *,
    descending: bool = False,
    nan: NanOrder = "last",
    balance: bool = False,
    transport: Transport = "auto",
) -> KeysAndValues:
    """Sorts `keys` as `sort` does, and takes `values` along: an array, or a tuple of them, with any further axes."""
    given = [keys, *values] if isinstance(values, tuple) else [keys, values]
    found = _sort(comm, OfPairs, given, {"descending": descending, "nan": nan}, balance, transport)
    return KeysAndValues(found[0], tuple(found[1:]) if isinstance(values, tuple) else found[1])


def _sort(
    world: World, form: type[LocalSorts], given: list[Any], order: dict[str, Any], balance: Any, transport: str
) -> list[Any]:
    description, length = "", 0
    with world.step():
        memory = memory_of(given[0], "x")
        form.check(given, order)
        parts.check_transport(transport)
        options = {**order, "balance": arguments.flag("balance", balance), "transport": transport}
        given, length = [memory.plain(each) for each in given], given[0].shape[0]
        description = parts.describe(form.name, memory, given, 0, options)
    lengths = world.start(description, length)
    shares = lengths.sum() // world.size + (np.arange(world.size) < lengths.sum() % world.size) if balance else lengths
    longest = int(max(lengths.max(), shares.max()))
    local = form(memory, given, order, int(shares[world.rank]), longest)

    keys = None
    with world.step():
        keys = local.sort_part()[None]
        passages = [Passage(world, memory, transport, *pair) for pair in local.sent_and_received()]
    to_each, from_each = find_cuts(OwnRows(world, memory, keys, order), local.item_sizes[0], lengths, shares)

    for passage, size in zip(passages, local.item_sizes, strict=True):
        sizes = (to_each * size).tolist(), (from_each * size).tolist()
        world.engine.exchange(passage.memory, passage.sent, sizes[0], passage.received, sizes[1], longest * size)
    with world.step():
        for passage in passages:
            passage.finish()
        results = local.sort_received(from_each, lengths)
        memory.wait()
    world.agree()
    return [memory.returned(each) for each in results]
