"""The partition sort: rounds that cut segments into buckets, then a sort of each bucket on chip.

A round is four launches: fit a digit to a sample, count its buckets, list them, and sweep. A GPU's last round is three:
fit, partition each tile, and list. Only the device knows which buckets are still too long, so each later round, and the
way out after the last, is sized for the most there can be.
"""

from dataclasses import replace
from typing import Any

from dpsort.plans.arguments import NULL, u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.counters import Counters
from dpsort.plans.facts import DeviceFacts
from dpsort.plans.plan import Kernel, bits_type
from dpsort.plans.sort import runs
from dpsort.plans.sort.columns import ColumnSort
from dpsort.plans.sort.in_tiles import InTiles
from dpsort.plans.sort.ranking import digit_passes
from dpsort.plans.sort.rounds import WIDE_BITS, choose_rounds, even_reach, minds_repeats
from dpsort.plans.sort.sweeps import SegmentedSweeps, histogram_copies
from dpsort.plans.sort.tables import SegmentTables, describe_rows, rows_to_describe
from dpsort.plans.structs import DIGIT_BITS, DIGIT_VALUES, SEGMENT, split
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.partition import TABLE
from dpsort.plans.tuning.sort import SortTuning

_COUNTING_BYTES = 32 << 10
_LEAST_SAMPLES_PER_RUN = 48  # Then chance adds less than half a run to any bucket.
_EVENED_SAMPLES = 2048
_SPARE_SHARE = 32
_LONGEST_STRIDE = 256
_RUNS_PER_LEFTOVER = 4


def pays(tuning: SortTuning, facts: DeviceFacts, job: ColumnSort) -> bool:
    """Whether it beats onesweep on keys whose digits all vary."""
    own, shape = row_for(TABLE, facts), choose_rounds(tuning, facts, job)
    costs, rounds = own.costs, len(shape.bits) if minds_repeats(job) else shape.likely_count
    # Repeats cost the long tiles behind a wide round as much as a second round would.
    charged = rounds + (minds_repeats(job) and shape.bits == (WIDE_BITS,))
    partition = charged * costs.round + (charged - shape.gathers) * costs.histogram + costs.finish
    sweeps = digit_passes(job.order) + costs.histogram - partition
    saved_bytes = sweeps * job.total * (job.keys.size + job.values.size)
    return sweeps > own.least_saved_passes[shape.has_onesweep] and saved_bytes > own.least_saved_bytes[rounds > 1]


def plan(builder: PlanBuilder, tuning: SortTuning, job: ColumnSort) -> None:
    Partition(builder, tuning, job, Counters(builder)).launch()


