"""A partition sort's scratch: the lists that its kernels fill, each sized for the most that any input can put on it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from dpsort.plans.builder import PlanBuilder
from dpsort.plans.plan import Address
from dpsort.plans.sort.columns import ColumnSort
from dpsort.plans.sort.onesweep import Onesweep
from dpsort.plans.sort.partition.scatter import PartitionScatter
from dpsort.plans.sort.partition.shape import Shape
from dpsort.plans.sort.runs import RunLists
from dpsort.plans.sort.tables import SegmentTables
from dpsort.plans.structs import DIGIT_VALUES, SEGMENT, classifier
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.partition import TABLE

SLACK_SHARE = 32
"""A bucket that is placed by a sampled count gets one part in so many as extra room, and then `slack_keys`."""

_LONGEST_STRIDE = 256
_RUNS_PER_OVERSIZED = 4


class SampledCounts(NamedTuple):
    """With a `stride`, the first pass counts one key in so many. If a bucket overflows, the fallback takes over."""

    stride: int = 0
    slack_keys: int = 0
    room: int = 0
    """The length of the alternate buffer."""


class Lists(NamedTuple):
    passes: list[SegmentTables]
    classifiers: Address
    buckets: dict[str, Any]
    oversized: SegmentTables
    """The fallback's segments."""
    keys_per_oversized: int
    """The fallback needs counts for each bucket, so it takes a segment whole if that has more oversized ones."""


def sampled_counts(builder: PlanBuilder, shape: Shape, job: ColumnSort) -> SampledCounts:
    tuning = row_for(TABLE, builder.facts)
    if len(shape.bits) != 2 or not shape.is_long or not shape.gathers or job.segments or job.rows > 1:
        return SampledCounts()
    stride = min(job.length // tuning.counted_samples, _LONGEST_STRIDE)
    slack_keys = tuning.slack_samples * stride
    room = job.length + job.length // SLACK_SHARE + DIGIT_VALUES * slack_keys
    fits = builder.can_allocate(room * max(job.keys.size, job.values.size))
    pays = stride * job.keys.size >= tuning.least_stride_bytes
    return SampledCounts(stride, slack_keys, room) if fits and pays else SampledCounts()


def allocate_lists(
    builder: PlanBuilder,
    job: ColumnSort,
    shape: Shape,
    sampled: SampledCounts,
    scatters: Sequence[PartitionScatter],
    runs: RunLists,
    fallback: Onesweep,
    listed: int | None,
) -> Lists:
    """The passes share one block of memory. The fallback comes last, and takes that block over."""
    tuning, segments = row_for(TABLE, builder.facts), [listed or job.rows]
    most_oversized = max(job.total // (shape.longest_run + 1), segments[0])
    for bits in shape.bits[:-1]:
        segments.append(min(segments[-1] << bits, most_oversized))
    keys_per_oversized = max(_RUNS_PER_OVERSIZED * shape.longest_run, tuning.least_keys_per_oversized)
    left_over = min(most_oversized, sum(segments) + job.total // keys_per_oversized)
    most_buckets = _most_buckets(job, shape, sampled, sum(segments))

    passes = list(zip(segments, scatters, strict=True))
    classifiers_start = max(most * each.counts_bytes for most, each in passes)
    buckets_start = classifiers_start + max(
        most * classifier(job.order.radix_key, each.digit_bits).size for most, each in passes
    )
    status_start = buckets_start + runs.bucket_bytes(shape.tiles, most_buckets)
    end = status_start + max(each.table_bytes(most) for most, each in passes)
    block = builder.scratch(max(end, fallback.bytes_for(left_over)))

    parents, tables = builder.scratch(sum(segments) * SEGMENT.size), []
    for number, (most, scatter) in enumerate(passes):
        own = parents.plus(sum(segments[:number]) * SEGMENT.size)
        tables.append(scatter.tables(most if number else listed, own, block, block.plus(status_start)))
    buckets = runs.for_buckets(shape.tiles, most_buckets, block.plus(buckets_start))
    oversized = fallback.allocate(left_over, block)
    return Lists(tables, block.plus(classifiers_start), buckets, oversized, keys_per_oversized)


def _most_buckets(job: ColumnSort, shape: Shape, sampled: SampledCounts, segments: int) -> int:
    """A segment's buckets are the leaves of a binary tree of its digits, so they are one more than its inner nodes.

    Those are too long to merge. Few of a level hold an oversized bucket, and the others' keys go no further.
    A long bucket of equal keys may come in pieces.
    """
    total = job.total
    per_level = total // (shape.merged_length + 1) + (len(shape.bits) - 1) * (total // (shape.longest_run + 1))
    unmerged = DIGIT_VALUES if sampled.stride else 0
    whole = min(segments << shape.bits[0], segments + shape.bits[0] * per_level + unmerged)
    return whole + total // shape.tiles[0].size
