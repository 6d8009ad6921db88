"""One work-group sorts each row in local memory."""

from dpsort.plans.builder import PlanBuilder
from dpsort.plans.facts import DeviceFacts
from dpsort.plans.key_order import KeyOrder
from dpsort.plans.layout import IndexRows, Rows
from dpsort.plans.plan import Kernel
from dpsort.plans.sort.gather import Gather, launch_gather, prepare_gather
from dpsort.plans.sort.ranking import ranking_bytes
from dpsort.plans.sort.task import RowSort
from dpsort.plans.tuning.sort import SortTuning, TileShape

PLACE_BYTES = 2


def capacity(tuning: SortTuning, facts: DeviceFacts, order: KeyOrder) -> int:
    return max((shape.size for shape in _fitting_shapes(tuning, facts, order)), default=0)


def plan(builder: PlanBuilder, tuning: SortTuning, task: RowSort) -> None:
    order = task.order
    shape = next(shape for shape in _fitting_shapes(tuning, builder.facts, order) if shape.size >= task.length)
    parameters = (order.type_name, shape.threads, shape.items, tuning.atomic_ranking)
    local_bytes = _local_bytes(shape, order)
    kernel = Kernel("sort/on_chip.hpp", "OnChipSort", parameters, shape.threads, local_bytes, shape.resident_groups)
    launch(builder, kernel, task)


def launch(builder: PlanBuilder, kernel: Kernel, task: RowSort) -> None:
    """Launches a kernel that takes `OnChipParams`. It moves the first payload itself."""
    first, *others = [prepare_gather(builder, task, payload) for payload in task.payloads] or [Gather()]
    indices = IndexRows(builder.scratch_rows(task.rows, 4 * task.length)) if others else task.indices or IndexRows()
    builder.launch_striding(
        kernel,
        task.rows,
        keys=task.keys,
        values=first.source,
        sorted_keys=task.sorted_keys or Rows(),
        sorted_values=first.target,
        indices=indices,
        value_items=first.items,
        order=task.order.arguments,
        first_bit=task.order.first_bit,
        length=task.length,
        rows=task.rows,
    )
    for gather in others:
        launch_gather(builder, task, gather, indices)


def _fitting_shapes(tuning: SortTuning, facts: DeviceFacts, order: KeyOrder) -> list[TileShape]:
    return [
        shape
        for shape in tuning.on_chip_tiles
        if _local_bytes(shape, order) <= facts.local_bytes and shape.threads <= facts.max_threads
    ]


def _local_bytes(shape: TileShape, order: KeyOrder) -> int:
    return shape.size * (order.key_size + PLACE_BYTES) + ranking_bytes(shape.threads)
