"""Launches whose groups take the tiles of segments in order: onesweep's passes, and those of a partition."""

import itertools
import math
from dataclasses import replace
from typing import Any

from dpsort.plans.arguments import NULL, u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.c_types import U32
from dpsort.plans.counters import Counters
from dpsort.plans.facts import LANES
from dpsort.plans.plan import Address, Kernel, bits_type, divide_up
from dpsort.plans.residency import request_for_tickets, resident_groups
from dpsort.plans.sort.columns import ColumnSort
from dpsort.plans.sort.policies import SweepPolicy, TilePolicy
from dpsort.plans.sort.tables import SegmentTables
from dpsort.plans.structs import DIGIT_BITS, DIGIT_VALUES, TABLES_IN_USE
from dpsort.plans.tuning.sort import SortTuning, TileShape

_MAX_KEYS_PER_HISTOGRAM_GROUP = 2**31
_SMALL_GROUPS_PER_UNIT = 8
_GOLDEN_SECTION = 0.618


def histogram_copies(counters: int, budget: int) -> int:
    """How many copies of its counters a histogram keeps within `budget` bytes."""
    return max(1, min(LANES, budget // (U32.size * counters)))


class Sweeps:
    """Lays out the tables of a sort's sweeps, and launches them. A subclass names the kernel."""

    shape: TileShape
    tile_size: int
    digit_passes: int
    """How many rows of 256 counts a segment has."""
    digit_bits = DIGIT_BITS
    count_size = U32.size

    def __init__(self, builder: PlanBuilder, tuning: SortTuning, job: ColumnSort, counters: Counters) -> None:
        self._builder = builder
        self._tuning = tuning
        self._job = job
        self._counters = counters

    @property
    def counts_bytes(self) -> int:
        """For each segment."""
        return self.digit_passes * DIGIT_VALUES * self.count_size

    @property
    def status_bytes(self) -> int:
        return self._job.rows * (self._job.length // self.tile_size) * (self.count_size << self.digit_bits)

    def tables(self, listed: int | None, segments: Address, counts: Address, status: Address) -> SegmentTables:
        """For all the rows, or for up to `listed` segments that kernels append."""
        job = self._job
        tiles = job.total // self.tile_size + listed if listed else job.rows * divide_up(job.length, self.tile_size)
        return SegmentTables(
            segments,
            segment_of_tile=self._builder.scratch(4 * tiles) if listed or job.rows > 1 else NULL,
            digit_counts=counts,
            status=status,
            in_use=self._counters.take(TABLES_IN_USE.size // U32.size) if listed else NULL,
            digit_passes=self.digit_passes,
            most_segments=listed or job.rows,
            most_tiles=tiles,
            tile_size=self.tile_size,
        )

    def histogram_groups(self, tables: SegmentTables, per_unit: int) -> int:
        fewest = divide_up(tables.most_tiles, _MAX_KEYS_PER_HISTOGRAM_GROUP // self.tile_size)
        return max(min(tables.most_tiles, self._builder.facts.compute_units * per_unit), fewest)

    def segment_groups(self, tables: SegmentTables) -> int:
        """For a kernel whose groups stride over the segments."""
        return min(tables.most_segments, self._builder.facts.compute_units * _SMALL_GROUPS_PER_UNIT)

    def _kernel(self, turns: str) -> Kernel:
        raise NotImplementedError

    def _policy(self, turns: str) -> SweepPolicy:
        tile = TilePolicy(self.shape.threads, self.shape.items, self.digit_bits, self._tuning.atomic_ranking)
        return SweepPolicy(tile, self._tuning.lookback_window, turns)

    def _serial_kernel(self, turns: str, *, partitions: bool) -> Kernel:
        parameters = (*self._job.type_names, bits_type(self.count_size), self.shape.size, partitions, turns)
        return Kernel("sort/serial_sweep.hpp", "SerialSweep", parameters, threads=1)

    def _tiles_ahead(self, waves: tuple[float, float]) -> int:
        return int(waves[bool(self._job.values.size)] * self._builder.facts.compute_units * self.shape.resident_groups)

    def _launch_sweep(
        self, tables: SegmentTables, compiled_in: tuple[str, ...], *, may_be_empty: bool, **arguments: Any
    ) -> None:
        """Where the tables `may_be_empty`, a few groups take tile after tile, so that finding none costs little."""
        facts, tuning, strides = self._builder.facts, self._tuning, self._strides()
        sweep = self._kernel("Turns::kMany" if strides or may_be_empty else "Turns::kOne")
        sweep = replace(sweep, persistent=strides, progress=facts.progress if strides else request_for_tickets(facts))
        # A `concurrent` launch keeps its tickets until the driver has said how many groups it runs at once.
        has_tickets = sweep.progress == "concurrent" if strides else may_be_empty or tuning.tile_order != "launch"
        self._builder.launch(
            sweep,
            min(tables.most_tiles, resident_groups(facts, sweep)) if strides or may_be_empty else tables.most_tiles,
            compiled_in,
            schedule={"ticket": self._counters.take(1) if has_tickets else NULL, "step": self._step(tables.most_tiles)},
            **self._shared_arguments(tables),
            **arguments,
        )

    def _shared_arguments(self, tables: SegmentTables) -> dict[str, Any]:
        """For a SweepParams of sycl/sort/sweep_tile.hpp."""
        return {
            "tables": tables,
            "order": self._job.order.arguments,
            "patience": u64(self._tuning.patience),
            "opaque_zero": 0,
            "keep_keys": self._job.keep_keys,
            "widen_values": self._job.widens_values,
        }

    def _strides(self) -> bool:
        wanted = self._tuning.persistent
        return self._builder.facts.progress == "concurrent" if wanted is None else wanted

    def _step(self, tiles: int) -> int:
        if self._tuning.tile_order == "reverse":
            return 2 * tiles - 1
        if self._tuning.tile_order == "shuffled":
            steps = itertools.count(max(2, int(tiles * _GOLDEN_SECTION)))
            return next(step for step in steps if math.gcd(step, tiles) == 1)
        return 0
