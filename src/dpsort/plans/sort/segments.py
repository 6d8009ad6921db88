"""The caller's segments, or prefixes of rows: binned by length on the device, and each size sorted by its kernels."""

from dpsort.plans.arguments import NULL
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.counters import Counters, launch_zero
from dpsort.plans.layout import IntegerRows
from dpsort.plans.offsets import Offsets
from dpsort.plans.plan import Kernel, divide_up
from dpsort.plans.sort import runs
from dpsort.plans.sort.columns import ColumnSort
from dpsort.plans.sort.onesweep import Onesweep
from dpsort.plans.sort.partition import Partition
from dpsort.plans.sort.partition.shape import with_moved_values
from dpsort.plans.tuning.sort import SortTuning

_THREADS = 256
_GROUPS_PER_UNIT = 8
_BIN = Kernel("sort/bin_segments.hpp", "BinSegments", (_THREADS,), _THREADS)
_NO_LIST = {"segments": NULL, "segment_of_tile": NULL, "in_use": NULL, "tile_size": 0}


def plan(builder: PlanBuilder, tuning: SortTuning, job: ColumnSort, offsets: Offsets, path: str) -> None:
    """`path` takes the segments that are too long for one work-group."""
    counters, count = Counters(builder), offsets.segments
    longest_run = runs.capacity(tuning, builder.facts, with_moved_values(job))
    most_long = 0 if path == "on_chip" else min(count, job.rows * (job.length // (longest_run + 1)))
    # Where each segment can have a compute unit, kernels that pack short ones tightly would only add launches.
    are_many = count > builder.facts.compute_units
    tiny_length, partition, tables = tuning.tiny_length if are_many else 0, None, None
    if most_long and path == "partition":
        partition = Partition(builder, tuning, job, counters, most_long, has_short_classes=are_many)
        job, lists, tables = partition.job, partition.runs, partition.first
    else:
        if most_long or tuning.on_chip_tiles[0].threads == 1:
            job = job.with_buffers(builder, alternate_length=job.length)
        lists, onesweep = runs.RunLists(builder, tuning, job, counters), Onesweep(builder, tuning, job, counters)
        if most_long:
            tables = onesweep.allocate(most_long, builder.scratch(onesweep.bytes_for(most_long)))

    def groups(items: int) -> int:
        return min(max(divide_up(items, _THREADS), 1), builder.facts.compute_units * _GROUPS_PER_UNIT)

    if count > _THREADS:
        launch_zero(builder, counters.address, 4 * counters.WORDS)
    builder.launch(
        _BIN,
        groups(max(count, job.total)),
        columns=job.arguments,
        offsets=offsets,
        lengths=offsets.lengths or IntegerRows(),
        runs=lists.for_segments(tiny_length + 1, count),
        long_segments=tables.as_list if tables else _NO_LIST,
        longest_unlisted=tiny_length,
        longest_run=lists.tiles[-1].size,
        counters=NULL if count > _THREADS else counters.address,
        counter_count=counters.WORDS,
    )
    if tiny_length:
        runs.launch_tiny(builder, tuning, job, count, offsets=offsets)
    if partition:
        return partition.launch(offsets=offsets)
    lists.launch(job, offsets=offsets)
    if tables:
        onesweep.launch_listed(tables, job.passes)
