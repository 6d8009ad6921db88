"""The tables of sycl/sort/segments.hpp, through which many groups share the work on long segments."""

from typing import Any, NamedTuple

from dpsort.plans.arguments import Pointer
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.counters import Counters
from dpsort.plans.plan import Address, Kernel
from dpsort.plans.sort.columns import ColumnSort

_DESCRIBE_THREADS = 256


class SegmentTables(NamedTuple):
    """Mirrors SegmentTables. Without `in_use` they describe all the rows."""

    segments: Address
    segment_of_tile: Pointer
    digit_counts: Address
    status: Address
    in_use: Pointer
    digit_passes: int
    most_segments: int
    most_tiles: int
    tile_size: int

    @property
    def have_one_row(self) -> bool:
        return not self.in_use and self.most_segments == 1

    @property
    def as_list(self) -> dict[str, Any]:
        """Fills a SegmentList of sycl/sort/work_lists.hpp."""
        return {name: getattr(self, name) for name in ("segments", "segment_of_tile", "in_use", "tile_size")}


def rows_to_describe(job: ColumnSort, counters: Counters) -> dict[str, Any]:
    """Fills a RowsToDescribe of sycl/sort/describe_rows.hpp."""
    return {"columns": job.arguments, "counters": counters.address, "counter_count": counters.WORDS}


def describe_rows(
    builder: PlanBuilder, job: ColumnSort, tables: SegmentTables, counters: Counters, count_type: str
) -> None:
    builder.launch(
        Kernel("sort/describe_rows.hpp", "DescribeRows", (count_type, _DESCRIBE_THREADS), _DESCRIBE_THREADS),
        job.rows,
        tables=tables,
        rows=rows_to_describe(job, counters),
    )
