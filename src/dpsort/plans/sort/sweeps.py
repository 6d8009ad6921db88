"""The sweeps over segments that an earlier kernel has described, and onesweep's histogram and choice of passes."""

import itertools
import math
from dataclasses import replace
from typing import Any

from dpsort.plans.arguments import NULL, u64, unused
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.c_types import U32
from dpsort.plans.counters import Counters, launch_zero
from dpsort.plans.facts import LANES
from dpsort.plans.plan import Address, Kernel, bits_type, divide_up, round_up
from dpsort.plans.residency import request_for_tickets, resident_groups
from dpsort.plans.sort.columns import ColumnSort
from dpsort.plans.sort.ranking import digit_passes
from dpsort.plans.sort.tables import SegmentTables
from dpsort.plans.structs import DIGIT_BITS, DIGIT_VALUES, SEGMENT, TABLES_IN_USE
from dpsort.plans.tuning.sort import SortTuning, TileShape

_MAX_KEYS_PER_HISTOGRAM_GROUP = 2**31
_SMALL_GROUPS_PER_UNIT = 8
_LEAST_FILL = 0.9  # Of the compute units, over all waves of long tiles.
_MOST_CHECKED_ITEMS = 8  # Past so many a thread, checking bounds costs more than leaving some compute units idle.
_LEAST_WAVES = 6  # A unit holds just one, so the first wave and the last overlap nothing.
_SHORT_HISTOGRAM_SHARE = 8
_GOLDEN_SECTION = 0.618


