"""A GPU's last round, which partitions each tile where it lies and leaves the finish to gather the buckets."""

from typing import Any

from dpsort.plans.arguments import unused
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.plan import Address, bits_type
from dpsort.plans.residency import resident_groups
from dpsort.plans.sort.columns import ColumnSort
from dpsort.plans.sort.sweeps import SegmentedSweeps
from dpsort.plans.sort.tables import SegmentTables
from dpsort.plans.tuning.sort import SortTuning


class InTiles:
    """Takes its tile from the round's `sweeps`. The bins' starts take the memory of the status words."""

    def __init__(self, tuning: SortTuning, job: ColumnSort, sweeps: SegmentedSweeps, bits: int) -> None:
        self._tuning, self._job, self._sweeps, self._bits = tuning, job, sweeps, bits
        self._row_size = (1 << bits) + 1

    def starts_bytes(self, segments: int) -> int:
        return 2 * self._row_size * (self._job.total // self._sweeps.tile_size + segments)

    def bin_starts(self, tables: SegmentTables) -> dict[str, Any]:
        """Fills a BinStarts of sycl/sort/partition/scattered_run.hpp."""
        return {"words": tables.status, "row_size": self._row_size, "tile_size": tables.tile_size}

    def launch(self, builder: PlanBuilder, tables: SegmentTables, splits: Address, *, may_be_empty: bool) -> None:
        job, shape = self._job, self._sweeps.shape
        types = (job.order.type_name, bits_type(job.values.size))
        turns = self._sweeps.turns(many=may_be_empty)
        parameters = (*types, shape.threads, shape.items, self._tuning.atomic_ranking, self._bits, turns)
        header = "sort/partition/partition_tiles.hpp"
        kernel = shape.kernel(header, "PartitionTiles", parameters)
        builder.launch(
            kernel,
            min(tables.most_tiles, resident_groups(builder.facts, kernel)) if may_be_empty else tables.most_tiles,
            tables=tables,
            order=job.order.arguments,
            splits=splits,
            bin_starts=self.bin_starts(tables),
            tiles_ahead=self._sweeps.tiles_ahead,
            opaque_zero=0,
            **unused("schedule", "pass", "shift", "patience", "keep_keys", "widen_values", "room"),
        )
