"""The counting sort of 8- and 16-bit integers that carry nothing."""

from dpsort.plans.arguments import UNUSED, u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.counters import launch_zero
from dpsort.plans.facts import LANES, DeviceFacts
from dpsort.plans.plan import Kernel, bits_type, divide_up, round_up
from dpsort.plans.sort.columns import ColumnSort
from dpsort.plans.sort.sweeps import histogram_copies
from dpsort.plans.tuning.sort import SortTuning

_HEADER = "sort/counting.hpp"
_LONGEST_COUNTED_PART = 2**31
_SHORTEST_COUNTED_PART = 2**16
_WRITE_THREADS = 256
_WRITTEN_PART_BYTES = 64 << 10
_KEYS_PER_COUNTER = 32  # From which the counts are a small part of the work and of the scratch.


def objection(facts: DeviceFacts, job: ColumnSort) -> str:
    order = job.order
    has_distinct_keys = order.type_name.startswith("IntegerOrder") and order.bit_count == 8 * order.key_size
    if not has_distinct_keys or order.key_size > 2:
        return "8- and 16-bit integers by all their bits, since it can't tell equal keys apart"
    if job.values.size or job.segments:
        return "keys alone, with no segments or lengths"
    return "" if job.length < 2**32 or facts.has_atomic64 else "rows under 2^32 keys on this device"


def pays(job: ColumnSort) -> bool:
    return job.length * job.keys.size >= 2 * _KEYS_PER_COUNTER << 8 * job.keys.size


def plan(builder: PlanBuilder, tuning: SortTuning, job: ColumnSort) -> None:
    facts, values = builder.facts, 1 << 8 * job.keys.size
    count_size = 4 if job.length < min(4 * tuning.narrow_count_limit, 2**32) else 8
    counts = builder.scratch(job.rows * values * count_size)
    shared = {
        "keys": job.keys.source,
        "sorted_keys": job.keys.output,
        "counts": counts,
        "order": job.order.arguments,
        "length": u64(job.length),
    }

    def launch(kernel: Kernel, part_size: int, groups_per_part: int = 1) -> None:
        parts = divide_up(job.length, part_size)
        builder.launch(kernel, job.rows * parts * groups_per_part, **shared, part_size=part_size, parts=parts)

    types, threads = (bits_type(job.keys.size), bits_type(count_size)), tuning.histogram_threads
    counters = min(values, 1 << (facts.local_bytes // 4 - LANES - 1).bit_length() - 1)
    copies = histogram_copies(counters + 1, tuning.histogram_bytes // 2)
    slices = values // counters
    parts = max(facts.compute_units * tuning.histogram_groups_per_unit // (job.rows * slices), 1)
    part_size = min(max(round_up(divide_up(job.length, parts), 16), _SHORTEST_COUNTED_PART), _LONGEST_COUNTED_PART)

    launch_zero(builder, counts, job.rows * values * count_size)
    launch(Kernel(_HEADER, "CountValues", (*types, threads, counters, copies), threads), part_size, slices)
    summing = min(values, 1024 if facts.max_threads >= 1024 else 256)
    sum_counts = Kernel(_HEADER, "SumCounts", (*types, summing), summing)
    builder.launch(sum_counts, job.rows, **shared, part_size=UNUSED, parts=UNUSED)
    writing = min(threads, _WRITE_THREADS)
    launch(Kernel(_HEADER, "WriteValues", (*types, writing), writing), _WRITTEN_PART_BYTES // job.keys.size)
