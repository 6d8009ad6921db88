"""The partition sort: rounds that cut segments into buckets, a sort of each bucket, and onesweep for what is left."""

from dataclasses import replace
from typing import Any

from dpsort.plans.builder import PlanBuilder
from dpsort.plans.counters import Counters
from dpsort.plans.facts import DeviceFacts
from dpsort.plans.plan import Kernel, bits_type
from dpsort.plans.sort import runs
from dpsort.plans.sort.columns import ColumnSort
from dpsort.plans.sort.ranking import DIGIT_BITS, DIGIT_VALUES, digit_passes
from dpsort.plans.sort.sweeps import BENDS_BYTES, SegmentedSweeps, histogram_counters
from dpsort.plans.sort.tables import SEGMENT_BYTES, SegmentTables, describe_rows
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.partition import TABLE
from dpsort.plans.tuning.sort import SortTuning, TileShape

_SPLIT_BYTES = BENDS_BYTES + 4 * DIGIT_VALUES + 32
_FIT_BYTES = BENDS_BYTES + 16 * DIGIT_VALUES + 640
_LIST_BYTES = 4 * DIGIT_VALUES + 128
_USUAL_FILL = 0.85  # Of the longest run, by the buckets of even keys.
_SPARE_SHARE = 32
_LONGEST_STRIDE = 256
_RUNS_PER_LEFTOVER = 4


def pays(tuning: SortTuning, facts: DeviceFacts, job: ColumnSort) -> bool:
    """Whether it beats onesweep on keys whose digits all vary."""
    own, rounds = row_for(TABLE, facts), _rounds(facts, job.length, longest_run(tuning, facts, job))
    costs = own.costs
    sweeps = digit_passes(job.order) + costs.histogram - rounds * (costs.round + costs.histogram) - costs.finish
    return sweeps * job.total * (job.keys.size + job.values.size) >= own.least_saved_bytes[rounds > 1]


def plan(builder: PlanBuilder, tuning: SortTuning, job: ColumnSort) -> None:
    counters = Counters(builder)
    partition = Partition(builder, tuning, job, counters)
    describe_rows(builder, partition.job, partition.first, counters, partition.sweeps.count_type)
    partition.launch()


