"""Reorders payloads by sorted indices, where a sort can't carry them itself."""

from typing import NamedTuple

from dpsort.plans.arguments import UNUSED, u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.layout import IndexRows, ItemMover, Rows, row_item_mover
from dpsort.plans.plan import Kernel, divide_up
from dpsort.plans.sort.task import Payload, RowSort

_THREADS = 256
_ITEMS_PER_THREAD = 4
_LONGEST_WHOLE_ITEM = 32
_KERNEL = Kernel("layout/gather.hpp", "Gather", (_THREADS,), _THREADS)


class Gather(NamedTuple):
    source: Rows = Rows()
    target: Rows = Rows()
    items: ItemMover = ItemMover()


def prepare_gather(builder: PlanBuilder, task: RowSort, payload: Payload) -> Gather:
    """Must come before any launch that writes an output, since the payload may be sorted in place."""
    return Gather(
        builder.read_rows(payload.source, task.axis, preserve=True),
        builder.write_rows(payload.target, task.axis),
        row_item_mover(payload.source.dtype),
    )


def launch_gather(
    builder: PlanBuilder, rows: int, length: int, gather: Gather, indices: IndexRows, sources: int = 0
) -> None:
    """With `sources`, an index from there on, or of -1, gives zeros."""
    size, unit = gather.items
    pieces = size // unit if sources or size > _LONGEST_WHOLE_ITEM else 0
    builder.launch_striding(
        _KERNEL,
        divide_up(rows * length * (pieces or 1), _THREADS * _ITEMS_PER_THREAD),
        source=gather.source,
        target=gather.target,
        items=ItemMover(unit, unit) if pieces else gather.items,
        pieces=pieces or UNUSED,
        sources=u64(sources) if sources else UNUSED,
        indices=indices,
        rows=u64(rows),
        length=u64(length),
    )
