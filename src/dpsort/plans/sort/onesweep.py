"""Onesweep: a histogram of all digits, a choice of the passes that must run, and a sweep for each."""

from dataclasses import replace
from typing import Any

from dpsort.plans.arguments import UNUSED, u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.counters import Counters, launch_zero
from dpsort.plans.local_memory import local_bytes
from dpsort.plans.plan import Address, Kernel, bits_type, divide_up
from dpsort.plans.residency import request_for_tickets, resident_groups
from dpsort.plans.sort.columns import ColumnSort
from dpsort.plans.sort.sweeps import Sweeps, histogram_copies
from dpsort.plans.sort.tables import SegmentTables, describe_rows
from dpsort.plans.structs import DIGIT_BITS, DIGIT_VALUES, SEGMENT
from dpsort.plans.tuning.sort import SortTuning, TileShape

_PHASES_BEFORE_PASSES = 3
_PROGRESS_WORDS = 2  # For each phase.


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
        tables = self.allocate(None, self._builder.scratch(self.bytes_for(self._job.rows)))
        self._job = self._job.with_buffers_for_passes(self._builder)
        describe_rows(self._builder, self._job, tables, self._counters, bits_type(self.count_size))
        self._launch(tables, self._job.passes)

    def bytes_for(self, segments: int) -> int:
        """Of the counts and status words. Until it is launched, others may use them."""
        return segments * self.counts_bytes + self.status_bytes

    def allocate(self, listed: int | None, memory: Address) -> SegmentTables:
        """For all the rows, or for up to `listed` segments. The counts and status words lie in `memory`."""
        segments = listed or self._job.rows
        descriptors = self._builder.scratch(segments * SEGMENT.size)
        return self.tables(listed, descriptors, memory, status=memory.plus(segments * self.counts_bytes))

    def launch_listed(self, tables: SegmentTables, passes: int) -> None:
        """A GPU takes one launch. On a CPU, groups that spin between its phases would hold up those that work."""
        if self.shape.threads > 1:
            return self._launch_in_phases(tables, passes)
        launch_zero(self._builder, tables.digit_counts, self.counts_bytes, tables.in_use, tables.most_segments)
        return self._launch(tables, passes)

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
        if self._tuning.has_epilogues and tables.have_one_row and not histogram.explicit_simd:
            builder.make_epilogue(self._counters.take(1))
        for number in range(passes):
            self._launch_sweep(
                tables,
                () if tables.in_use else ("tables.in_use",),  # Known to be null, it costs PVC no registers.
                may_be_empty=bool(tables.in_use),
                **self._pass_arguments(number),
            )

    def _launch_in_phases(self, tables: SegmentTables, passes: int) -> None:
        job, facts = self._job, self._builder.facts
        sweep = self._kernel("Turns::kMany")
        copies = histogram_copies(job.keys.size * DIGIT_VALUES, local_bytes(facts, sweep))
        parameters = (*sweep.parameters, 1 << copies.bit_length() - 1)
        kernel = self.shape.kernel("sort/onesweep_in_phases.hpp", "OnesweepInPhases", parameters)
        progress = self._counters.take(_PROGRESS_WORDS * (_PHASES_BEFORE_PASSES + passes))
        # The longest wait is for a histogram's share of the tiles.
        patience = self._tuning.patience * divide_up(tables.most_tiles, facts.compute_units)
        self._builder.launch(
            replace(kernel, progress=request_for_tickets(facts)),
            self.histogram_groups(tables, resident_groups(facts, kernel) // facts.compute_units),
            first_pass={**self._shared_arguments(tables), **self._pass_arguments(0), "schedule": UNUSED},
            phases={"progress": progress, "patience": u64(patience)},
            passes=passes,
            in_place=job.in_place,
        )

    def _pass_arguments(self, number: int) -> dict[str, Any]:
        shift = self._job.order.first_bit + number * DIGIT_BITS
        return {"pass": number, "shift": shift, "tiles_ahead": self._tiles_ahead(self._tuning.prefetched_waves)}

    def _tile_shape(self, register_bytes: int) -> TileShape:
        return self._tuning.sweep_tile(register_bytes, has_values=bool(self._job.values.size))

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