def histogram_copies(counters: int, budget: int) -> int:
    """How many copies of its counters a histogram keeps within `budget` bytes."""
    return max(1, min(LANES, budget // (U32.size * counters)))


class SegmentedSweeps:
    """With the SYCL kernels. The ESIMD form overrides the tile shape and the two kernels."""

    def __init__(
        self, builder: PlanBuilder, tuning: SortTuning, job: ColumnSort, counters: Counters, fitted_bits: int = 0
    ) -> None:
        """With `fitted_bits`, for the one sweep of a partition's round."""
        self._fitted_bits = fitted_bits
        self._builder = builder
        self._tuning = tuning
        self._job = job
        self._counters = counters
        self._count_size = 4 if job.length <= tuning.narrow_count_limit else 8
        if self._count_size == 8 and not builder.facts.has_atomic64:
            limit = tuning.narrow_count_limit
            raise ValueError(f"{builder.facts.name} lacks the 64-bit atomics needed to sort rows of over {limit} keys")
        self.shape = self._tile_shape(max(job.register_bytes, tuning.wide_count_tile * (self._count_size == 8)))
        # A wide digit's counts take the room of two passes'.
        self.digit_passes = 1 << fitted_bits - DIGIT_BITS if fitted_bits else digit_passes(job.order)
        self.passes = round_up(self.digit_passes, 2) if job.in_place else self.digit_passes
        self.tile_size = self.shape.size
        self._has_short_tiles = False
        self.count_type = bits_type(self._count_size)
        self.digit_row_bytes = self._count_size << (fitted_bits or DIGIT_BITS)
        self.status_bytes = job.rows * (job.length // self.tile_size) * self.digit_row_bytes

    def cut_to_one_wave(self) -> bool:
        """Takes tiles that give each compute unit one, if those are short enough. Nobody can then look back."""
        job, tuning = self._job, self._tuning
        sizes = [size for size in tuning.one_wave_tiles if size >= job.register_bytes]
        tiles_per_row = self._builder.facts.compute_units * tuning.one_wave_per_unit // job.rows
        if not sizes or job.segments or job.length > tiles_per_row * tuning.one_wave_tiles[min(sizes)].size:
            return False
        shapes = (*tuning.short_wave_tiles, tuning.one_wave_tiles[min(sizes)])
        self.shape = next(shape for shape in shapes if job.length <= tiles_per_row * shape.size)
        self.tile_size = self.shape.size
        if self._fitted_bits or self.shape.items <= _MOST_CHECKED_ITEMS:  # A round gains little from full tiles.
            even = round_up(divide_up(job.length, tiles_per_row), self.shape.threads)
            self.tile_size = min(max(even, tuning.least_wave_tile), self.shape.size)
            self._has_short_tiles = self.shape.size > tuning.least_wave_tile  # Even if full, to spare a kernel.
        self._tuning = replace(
            tuning,
            lookback_window=0,
            tile_order="launch",
            persistent=False,
            prefetched_waves=(0, 0),
            prefetched_round_waves=(0, 0),
        )
        return True

    def turns(self, *, many: bool) -> str:
        return "Turns::kMany" if many else "Turns::kOneShort" if self._has_short_tiles else "Turns::kOne"

    def allocate(self, listed: int | None = None) -> SegmentTables:
        """For all the rows, or for up to `listed` segments that kernels append."""
        segments = listed or self._job.rows
        counts = self._builder.scratch(segments * self.digit_passes * self.digit_row_bytes)
        descriptors, status = self._builder.scratch(segments * SEGMENT.size), self._builder.scratch(self.status_bytes)
        return self.tables(listed, descriptors, counts, status)

    def tables(self, listed: int | None, segments: Address, counts: Address, status: Address) -> SegmentTables:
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

    def zero_counts(self, tables: SegmentTables) -> None:
        """Of the segments that kernels have listed."""
        size = self.digit_passes * self.digit_row_bytes
        launch_zero(self._builder, tables.digit_counts, size, times=tables.in_use, most=tables.most_segments)

    def launch(self, tables: SegmentTables, passes: int) -> None:
        """A whole onesweep. The digit counts must be zero."""
        job, builder = self._job, self._builder
        histogram = self._histogram_kernel()
        builder.launch(
            histogram,
            self.histogram_groups(tables, self._tuning.histogram_groups_per_unit),
            tables=tables,
            order=job.order.arguments,
            first_bit=job.order.first_bit,
        )
        choose = Kernel("sort/choose_passes.hpp", "ChoosePasses", (self.count_type, 8), DIGIT_VALUES)
        groups = self.segment_groups(tables)
        builder.launch(choose, groups, tables=tables, in_place=job.in_place, widen_values=job.widens_values)
        if self._tuning.joins_launches and tables.have_one_row and not histogram.explicit_simd:
            builder.join_last_two(self._counters.take(1))
        for number in range(passes):
            shift = job.order.first_bit + number * DIGIT_BITS
            self.launch_pass(tables, number, may_be_empty=bool(tables.in_use), shift=shift, keep_keys=job.keep_keys)

    def launch_pass(self, tables: SegmentTables, number: int, *, may_be_empty: bool, **arguments: Any) -> None:
        """Where the tables `may_be_empty`, a few groups take tile after tile, so that finding none costs little."""
        facts, tuning = self._builder.facts, self._tuning
        strides = self._strides()
        sweep = self._sweep_kernel(self.turns(many=strides or may_be_empty))
        sweep = replace(sweep, persistent=strides, progress=facts.progress if strides else request_for_tickets(facts))
        # A `concurrent` launch keeps its tickets until the driver has said how many groups it runs at once.
        has_tickets = sweep.progress == "concurrent" if strides else may_be_empty or tuning.tile_order != "launch"
        self._builder.launch(
            sweep,
            min(tables.most_tiles, resident_groups(facts, sweep)) if strides or may_be_empty else tables.most_tiles,
            ()
            if tables.in_use or self._fitted_bits
            else ("tables.in_use",),  # Known to be null, it costs PVC no registers.
            tables=tables,
            schedule={"ticket": self._counters.take(1) if has_tickets else NULL, "step": self._step(tables.most_tiles)},
            order=self._job.order.arguments,
            patience=u64(tuning.patience),
            tiles_ahead=self.tiles_ahead,
            opaque_zero=0,
            widen_values=self._job.widens_values,
            **{"pass": number},
            **arguments,
            **(unused("shift") if self._fitted_bits else unused("splits", "room")),
        )

    @property
    def tiles_ahead(self) -> int:
        both = self._tuning.prefetched_round_waves if self._fitted_bits else self._tuning.prefetched_waves
        waves = both[bool(self._job.values.size)]
        return int(waves * self._builder.facts.compute_units * self.shape.resident_groups)

    def histogram_groups(self, tables: SegmentTables, per_unit: int) -> int:
        fewest = divide_up(tables.most_tiles, _MAX_KEYS_PER_HISTOGRAM_GROUP // self.tile_size)
        return max(min(tables.most_tiles, self._builder.facts.compute_units * per_unit), fewest)

    def segment_groups(self, tables: SegmentTables) -> int:
        """For a kernel whose groups stride over the segments."""
        return min(tables.most_segments, self._builder.facts.compute_units * _SMALL_GROUPS_PER_UNIT)

    def _strides(self) -> bool:
        wanted = self._tuning.persistent
        return self._builder.facts.progress == "concurrent" if wanted is None else wanted

    def _tile_shape(self, register_bytes: int) -> TileShape:
        tuning, job, units = self._tuning, self._job, self._builder.facts.compute_units
        entry = min(size for size in tuning.sweep_tiles if size >= register_bytes)
        if job.values.size and (long := tuning.long_sweep_tiles.get(entry)):
            waves = divide_up(job.rows * divide_up(job.length, long.size), units)
            if waves >= _LEAST_WAVES and job.total >= _LEAST_FILL * waves * units * long.size:
                return long
        shape = (not job.values.size and tuning.lone_key_tiles.get(entry)) or tuning.sweep_tiles[entry]
        for shorter in reversed(tuning.short_sweep_tiles):
            if shorter.size < shape.size and 2 * job.total < shape.size * units:
                shape = shorter
        return shape

    def _histogram_kernel(self) -> Kernel:
        order = self._job.order
        budget = self._tuning.histogram_bytes
        if self._job.total < self._tuning.few_keys:
            budget //= _SHORT_HISTOGRAM_SHARE
        copies = histogram_copies(order.key_size * DIGIT_VALUES, budget)
        threads = self._tuning.histogram_threads
        parameters = (order.type_name, self.count_type, threads, copies)
        return Kernel("sort/histogram.hpp", "DigitHistogram", parameters, threads)

    def _sweep_kernel(self, turns: str) -> Kernel:
        shape, tuning, job, bits = self.shape, self._tuning, self._job, self._fitted_bits
        types = (job.order.type_name, bits_type(job.values.size), self.count_type)
        if shape.threads == 1:
            return Kernel("sort/serial_sweep.hpp", "SerialSweep", (*types, shape.size, bits, turns), threads=1)
        parameters = (*types, shape.threads, shape.items, tuning.lookback_window, tuning.atomic_ranking, bits, turns)
        return shape.kernel("sort/sweep.hpp", "Sweep", parameters)

    def _step(self, tiles: int) -> int:
        if self._tuning.tile_order == "reverse":
            return 2 * tiles - 1
        if self._tuning.tile_order == "shuffled":
            steps = itertools.count(max(2, int(tiles * _GOLDEN_SECTION)))
            return next(step for step in steps if math.gcd(step, tiles) == 1)
        return 1