class Partition:
    """Of all the rows, or of up to `listed` segments that a kernel appends to `first`."""

    def __init__(
        self, builder: PlanBuilder, tuning: SortTuning, job: ColumnSort, counters: Counters, listed: int | None = None
    ) -> None:
        self._builder = builder
        self._sort_tuning = tuning
        self._tuning = row_for(TABLE, builder.facts)
        self._counters = counters
        self._shape = choose_rounds(tuning, builder.facts, job)
        self._stride = self._sampling_stride(job)
        self._room = self._room_for(job, self._stride) if self._stride else 0

        self.job = job = job.with_buffers(builder, spare_length=self._room or job.length)
        self._onesweep = SegmentedSweeps(builder, tuning, job, counters)
        self._sweeps = [self._sweeps_of_round(number) for number in range(len(self._shape.bits))]
        if self._shape.gathers and len(self._sweeps) == 1:
            self._sweeps[0].cut_to_one_wave()
        self._in_tiles = InTiles(tuning, job, self._sweeps[-1], self._shape.bits[-1]) if self._shape.gathers else None
        self.lists = runs.RunLists(builder, tuning, job, counters, None if listed else self._shape.tiles)
        self._allocate(listed)
        self.first = self._rounds[0]
        self._is_short_chain = tuning.joins_launches and len(self._rounds) == 1 and self.first.have_one_row

    def launch(self, **source: Any) -> None:
        if self._shape.has_onesweep and not self.first.in_use:
            describe_rows(self._builder, self.job, self.first, self._counters, self._onesweep.count_type)
        for number in range(len(self._rounds)):
            self._launch_round(number)
        if self._in_tiles:
            source["bin_starts"] = self._in_tiles.bin_starts(self._rounds[-1])
        self.lists.launch(self.job, parents=self.first.segments, **source)
        if self._shape.has_onesweep:
            self._onesweep.zero_counts(self._leftovers)
            # One pass more lets an even number of ranked ones end at home though they start in the spare.
            self._onesweep.launch(self._leftovers, self._onesweep.digit_passes + 1)
        else:
            self._sort_leftovers_alone()

    def _sweeps_of_round(self, number: int) -> SegmentedSweeps:
        sorting, tuning, bits = self._sort_tuning, self._tuning, self._shape.bits[number]
        is_long = self.job.total >= tuning.long_tiles_from[number == len(self._shape.bits) - 1]
        lone_key_tiles = {**sorting.lone_key_tiles, **tuning.round_tiles}
        own = replace(sorting, lone_key_tiles=lone_key_tiles, long_sweep_tiles=tuning.long_tiles if is_long else {})
        if bits > DIGIT_BITS:
            own = sorting.with_sweep_tiles(tuning.wide_tiles)
        return SegmentedSweeps(self._builder, own, self.job, self._counters, fitted_bits=bits)

    def _sampling_stride(self, job: ColumnSort) -> int:
        """If not 0, the first round counts one key in so many. Should a bucket then overflow, onesweep takes over."""
        tuning, shape = self._tuning, self._shape
        if len(shape.bits) != 2 or not shape.has_onesweep or job.segments or job.rows > 1 or tuning.sample.threads == 1:
            return 0
        stride = min(job.length // tuning.counted_samples, _LONGEST_STRIDE)
        fits = self._builder.can_allocate(self._room_for(job, stride) * max(job.keys.size, job.values.size))
        return stride if fits and stride * job.keys.size >= tuning.least_stride_bytes else 0

    def _room_for(self, job: ColumnSort, stride: int) -> int:
        return job.length + job.length // _SPARE_SHARE + DIGIT_VALUES * self._tuning.spare_samples * stride

    def _allocate(self, listed: int | None) -> None:
        """Onesweep comes last, so its counts take the memory of the rounds' counts, splits and buckets."""
        scratch, shape, onesweep = self._builder.scratch, self._shape, self._onesweep
        segments = [listed or self.job.rows]
        most_oversized = max(self.job.total // (shape.longest_run + 1), segments[0])
        for bits in shape.bits[:-1]:
            segments.append(min(segments[-1] << bits, most_oversized))
        leftovers = min(most_oversized, sum(segments) + self.job.total // self._keys_per_leftover())

        counts_bytes = [most * sweeps.digit_row_bytes for most, sweeps in zip(segments, self._sweeps, strict=True)]
        splits_bytes = [
            most * split(self.job.order.radix_key, bits).size for most, bits in zip(segments, shape.bits, strict=True)
        ]
        onesweep_bytes = leftovers * onesweep.digit_passes * onesweep.digit_row_bytes * shape.has_onesweep
        most_buckets, buckets_start = self._most_buckets(sum(segments)), max(counts_bytes) + max(splits_bytes)
        counts = scratch(max(buckets_start + self.lists.bucket_bytes(shape.tiles, most_buckets), onesweep_bytes))
        self._splits = counts.plus(max(counts_bytes))
        self._buckets = self.lists.for_buckets(shape.tiles, most_buckets, counts.plus(buckets_start))
        status_bytes = [each.status_bytes for each in self._sweeps]
        if self._in_tiles:
            status_bytes[-1] = self._in_tiles.starts_bytes(segments[-1])
        status = scratch(max(*status_bytes, onesweep.status_bytes * shape.has_onesweep))
        parents = scratch(sum(segments) * SEGMENT.size)
        self._rounds: list[SegmentTables] = []
        for number, (most, sweeps) in enumerate(zip(segments, self._sweeps, strict=True)):
            own = parents.plus(sum(segments[:number]) * SEGMENT.size)
            self._rounds.append(sweeps.tables(most if number else listed, own, counts, status))
        self._leftovers = onesweep.tables(leftovers, scratch(leftovers * SEGMENT.size), counts, status)

    def _keys_per_leftover(self) -> int:
        """Onesweep needs counts for each, so it takes a segment whole if that has more oversized buckets."""
        return _RUNS_PER_LEFTOVER * self._shape.longest_run if self._shape.has_onesweep else 1

    def _most_buckets(self, segments: int) -> int:
        """A segment's buckets are the leaves of a binary tree of its digits, so they are one more than its inner nodes.

        Those are too long to merge. Few of a level hold an oversized bucket, and the others' keys go no further.
        A long bucket of equal keys may come in pieces.
        """
        total, shape = self.job.total, self._shape
        per_level = total // (shape.merged_length + 1) + (len(shape.bits) - 1) * (total // (shape.longest_run + 1))
        unmerged = DIGIT_VALUES if self._stride else 0
        whole = min(segments << shape.bits[0], segments + shape.bits[0] * per_level + unmerged)
        return whole + total // shape.tiles[0].size

    def _launch_round(self, number: int) -> None:
        tables, sweeps, bits = self._rounds[number], self._sweeps[number], self._shape.bits[number]
        is_last = number == len(self._rounds) - 1
        in_tiles = self._in_tiles if is_last else None
        writes_spare = number % 2 == 0 or bool(in_tiles)
        may_be_empty = bool(self.first.in_use) or number >= min(self._shape.likely_count, 2)
        stride, room = (self._stride, self._room) if number == 0 else (0, 0)
        shared = {
            "tables": tables,
            "splits": self._splits,
            "leftovers": self._leftovers.as_list,
            "longest_run": self._shape.longest_run,
            "stride": stride,
            "writes_spare": writes_spare,
        }

        def per_digit(name: str, is_serial: bool = False, **arguments: Any) -> None:
            threads = 1 if is_serial else 1 << bits
            parameters = (bits_type(self.job.order.radix_key.size), bits, threads)
            kernel = Kernel("sort/partition/list_buckets.hpp", name, parameters, threads)
            self._builder.launch(kernel, sweeps.segment_groups(tables), round=shared, **arguments)

        def list_buckets() -> None:
            per_digit(
                "ListBuckets",
                is_serial=sweeps.shape.threads == 1,
                columns=self.job.arguments,
                runs=self._buckets,
                oversized=(self._leftovers if is_last else self._rounds[number + 1]).as_list,
                keys_per_oversized=self._keys_per_leftover() if is_last else 1,
                merged_length=self._shape.merged_length,
                first_parent=sum(each.most_segments for each in self._rounds[:number]),
                room=room,
                are_scattered=bool(in_tiles),
                may_settle=not writes_spare or not (number or self.job.in_place or stride or in_tiles),
            )

        self._fit_digits(number, shared)
        if in_tiles:
            in_tiles.launch(self._builder, tables, self._splits, may_be_empty=may_be_empty)
            list_buckets()
            if self._is_short_chain and self.job.total <= self._tuning.host_bound_length:
                self._builder.join_last_two(self._counters.take(1))
            return
        self._count_buckets(number, shared)
        if stride:
            per_digit("ReserveRoom", spare_share=_SPARE_SHARE, spare_keys=self._tuning.spare_samples * stride)
        else:
            list_buckets()
        sweeps.launch_pass(
            tables, 0, may_be_empty=may_be_empty, keep_keys=self.job.keep_keys, splits=self._splits, room=room
        )
        if stride:
            list_buckets()

    def _fit_digits(self, number: int, shared: dict[str, Any]) -> None:
        tuning, shape, order, bits = self._tuning, self._shape, self.job.order, self._shape.bits[number]
        has_long_buckets = self.job.length >> sum(shape.bits) > shape.merged_length // 4
        needs_large = bits > DIGIT_BITS or (has_long_buckets and number < len(shape.bits) - 1)
        sample = tuning.large_sample if needs_large and tuning.large_sample else tuning.sample
        keys_per_sample = min(tuning.keys_per_sample, max(shape.longest_run // _LEAST_SAMPLES_PER_RUN, 1))
        if number < shape.likely_count - 1 and not needs_large:  # The next round evens out what this one leaves.
            keys_per_sample = max(keys_per_sample, self.job.length // _EVENED_SAMPLES * (not self.job.segments))
        if sample.threads == 1:
            parameters: tuple[str | int, ...] = (order.type_name, sample.size)
            kernel = sample.kernel("sort/partition/serial_fit.hpp", "SerialFit", parameters)
        else:
            parameters = (order.type_name, bits, sample.threads, sample.items)
            kernel = sample.kernel("sort/partition/fit_digits.hpp", "FitDigits", parameters)
        free_units = max(self._builder.facts.compute_units // shared["tables"].most_segments, 1)
        groups_per_segment = min(1 << free_units.bit_length() - 1, tuning.groups_per_sample)
        describes = number == 0 and not shape.has_onesweep and not self.first.in_use
        self._builder.launch(
            kernel,
            self._onesweep.segment_groups(shared["tables"]) * groups_per_segment,
            round=shared,
            order=order.arguments,
            rows=rows_to_describe(self.job, self._counters) | ({} if describes else {"counters": NULL}),
            costs=tuning.costs,
            uncounted_rounds=bool(shared["stride"]) + shape.gathers,
            groups_per_segment=groups_per_segment,
            has_onesweep=shape.has_onesweep,
            first_bit=order.first_bit,
            harmless_length=min(shape.merged_length, shape.longest_run // 2),
            keys_per_sample=keys_per_sample,
            one_round_length=u64(even_reach(shape.longest_run, 1)),
        )

    def _count_buckets(self, number: int, shared: dict[str, Any]) -> None:
        tuning = self._tuning
        order, threads, bits = self.job.order, tuning.counting_threads, self._shape.bits[number]
        if self._tuning.sample.threads == 1:
            parameters: tuple[str | int, ...] = (order.type_name, self._sweeps[number].shape.size)
            kernel = Kernel("sort/partition/serial_count.hpp", "SerialCount", parameters, 1)
        else:
            budget = min(self._sort_tuning.histogram_bytes, _COUNTING_BYTES)
            parameters = (order.type_name, bits, threads, histogram_copies(1 << bits, budget))
            resident = tuning.counting_groups_per_unit
            kernel = Kernel(
                "sort/partition/count_buckets.hpp", "CountBuckets", parameters, threads, resident_groups=resident
            )
        groups = self._sweeps[number].histogram_groups(shared["tables"], self._tuning.counting_groups_per_unit)
        self._builder.launch(kernel, groups, round=shared, order=order.arguments)

    def _sort_leftovers_alone(self) -> None:
        tile, job, leftovers = self._tuning.lone_tile, self.job, self._leftovers
        finish, *other_tiles = self._shape.tiles
        if is_joined := self._is_short_chain and not other_tiles and finish.threads >= DIGIT_VALUES:
            tile = tile._replace(threads=finish.threads)
        parameters = (job.order.type_name, bits_type(job.values.size), tile.threads, tile.items)
        self._builder.launch(
            tile.kernel("sort/partition/lone_sort.hpp", "LoneSort", parameters),
            min(leftovers.most_segments, self._builder.facts.compute_units),
            segments=leftovers.segments,
            in_use=leftovers.in_use,
            order=job.order.arguments,
            widen_values=job.widens_values,
        )
        if is_joined:
            self._builder.join_last_two(self._counters.take(1))