class Partition:
    """Of all the rows, or of up to `listed` segments that a kernel appends to `first`."""

    def __init__(
        self, builder: PlanBuilder, tuning: SortTuning, job: ColumnSort, counters: Counters, listed: int | None = None
    ) -> None:
        self._builder = builder
        self._sort_tuning = tuning
        self._tuning = row_for(TABLE, builder.facts)
        self._longest_run = longest_run(tuning, builder.facts, job)
        rounds = _rounds(builder.facts, job.length, self._longest_run)
        self._stride = self._sampling_stride(job) if rounds == 2 and not listed and job.rows == 1 else 0
        self._spare_keys = self._tuning.spare_samples * self._stride
        self._room = self._room_for(job, self._stride) if self._stride else 0

        self.job = job = job.with_buffers(builder, spare_length=self._room or job.length)
        self.sweeps = SegmentedSweeps(builder, tuning, job, counters)
        own_tiles = replace(tuning, lone_key_tiles={**tuning.lone_key_tiles, **self._tuning.lone_key_tiles})
        self._round_sweeps = SegmentedSweeps(builder, own_tiles, job, counters)
        self.lists = runs.RunLists(builder, tuning, job, counters)
        tiles = self.lists.tiles
        self._bucket_tiles = [tile for tile in tiles if tile.size >= self._tuning.merged_length] or tiles[-1:]
        self._merged_length = min(self._tuning.merged_length, self._bucket_tiles[0].size)
        self._allocate(rounds, listed)
        self.first = self._rounds[0]

    def launch(self, **source: Any) -> None:
        leftovers = self._leftovers
        buckets = self.lists.for_buckets(self._bucket_tiles, self._most_buckets())
        for number in range(len(self._rounds)):
            self._launch_round(number, buckets)
        self.lists.launch(self.job, parents=self.first.segments, **source)
        self.sweeps.zero_counts(leftovers)
        # One pass more lets an even number of ranked ones end at home though they start in the spare.
        self.sweeps.launch(leftovers, self.sweeps.digit_passes + 1)

    def _sampling_stride(self, job: ColumnSort) -> int:
        stride = min(job.length // self._tuning.counted_samples, _LONGEST_STRIDE)
        pays = stride * job.keys.size >= self._tuning.least_stride_bytes and self._tuning.counting_threads > 1
        fits = self._builder.can_allocate(self._room_for(job, stride) * max(job.keys.size, job.values.size))
        return stride if pays and fits else 0

    def _room_for(self, job: ColumnSort, stride: int) -> int:
        return job.length + job.length // _SPARE_SHARE + DIGIT_VALUES * self._tuning.spare_samples * stride

    def _allocate(self, rounds: int, listed: int | None) -> None:
        """Each round's counts, and then the leftovers', take the same memory."""
        scratch, sweeps = self._builder.scratch, self.sweeps
        segments = [listed or self.job.rows]
        most_oversized = max(self.job.total // (self._longest_run + 1), segments[0])
        while len(segments) < rounds:
            segments.append(min(DIGIT_VALUES * segments[-1], most_oversized))
        leftovers = min(most_oversized, sum(segments) + self.job.total // (_RUNS_PER_LEFTOVER * self._longest_run))

        round_counts = max(segments) * sweeps.digit_row_bytes
        leftover_counts = leftovers * sweeps.digit_passes * sweeps.digit_row_bytes
        counts = scratch(max(round_counts + max(segments) * _SPLIT_BYTES, leftover_counts))
        self._splits = counts.plus(round_counts)
        status = min(sweeps, self._round_sweeps, key=lambda each: each.tile_size).allocate_status()
        parents = scratch(sum(segments) * SEGMENT_BYTES)
        self._rounds: list[SegmentTables] = []
        for number, most in enumerate(segments):
            own = parents.plus(sum(segments[:number]) * SEGMENT_BYTES)
            tables = self._round_sweeps.tables(most if number else listed, own, counts, status)
            self._rounds.append(tables._replace(digit_passes=1))
        self._leftovers = sweeps.tables(leftovers, scratch(leftovers * SEGMENT_BYTES), counts, status)

    def _most_buckets(self) -> int:
        """A segment's buckets are the leaves of a tree of 8 levels, so they are one more than its inner nodes.

        Those are too long to merge. Few of a level hold an oversized bucket, and the others' keys go no further.
        """
        total, segments = self.job.total, sum(each.most_segments for each in self._rounds)
        per_level = total // (self._merged_length + 1) + (len(self._rounds) - 1) * (total // (self._longest_run + 1))
        unmerged = DIGIT_VALUES if self._stride else 0
        return min(DIGIT_VALUES * segments, segments + DIGIT_BITS * per_level + unmerged)

    def _launch_round(self, number: int, buckets: dict[str, Any]) -> None:
        tables, is_last = self._rounds[number], number == len(self._rounds) - 1
        stride, room = (self._stride, self._room) if number == 0 else (0, 0)
        shared = {
            "tables": tables,
            "splits": self._splits,
            "leftovers": self._leftovers.as_list,
            "longest_run": self._longest_run,
            "stride": stride,
            "writes_spare": number % 2 == 0,
        }

        def per_digit(name: str, **arguments: Any) -> None:
            parameters = (bits_type(max(self.job.keys.size, 4)),)
            kernel = Kernel("sort/partition/list_buckets.hpp", name, parameters, DIGIT_VALUES, _LIST_BYTES)
            self._builder.launch(kernel, self.sweeps.segment_groups(tables), round=shared, **arguments)

        def list_buckets() -> None:
            per_digit(
                "ListBuckets",
                columns=self.job.arguments,
                runs=buckets,
                oversized=(self._leftovers if is_last else self._rounds[number + 1]).as_list,
                keys_per_oversized=_RUNS_PER_LEFTOVER * self._longest_run if is_last else 1,
                merged_length=self._merged_length,
                first_parent=sum(each.most_segments for each in self._rounds[:number]),
                room=room,
            )

        self._fit_digits(shared, self._tuning.last_sample if is_last else self._tuning.sample)
        self._count_buckets(shared)
        if stride:
            per_digit("ReserveRoom", spare_share=_SPARE_SHARE, spare_keys=self._spare_keys)
        else:
            list_buckets()
        may_be_empty = bool(self.first.in_use) or number > 1
        self._round_sweeps.launch_pass(
            tables, 0, may_be_empty=may_be_empty, keep_keys=True, splits=self._splits, room=room
        )
        if stride:
            list_buckets()

    def _fit_digits(self, shared: dict[str, Any], sample: TileShape) -> None:
        order = self.job.order
        parameters = (order.type_name, sample.threads, sample.items)
        self._builder.launch(
            sample.kernel("sort/partition/fit_digits.hpp", "FitDigits", parameters, _FIT_BYTES),
            self.sweeps.segment_groups(shared["tables"]),
            round=shared,
            order=order.arguments,
            costs=self._tuning.costs,
            first_bit=order.first_bit,
            merged_length=self._merged_length,
            one_round_length=_reach(self._longest_run, 1),
        )

    def _count_buckets(self, shared: dict[str, Any]) -> None:
        order, threads = self.job.order, self._tuning.counting_threads
        copies, counter_bytes = histogram_counters(DIGIT_VALUES, self._sort_tuning.histogram_bytes)
        if threads == 1:
            kernel = Kernel("sort/partition/serial_count.hpp", "SerialCount", (order.type_name,), 1, 4 * DIGIT_VALUES)
        else:
            parameters, local_bytes = (order.type_name, threads, copies), counter_bytes + BENDS_BYTES
            kernel = Kernel("sort/partition/count_buckets.hpp", "CountBuckets", parameters, threads, local_bytes)
        groups = self._round_sweeps.histogram_groups(shared["tables"], self._tuning.counting_groups_per_unit)
        self._builder.launch(kernel, groups, round=shared, order=order.arguments)


def longest_run(tuning: SortTuning, facts: DeviceFacts, job: ColumnSort) -> int:
    """A bucket's indices have been moved, so they take local memory as any values do."""
    return runs.capacity(tuning, facts, job._replace(values=job.values._replace(spare=job.values.home)))


def _reach(run_length: int, rounds: int) -> int:
    return int(_USUAL_FILL * run_length * DIGIT_VALUES**rounds)


def _rounds(facts: DeviceFacts, length: int, run_length: int) -> int:
    choices = row_for(TABLE, facts).rounds
    return next((rounds for rounds in choices if length <= _reach(run_length, rounds)), choices[-1])
