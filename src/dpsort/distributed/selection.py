"""Top-k and k-th value, whose results are the same on every rank."""

import math
from typing import Any

import numpy as np

from dpsort import arrays, introspection, selection, sorting
from dpsort.distributed import parts
from dpsort.distributed.memory import Memory
from dpsort.distributed.sorted_parts import SortedParts
from dpsort.distributed.world import Passage, Transport, World, on_all_ranks
from dpsort.ops import arguments
from dpsort.ops.options import Mode, NanOrder
from dpsort.plans.plan import round_up
from dpsort.results import ValuesAndIndices


@on_all_ranks
def top_k(
    x: Any, k: int, comm: Any, /, *, mode: Mode = "largest", nan: NanOrder = "last", transport: Transport = "auto"
) -> ValuesAndIndices:
    """Returns the best `k` of each row of the whole, best first, and their int64 indices in it.

    `x` is this rank's `[..., n]`, as logits that are sharded by vocabulary are. `mode` and `nan` are as for
    `dpsort.top_k`, and the rest as for `sort`. Each rank sends k items a row.
    """
    _check(world := comm, x, k, mode, nan, transport)
    memory, x, lengths = parts.start(world, "top_k", x, {"k": k, "mode": mode, "nan": nan, "transport": transport})
    k, rows = arguments.integer("k", k, 0, int(lengths.sum())), math.prod(x.shape[:-1])
    counts, dtype = np.minimum(lengths, k).tolist(), memory.dtype(x.dtype)
    indices_at = round_up(rows * max(counts) * dtype.itemsize, 16)
    size = indices_at + round_up(rows * max(counts) * 8, 16)

    with world.step():
        sent, received, shape = memory.empty(size), memory.empty(size * world.size), (*x.shape[:-1], counts[world.rank])
        own = memory.view(sent, dtype, shape), memory.view(sent[indices_at:], "int64", shape)
        indices = selection.top_k(x, shape[-1], mode=mode, nan=nan, out=own).indices
        indices += int(lengths[: world.rank].sum())
        passage = Passage(world, memory, transport, sent, received)
    world.agree()
    world.engine.gather(passage.memory, passage.sent, passage.received)

    with world.step():
        passage.finish()
        blocks = [received[rank * size :] for rank in range(world.size)]
        values = _joined(memory, blocks, counts, rows, dtype)
        indices = _joined(memory, [each[indices_at:] for each in blocks], counts, rows, memory.dtype("int64"))
        best = sorting.sort_by_key(values, indices, descending=mode == "largest", nan=nan)
        library: Any = arrays.library_of(x)
        found = [memory.returned(library.copy(each[:, :k]).reshape((*x.shape[:-1], k))) for each in best]
        memory.wait()
    world.agree()
    return ValuesAndIndices(*found)


@on_all_ranks
def kth_value(x: Any, k: int, comm: Any, /, *, mode: Mode = "smallest", nan: NanOrder = "last") -> ValuesAndIndices:
    """Returns the value and index at place `k`, from 0, of each row of the sorted whole. The ranks exchange counts."""
    _check(world := comm, x, k, mode, nan)
    memory, x, lengths = parts.start(world, "kth_value", x, {"k": k, "mode": mode, "nan": nan})
    place, shape = arguments.integer("k", k, 0, int(lengths.sum()) - 1), tuple(x.shape[:-1])
    whole = SortedParts(world, memory, x, math.prod(shape), lengths, {"descending": mode == "largest", "nan": nan})
    values, indices = whole.items_at(np.full((math.prod(shape), 1), place))
    with world.step():
        found = memory.upload(values, x.dtype, shape), memory.upload(indices, "int64", shape)
        memory.wait()
    world.agree()
    return ValuesAndIndices(*map(memory.returned, found))


def _check(world: World, x: Any, k: object, mode: Mode, nan: NanOrder, transport: Transport = "auto") -> None:
    with world.step():
        arguments.integer("k", k, 0)
        parts.check_transport(transport)
        introspection.explain(selection.top_k, x, 0, mode=mode, nan=nan)


def _joined(memory: Memory, blocks: list[Any], counts: list[int], rows: int, dtype: Any) -> Any:
    """Each block starts with `[rows, count]` items."""
    block = memory.empty(rows * sum(counts) * dtype.itemsize)
    table, start = block.reshape(rows, sum(counts) * dtype.itemsize), 0
    for each, width in zip(blocks, (count * dtype.itemsize for count in counts), strict=True):
        table[:, start : start + width] = each[: rows * width].reshape(rows, width)
        start += width
    return memory.view(block, dtype, (rows, sum(counts)))
