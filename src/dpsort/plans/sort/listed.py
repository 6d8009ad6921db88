"""The radix sorts of segments that kernels list: long ones of the caller's, and what a partition leaves over."""

from typing import Any, Protocol

from dpsort.plans.builder import PlanBuilder
from dpsort.plans.counters import Counters
from dpsort.plans.plan import Address
from dpsort.plans.sort.columns import ColumnSort
from dpsort.plans.sort.onesweep import Onesweep
from dpsort.plans.sort.reduce_then_scan import ListedReduceThenScan
from dpsort.plans.tuning.sort import SortTuning


class ListedSort(Protocol):
    def listed_bytes(self, most: int) -> int:
        """What it needs for up to `most` segments, and only once it is launched."""

    def list_for(self, most: int, memory: Address) -> dict[str, Any]:
        """Takes those bytes, and fills a SegmentList of sycl/sort/work_lists.hpp."""

    def launch_listed(self, passes: int) -> None: ...


def listed_sort(builder: PlanBuilder, tuning: SortTuning, job: ColumnSort, counters: Counters, path: str) -> ListedSort:
    return (Onesweep if path == "onesweep" else ListedReduceThenScan)(builder, tuning, job, counters)
