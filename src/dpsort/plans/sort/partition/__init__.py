"""The partition sort: passes that cut segments into buckets, then a sort of each bucket on chip.

Only the device knows which buckets are still too long after a pass. So each later pass, and the onesweep that is the
fallback after the last, is sized for the most that there can be.
"""

from typing import Any

from dpsort.plans.builder import PlanBuilder
from dpsort.plans.counters import Counters
from dpsort.plans.sort import runs
from dpsort.plans.sort.columns import ColumnSort
from dpsort.plans.sort.onesweep import Onesweep
from dpsort.plans.sort.partition.lists import allocate_lists, sampled_counts
from dpsort.plans.sort.partition.one_pass import PartitionPass
from dpsort.plans.sort.partition.scatter import PartitionScatter
from dpsort.plans.sort.partition.shape import choose_shape
from dpsort.plans.tuning.sort import SortTuning


def plan(builder: PlanBuilder, tuning: SortTuning, job: ColumnSort) -> None:
    Partition(builder, tuning, job, Counters(builder)).launch()


class Partition:
    """Of all the rows, or of up to `listed` segments that a kernel appends to `first`."""

    def __init__(
        self,
        builder: PlanBuilder,
        tuning: SortTuning,
        job: ColumnSort,
        counters: Counters,
        listed: int | None = None,
        *,
        has_short_classes: bool = False,
    ) -> None:
        shape = choose_shape(tuning, builder.facts, job)
        sampled = sampled_counts(builder, shape, job)
        self.job = job = job.with_buffers(builder, alternate_length=sampled.room or job.length)
        self.runs = runs.RunLists(builder, tuning, job, counters, None if has_short_classes else shape.tiles)
        self._fallback = Onesweep(builder, tuning, job, counters)
        scatters = [PartitionScatter(builder, tuning, job, counters, shape, each) for each in range(len(shape.bits))]
        lists = allocate_lists(builder, job, shape, sampled, scatters, self.runs, self._fallback, listed)
        self.first, self._oversized = lists.passes[0], lists.oversized
        self._last = scatters[-1].source_of_buckets(lists.passes[-1])
        self._passes = [
            PartitionPass(builder, tuning, job, counters, shape, sampled, lists, scatter, number)
            for number, scatter in enumerate(scatters)
        ]

    def launch(self, **source: Any) -> None:
        for each in self._passes:
            each.launch()
        self.runs.launch(self.job, parents=self.first.segments, **self._last, **source)
        # One pass more lets an even number of ranked ones end in the output, though they start in the alternate buffer.
        self._fallback.launch_listed(self._oversized, self.job.digit_passes + 1)
