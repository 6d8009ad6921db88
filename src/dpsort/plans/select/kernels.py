"""The paths that take one launch."""

from dataclasses import replace

from dpsort.plans.arguments import UNUSED
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.facts import DeviceFacts
from dpsort.plans.local_memory import local_bytes
from dpsort.plans.plan import Kernel
from dpsort.plans.select.task import RowSelect
from dpsort.plans.select.team import most_members, pooling_members
from dpsort.plans.tuning.select import SelectTuning
from dpsort.plans.tuning.sort import TileShape

_KEYS_PER_ROW = 2200


def launch_serial(builder: PlanBuilder, tuning: SelectTuning, task: RowSelect) -> None:
    capacity = tuning.serial_capacity
    kernel = Kernel("select/serial_select.hpp", "SerialSelect", (task.order.type_name, capacity), 1)
    builder.launch_striding(kernel, task.rows, task=task.arguments)


def on_chip_tile(tuning: SelectTuning, facts: DeviceFacts, task: RowSelect) -> TileShape:
    """For many rows, the smallest that holds one, or else the largest."""
    if task.rows <= facts.compute_units and task.columns <= tuning.few_rows_tile.size:
        return tuning.few_rows_tile
    fitting = [
        tile
        for tile in tuning.on_chip_tiles
        if local_bytes(facts, _group_kernel(facts, tile, task, samples=0, members=1)) <= facts.local_bytes
    ]
    tiles = fitting or tuning.on_chip_tiles[:1]
    return next((tile for tile in tiles if tile.size >= task.columns), tiles[-1])


def streaming_tile(tuning: SelectTuning, facts: DeviceFacts, task: RowSelect) -> TileShape:
    needs_room = 1.5 * task.winners > tuning.many_rows_tile.size
    return tuning.few_rows_tile if task.rows <= facts.compute_units or needs_room else tuning.many_rows_tile


def sample_size(tuning: SelectTuning, facts: DeviceFacts, task: RowSelect) -> int | None:
    """The smallest sample whose guess, with the margin of sycl/select/guess.hpp, is likely to fit on chip."""
    capacity, columns = streaming_tile(tuning, facts, task).size, max(task.usual_length, 1)
    for size in tuning.sample_sizes:
        expected = task.winners * size / columns
        admitted = expected + 4 * (expected + 1) ** 0.5 + 2
        if (admitted + 3 * admitted**0.5) * columns / size <= capacity:
            return size
    return None


def filtering_members(tuning: SelectTuning, facts: DeviceFacts, task: RowSelect) -> int:
    """Only the filter is shared, and with more rows memory bounds that sooner."""
    if sample_size(tuning, facts, task) is None:
        return 1
    return pooling_members(
        tuning, facts, task.rows, task.usual_length, max(tuning.filtered_keys, _KEYS_PER_ROW * task.rows)
    )


def rows_in_flight(tuning: SelectTuning, facts: DeviceFacts, task: RowSelect) -> int:
    return min(task.rows, facts.compute_units * streaming_tile(tuning, facts, task).resident_groups)


def launch_on_chip(builder: PlanBuilder, tuning: SelectTuning, task: RowSelect) -> None:
    kernel = _group_kernel(builder.facts, on_chip_tile(tuning, builder.facts, task), task, samples=0, members=1)
    builder.launch_batches(kernel, task.rows, task=task.arguments, guesses=UNUSED)


def launch_streaming(builder: PlanBuilder, tuning: SelectTuning, task: RowSelect, *, guesses: bool) -> None:
    facts = builder.facts
    samples = sample_size(tuning, facts, task) or tuning.sample_sizes[0]
    members = filtering_members(tuning, facts, task) if guesses else 1
    builder.launch_batches(
        _group_kernel(facts, streaming_tile(tuning, facts, task), task, samples, members),
        task.rows * members,
        task=task.arguments,
        guesses=tuning.guesses if guesses else 0,
    )


def _group_kernel(facts: DeviceFacts, tile: TileShape, task: RowSelect, samples: int, members: int) -> Kernel:
    parameters = (task.order.type_name, tile.threads, tile.items, samples, most_members(facts, members, tile.threads))
    kernel = tile.kernel("select/group_select.hpp", "GroupSelect", parameters)
    return replace(kernel, cluster_size=members)
