"""Onesweep: a histogram of all digits, a choice of the passes that must run, and a sweep for each."""

from typing import Any

from dpsort.plans.builder import PlanBuilder
from dpsort.plans.counters import Counters, launch_zero
from dpsort.plans.plan import Address, Kernel, bits_type, divide_up
from dpsort.plans.sort.columns import ColumnSort
from dpsort.plans.sort.sweeps import Sweeps, histogram_copies
from dpsort.plans.sort.tables import SegmentTables, describe_rows
from dpsort.plans.structs import DIGIT_BITS, DIGIT_VALUES, SEGMENT
from dpsort.plans.tuning.sort import SortTuning, TileShape, tile_for

_LEAST_FILL = 0.9  # Of the compute units, over all waves of long tiles.
_LEAST_WAVES = 6  # A unit holds just one, so the first wave and the last overlap nothing.


class Onesweep(Sweeps):
    """With the SYCL kernels. The ESIMD form overrides the tile shape and the two kernels."""

    def __init__(self, builder: PlanBuilder, tuning: SortTuning, job: ColumnSort, counters: Counters) -> None:
        super().__init__(builder, tuning, job, counters)
        self.count_size = 4 if job.length <= tuning.narrow_count_limit else 8
        if self.count_size == 8 and not builder.facts.has_atomic64:
            limit = tuning.narrow_count_limit
            raise ValueError(f"{builder.facts.name} lacks the 64-bit atomics needed to sort rows of over {limit} keys")
        self.shape = self._tile_shape(max(job.register_bytes, tuning.wide_count_tile * (self.count_size == 8)))
        self.tile_size = self.shape.size
        self.digit_passes = job.digit_passes

    def launch_rows(self) -> None:
        tables = self._allocate(None, self._builder.scratch(self._job.rows * self.counts_bytes + self.status_bytes))
        self._job = self._job.with_buffers_for_passes(self._builder)
        describe_rows(self._builder, self._job, tables, self._counters, bits_type(self.count_size))
        self._launch(tables, self._job.passes)

    def listed_bytes(self, most: int) -> int:
        return most * self.counts_bytes + self.status_bytes

    def list_for(self, most: int, memory: Address) -> dict[str, Any]:
        self._listed = self._allocate(most, memory)
        return self._listed.as_list

    def launch_listed(self, passes: int) -> None:
        tables = self._listed
        launch_zero(self._builder, tables.digit_counts, self.counts_bytes, tables.in_use, tables.most_segments)
        self._launch(tables, passes)

    def _allocate(self, listed: int | None, counts: Address) -> SegmentTables:
        segments = listed or self._job.rows
        descriptors = self._builder.scratch(segments * SEGMENT.size)
        return self.tables(listed, descriptors, counts, status=counts.plus(segments * self.counts_bytes))

    def _launch(self, tables: SegmentTables, passes: int) -> None:
        """The digit counts must be zero."""
        job, builder, histogram = self._job, self._builder, self._histogram_kernel()
        builder.launch(
            histogram,
            self.histogram_groups(tables, self._tuning.histogram_groups_per_unit),
            tables=tables,
            order=job.order.arguments,
            first_bit=job.order.first_bit,
        )
        choose = Kernel("sort/choose_passes.hpp", "ChoosePasses", (bits_type(self.count_size), 8), DIGIT_VALUES)
        groups = self.segment_groups(tables)
        builder.launch(choose, groups, tables=tables, in_place=job.in_place, widen_values=job.widens_values)
        if self._tuning.joins_launches and tables.have_one_row and not histogram.explicit_simd:
            builder.join_last_two(self._counters.take(1))
        for number in range(passes):
            self._launch_sweep(
                tables,
                () if tables.in_use else ("tables.in_use",),  # Known to be null, it costs PVC no registers.
                may_be_empty=bool(tables.in_use),
                shift=job.order.first_bit + number * DIGIT_BITS,
                tiles_ahead=self._tiles_ahead(self._tuning.prefetched_waves),
                **{"pass": number},
            )

    def _tile_shape(self, register_bytes: int) -> TileShape:
        job, units = self._job, self._builder.facts.compute_units
        if job.values.size and (long := tile_for(self._tuning.long_sweep_tiles, register_bytes)):
            waves = divide_up(job.rows * divide_up(job.length, long.size), units)
            if waves >= _LEAST_WAVES and job.total >= _LEAST_FILL * waves * units * long.size:
                return long
        return self._tuning.sweep_tile(register_bytes, has_values=bool(job.values.size))

    def _histogram_kernel(self) -> Kernel:
        order, threads = self._job.order, self._tuning.histogram_threads
        copies = histogram_copies(order.key_size * DIGIT_VALUES, self._tuning.histogram_bytes)
        parameters = (order.type_name, bits_type(self.count_size), threads, copies)
        return Kernel("sort/histogram.hpp", "DigitHistogram", parameters, threads)

    def _kernel(self, turns: str) -> Kernel:
        if self.shape.threads == 1:
            return self._serial_kernel(turns, partitions=False)
        parameters = (*self._job.type_names, bits_type(self.count_size), self._policy(turns))
        return self.shape.kernel("sort/sweep.hpp", "Sweep", parameters)


def plan(builder: PlanBuilder, tuning: SortTuning, job: ColumnSort) -> None:
    Onesweep(builder, tuning, job, Counters(builder)).launch_rows()
