"""Runs that are sorted whole: by a part of a sub-group, by a work-group in local memory, or by a CPU's work-item."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from dpsort.plans.arguments import NULL, unused
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.counters import Counters
from dpsort.plans.facts import LANES, DeviceFacts
from dpsort.plans.local_memory import local_bytes
from dpsort.plans.plan import Address, Kernel, bits_type, divide_up
from dpsort.plans.residency import groups_per_unit
from dpsort.plans.sort.columns import ColumnSort
from dpsort.plans.structs import BUCKET
from dpsort.plans.tuning.sort import SortTuning, TileShape

_NUMBER_BYTES = 4
_MOST_CLASSES = 8
_LEAST_GROWTH = 1.4  # From one size class to the next.
_SERIAL_GROUPS_PER_UNIT = 16
_LEAST_SERIAL_CAPACITY = 1024  # Shorter size classes share one kernel.
_TINY_GROUPS_PER_UNIT = 64
_BALANCED_WAVES = 8
_SOURCES = ("offsets", "listed", "buckets", "parents", "segments", "pieces", "piece_length", "bin_starts", "wanted")


def fits(tile: TileShape, facts: DeviceFacts, job: ColumnSort) -> bool:
    return local_bytes(facts, _run_kernel(tile, job)) <= facts.local_bytes and tile.threads <= facts.max_threads


def size_classes(tuning: SortTuning, facts: DeviceFacts, job: ColumnSort) -> list[TileShape]:
    """The tiles that the device can hold, shortest first. Of two that are much alike, the longer stays."""
    classes: list[TileShape] = []
    for tile in reversed(tuning.on_chip_tiles):
        if fits(tile, facts, job) and (not classes or tile.size * _LEAST_GROWTH <= classes[0].size):
            classes.insert(0, tile)
    return classes[-_MOST_CLASSES:]


def capacity(tuning: SortTuning, facts: DeviceFacts, job: ColumnSort) -> int:
    return max((tile.size for tile in size_classes(tuning, facts, job)), default=0)


def plan(builder: PlanBuilder, tuning: SortTuning, job: ColumnSort, **source: Any) -> None:
    """Sorts rows that are no longer than the capacity."""
    if job.length <= tuning.tiny_length:
        return launch_tiny(builder, tuning, job, job.rows, **source)
    tile = next(tile for tile in size_classes(tuning, builder.facts, job) if tile.size >= job.length)
    if tile.threads == 1:
        job = job.with_buffers(builder, alternate_length=job.length)
    return launch_runs(builder, tile, job, job.rows, **source)


def launch_tiny(builder: PlanBuilder, tuning: SortTuning, job: ColumnSort, runs: int, **source: Any) -> None:
    threads, items = tuning.tiny_tile.threads, tuning.tiny_tile.items
    if tuning.tiny_length > LANES * items:
        raise ValueError(f"a tiny tile of {items} items can't hold runs of {tuning.tiny_length}")
    parameters = (job.order.type_name, bits_type(job.values.size), threads, items)
    # A sub-group sorts its runs a few at a time, so few runs are spread out, down to a key for each lane.
    even_share = divide_up(runs, builder.facts.compute_units * tuning.tiny_subgroups_per_unit)
    runs_per_subgroup = min(max(even_share, LANES // max(job.length, 1)), LANES)
    groups = divide_up(runs, runs_per_subgroup * (threads // LANES))
    builder.launch(
        tuning.tiny_tile.kernel("sort/runs/tiny.hpp", "TinySort", parameters),
        min(groups, builder.facts.compute_units * _TINY_GROUPS_PER_UNIT),
        runs=_run_source(job, source),
        order=job.order.arguments,
        longest=tuning.tiny_length,
        runs_per_subgroup=runs_per_subgroup,
    )


class _List(NamedTuple):
    entries: Address
    most: int


class RunLists:
    """The device's lists of buckets and of segments, for each size class, and the launches that work them off."""

    def __init__(
        self,
        builder: PlanBuilder,
        tuning: SortTuning,
        job: ColumnSort,
        counters: Counters,
        tiles: Sequence[TileShape] | None = None,
    ) -> None:
        self._builder = builder
        self._total = job.total
        self.tiles = tiles or size_classes(tuning, builder.facts, job)
        self._counts = {tile: counters.take(2) for tile in self.tiles}
        self._buckets: dict[TileShape, _List] = {}
        self._segments: dict[TileShape, _List] = {}

    def bucket_bytes(self, tiles: Sequence[TileShape], most: int) -> int:
        return BUCKET.size * sum(self._lengths(tiles, 1, most).values())

    def for_buckets(self, tiles: Sequence[TileShape], most: int, memory: Address) -> dict[str, Any]:
        for tile, entries in self._lengths(tiles, 1, most).items():
            self._buckets[tile], memory = _List(memory, entries), memory.plus(entries * BUCKET.size)
        return self._arguments(self._buckets, count_offset=0)

    def for_segments(self, shortest: int, most: int) -> dict[str, Any]:
        for tile, entries in self._lengths(self.tiles, shortest, most).items():
            self._segments[tile] = _List(self._builder.scratch(entries * _NUMBER_BYTES), entries)
        return self._arguments(self._segments, count_offset=4)

    def launch(self, job: ColumnSort, **source: Any) -> None:
        for tile in reversed(self.tiles):
            lists = {"buckets": self._buckets.get(tile), "segments": self._segments.get(tile)}
            if most := sum(each.most for each in lists.values() if each):
                entries = {name: each.entries if each else NULL for name, each in lists.items()}
                launch_runs(self._builder, tile, job, most, listed=self._counts[tile], **entries, **source)

    def _lengths(self, tiles: Sequence[TileShape], shortest: int, most: int) -> dict[TileShape, int]:
        """The most runs that each size class can get, if any."""
        lengths = {}
        for tile in tiles:
            if entries := min(most, self._total // shortest):
                lengths[tile] = entries
            shortest = tile.size + 1
        return lengths

    def _arguments(self, lists: dict[TileShape, _List], count_offset: int) -> dict[str, Any]:
        """Fills a RunLists of sycl/sort/work_lists.hpp."""
        classes = [
            {"entries": each.entries, "count": self._counts[tile].plus(count_offset), "longest": tile.size}
            for tile, each in lists.items()
        ]
        return {"classes": classes + [{"entries": NULL, "count": NULL, "longest": 0}] * (_MOST_CLASSES - len(classes))}


def launch_runs(builder: PlanBuilder, tile: TileShape, job: ColumnSort, most_runs: int, **source: Any) -> None:
    facts, kernel = builder.facts, _run_kernel(tile, job, gathers="bin_starts" in source)
    if tile.threads == 1:
        per_unit = _SERIAL_GROUPS_PER_UNIT
    else:
        per_unit = min(tile.resident_groups, groups_per_unit(facts, kernel))
    groups = facts.compute_units * per_unit
    # Buckets differ in length. Where they are few, the device evens that out if it hands them out itself.
    if most_runs <= groups * (_BALANCED_WAVES if source.get("buckets") else 1):
        groups = most_runs
    builder.launch(kernel, groups, runs=_run_source(job, source), order=job.order.arguments)


def _holds_values(job: ColumnSort) -> bool:
    """Indices are made on the way out, unless a partition has already moved them."""
    return job.values.source.base != 0 or job.values.alternate.base != 0


def _run_kernel(tile: TileShape, job: ColumnSort, *, gathers: bool = False) -> Kernel:
    types = (job.order.type_name, bits_type(job.values.size))
    if tile.threads == 1:
        return Kernel("sort/runs/serial.hpp", "SerialSort", (*types, max(tile.size, _LEAST_SERIAL_CAPACITY)), threads=1)
    parameters = (*types, _holds_values(job), gathers, tile.threads, tile.items)
    return tile.kernel("sort/runs/on_chip.hpp", "OnChipSort", parameters)


def _run_source(job: ColumnSort, source: dict[str, Any]) -> dict[str, Any]:
    """Fills a RunSource of sycl/sort/runs/run_source.hpp. The fields in use say where the runs come from."""
    return {"columns": job.arguments, **source, **unused(*(name for name in _SOURCES if name not in source))}
