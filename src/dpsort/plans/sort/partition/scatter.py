"""The launch that moves a partition pass's keys: a sweep with lookback, or in a GPU's last pass, PartitionTiles."""

from typing import Any

from dpsort.plans.arguments import unused
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.c_types import U16
from dpsort.plans.counters import Counters
from dpsort.plans.plan import Address, Kernel, divide_up, round_up
from dpsort.plans.residency import resident_groups
from dpsort.plans.sort.columns import ColumnSort
from dpsort.plans.sort.partition.shape import Shape
from dpsort.plans.sort.policies import SUBGROUP_STEP
from dpsort.plans.sort.sweeps import Sweeps
from dpsort.plans.sort.tables import SegmentTables
from dpsort.plans.structs import DIGIT_BITS
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.partition import TABLE
from dpsort.plans.tuning.sort import SortTuning, TileShape, for_size


class PartitionScatter(Sweeps):
    def __init__(
        self, builder: PlanBuilder, tuning: SortTuning, job: ColumnSort, counters: Counters, shape: Shape, number: int
    ) -> None:
        super().__init__(builder, tuning, job, counters)
        self._own = row_for(TABLE, builder.facts)
        self.stays_in_tiles = shape.gathers and number == len(shape.bits) - 1
        self.digit_bits = shape.bits[number]
        self.digit_passes = 1 << self.digit_bits - DIGIT_BITS
        self.shape = self._tile_shape()
        self.tile_size = self.shape.size
        if self.stays_in_tiles and number == 0 and not job.segments:
            self._cut_to_one_wave()

    def table_bytes(self, segments: int) -> int:
        """Of the tiles' status words, or of their bins' starts."""
        if not self.stays_in_tiles:
            return self.status_bytes
        return U16.size * self._row_size * (self._job.total // self.tile_size + segments)

    def source_of_buckets(self, tables: SegmentTables) -> dict[str, Any]:
        """What the bucket sort must know: a BinStarts of sycl/sort/partition/scattered_run.hpp, if it gathers."""
        starts = {"words": tables.status, "row_size": self._row_size, "tile_size": tables.tile_size}
        return {"bin_starts": starts} if self.stays_in_tiles else {}

    def launch(self, tables: SegmentTables, classifiers: Address, room: int, *, may_be_empty: bool) -> None:
        shared = {"classifiers": classifiers, "tiles_ahead": self._tiles_ahead(self._own.prefetched_waves)}
        if not self.stays_in_tiles:
            self._launch_sweep(tables, (), may_be_empty=may_be_empty, room=room, **shared, **unused("pass", "shift"))
            return
        kernel = self._kernel("Turns::kMany" if may_be_empty else "Turns::kOne")
        self._builder.launch(
            kernel,
            min(tables.most_tiles, resident_groups(self._builder.facts, kernel)) if may_be_empty else tables.most_tiles,
            tables=tables,
            order=self._job.order.arguments,
            opaque_zero=0,
            **shared,
            **self.source_of_buckets(tables),
            **unused("schedule", "pass", "shift", "patience", "keep_keys", "widen_values", "room"),
        )

    @property
    def _row_size(self) -> int:
        return (1 << self.digit_bits) + 1

    def _tile_shape(self) -> TileShape:
        own, job = self._own, self._job
        if self.digit_bits > DIGIT_BITS:
            special = for_size(own.wide_tiles, job.register_bytes)
        else:
            special = None if job.values.size else own.lone_key_tiles.get(job.register_bytes)
        shape = special or self._tuning.sweep_tile(job.register_bytes, has_values=bool(job.values.size))
        if own.most_prefix_items and job.segments and job.segments.lengths and not self.stays_in_tiles:
            return shape._replace(items=min(shape.items, own.most_prefix_items))
        return shape

    def _cut_to_one_wave(self) -> None:
        """A short input is cut evenly, into a tile for each compute unit."""
        job, own = self._job, self._own
        even = divide_up(job.length, max(self._builder.facts.compute_units // job.rows, 1))
        shapes = for_size(own.one_wave_tiles, job.register_bytes) or ()
        fitting = (each for each in shapes if each.size >= even and each.threads >= 1 << self.digit_bits)
        self.shape = next(fitting, self.shape)
        waves = divide_up(even, self.shape.size)
        if waves <= self.shape.resident_groups:
            self.tile_size = min(max(round_up(divide_up(even, waves), SUBGROUP_STEP), own.least_tile), self.shape.size)
        else:
            self.tile_size = self.shape.size

    def _kernel(self, turns: str) -> Kernel:
        if self.shape.threads == 1:
            return self._serial_kernel(turns, partitions=True)
        header, name = (
            ("partition_tiles", "PartitionTiles") if self.stays_in_tiles else ("partition_sweep", "PartitionSweep")
        )
        return self.shape.kernel(f"sort/partition/{header}.hpp", name, (*self._job.type_names, self._policy(turns)))
