"""One partition pass: select splitters from a sample, count the buckets, list them, and scatter the keys.

A GPU's last pass counts as it scatters, and so does a first pass that is placed by sampled counts. Those list last.
"""

from dataclasses import dataclass
from typing import Any

from dpsort.plans.arguments import NULL, u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.counters import Counters
from dpsort.plans.plan import Kernel, bits_type
from dpsort.plans.sort.columns import ColumnSort
from dpsort.plans.sort.partition.lists import SLACK_SHARE, Lists, SampledCounts
from dpsort.plans.sort.partition.scatter import PartitionScatter
from dpsort.plans.sort.partition.shape import Shape, even_reach
from dpsort.plans.sort.sweeps import histogram_copies
from dpsort.plans.sort.tables import rows_to_describe
from dpsort.plans.structs import DIGIT_BITS
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.partition import TABLE
from dpsort.plans.tuning.sort import SortTuning

_COUNTING_BYTES = 32 << 10
_LEAST_SAMPLES_PER_RUN = 48  # Then chance adds less than half a run to any bucket.
_EVENED_SAMPLES = 2048


@dataclass
class PartitionPass:
    builder: PlanBuilder
    sorting: SortTuning
    job: ColumnSort
    counters: Counters
    shape: Shape
    sampled: SampledCounts
    lists: Lists
    scatter: PartitionScatter
    number: int

    def __post_init__(self) -> None:
        self._tuning = row_for(TABLE, self.builder.facts)
        self._tables = self.lists.passes[self.number]
        self._bits = self.shape.bits[self.number]
        self._is_last = self.number == len(self.shape.bits) - 1
        self._writes_alternate = self.number % 2 == 0 or self.scatter.stays_in_tiles
        if self.number > 0:
            self.sampled = SampledCounts()

    def launch(self) -> None:
        self._select_splitters()
        lists_last = self.scatter.stays_in_tiles or self.sampled.stride
        if not self.scatter.stays_in_tiles:
            self._count_buckets()
            self._list_buckets(only_reserves=bool(self.sampled.stride))
        may_be_empty = bool(self.lists.passes[0].in_use) or self.number >= min(self.shape.likely_count, 2)
        self.scatter.launch(self._tables, self.lists.classifiers, self.sampled.room, may_be_empty=may_be_empty)
        if lists_last:
            self._list_buckets()
        is_alone = self._is_last and self.scatter.stays_in_tiles and self._tables.have_one_row
        if is_alone and self.sorting.has_epilogues and self.job.total <= self._tuning.host_bound_length:
            self.builder.make_epilogue(self.counters.take(1))

    @property
    def _arguments(self) -> dict[str, Any]:
        """Fills a PartitionPass of sycl/sort/partition/partition_pass.hpp."""
        return {
            "tables": self._tables,
            "classifiers": self.lists.classifiers,
            "fallback": self.lists.oversized.as_list,
            "longest_run": self.shape.longest_run,
            "stride": self.sampled.stride,
            "writes_alternate": self._writes_alternate,
            "salts_samples": self._tuning.salts_samples,
        }

    def _select_splitters(self) -> None:
        tuning, shape, job, order = self._tuning, self.shape, self.job, self.job.order
        is_wide = self._bits > DIGIT_BITS
        sample = tuning.wide_sample if is_wide and tuning.wide_sample else tuning.sample
        keys_per_sample = min(tuning.keys_per_sample, max(shape.longest_run // _LEAST_SAMPLES_PER_RUN, 1))
        has_long_buckets = job.length >> sum(shape.bits) > shape.merged_length // 4
        if self.number < shape.likely_count - 1 and not (is_wide or has_long_buckets):  # The next pass evens them out.
            keys_per_sample = max(keys_per_sample, job.length // _EVENED_SAMPLES * (not job.segments))
        if sample.threads == 1:
            kernel = sample.kernel(
                "sort/partition/serial_splitters.hpp", "SerialSplitters", (order.type_name, sample.size)
            )
        else:
            parameters = (order.type_name, self._bits, sample.threads, sample.items)
            kernel = sample.kernel("sort/partition/select_splitters.hpp", "SelectSplitters", parameters)
        free_units = max(self.builder.facts.compute_units // self._tables.most_segments, 1)
        groups_per_segment = min(1 << free_units.bit_length() - 1, tuning.groups_per_sample)
        self.builder.launch(
            kernel,
            self.scatter.segment_groups(self._tables) * groups_per_segment,
            partition=self._arguments,
            order=order.arguments,
            rows=rows_to_describe(job, self.counters) | ({"counters": NULL} if self._tables.in_use else {}),
            costs=tuning.costs,
            uncounted_passes=bool(self.sampled.stride) + shape.gathers,
            groups_per_segment=groups_per_segment,
            may_decline=shape.is_long,
            first_bit=order.first_bit,
            harmless_length=min(shape.merged_length, shape.longest_run // 2),
            keys_per_sample=keys_per_sample,
            one_pass_length=u64(even_reach(shape.longest_run, 1)),
        )

    def _count_buckets(self) -> None:
        order, threads, per_unit = self.job.order, self._tuning.counting_threads, self._tuning.counting_groups_per_unit
        if self._tuning.sample.threads == 1:
            kernel = Kernel(
                "sort/partition/serial_count.hpp", "SerialCount", (order.type_name, self.scatter.shape.size), 1
            )
        else:
            copies = histogram_copies(1 << self._bits, min(self.sorting.histogram_bytes, _COUNTING_BYTES))
            parameters = (order.type_name, self._bits, threads, copies)
            header = "sort/partition/count_buckets.hpp"
            kernel = Kernel(header, "CountBuckets", parameters, threads, resident_groups=per_unit)
        groups = self.scatter.histogram_groups(self._tables, per_unit)
        self.builder.launch(kernel, groups, partition=self._arguments, order=order.arguments)

    def _list_buckets(self, *, only_reserves: bool = False) -> None:
        lists, job, in_tiles = self.lists, self.job, self.scatter.stays_in_tiles
        threads = 1 if self.scatter.shape.threads == 1 else 1 << self._bits
        parameters = (bits_type(job.order.radix_key.size), self._bits, threads)
        reads_output = self.number or job.in_place or self.sampled.stride or in_tiles
        self.builder.launch(
            Kernel("sort/partition/list_buckets.hpp", "ListBuckets", parameters, threads),
            self.scatter.segment_groups(self._tables),
            partition=self._arguments,
            columns=job.arguments,
            runs=lists.buckets,
            oversized=(lists.oversized if self._is_last else lists.passes[self.number + 1]).as_list,
            keys_per_oversized=lists.keys_per_oversized if self._is_last else 1,
            merged_length=self.shape.merged_length,
            first_parent=sum(each.most_segments for each in lists.passes[: self.number]),
            room={"keys": self.sampled.room, "slack_share": SLACK_SHARE, "slack_keys": self.sampled.slack_keys},
            only_reserves=only_reserves,
            are_scattered=in_tiles,
            may_settle=not self._writes_alternate or not reads_output,
        )
