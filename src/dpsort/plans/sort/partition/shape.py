"""The shape of a partition sort: how many rounds of how many buckets, and the tiles that finish those."""

from typing import NamedTuple

from dpsort.plans.facts import DeviceFacts
from dpsort.plans.sort import runs
from dpsort.plans.sort.columns import ColumnSort
from dpsort.plans.structs import DIGIT_BITS, DIGIT_VALUES
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.partition import TABLE, PartitionTuning
from dpsort.plans.tuning.sort import SortTuning, TileShape, for_size

WIDE_BITS = 9

_EVEN_FILL = 0.85  # Of the longest run, by the buckets of even keys.
_MERGED_FILL = 0.93  # Leaves room for chance.
_EXACT_PASSES = 3
_WORD_PASSES = 4
_BUCKETS_PER_UNIT = 2  # Merging stops short of leaving the finish fewer.


class Shape(NamedTuple):
    bits: tuple[int, ...]
    """Each round's digit."""
    tiles: list[TileShape]
    """For the finish, shortest first."""
    merged_length: int
    is_long: bool
    """Whether the bucket sort has a launch for each size, and the device may prefer the radix sort."""
    last_is_reserve: bool
    """Most buckets should be short enough before the last round."""

    @property
    def longest_run(self) -> int:
        return self.tiles[-1].size

    @property
    def gathers(self) -> bool:
        """Whether the last round stays within tiles, which a serial finish can't follow."""
        return self.tiles[-1].threads > 1

    @property
    def likely_count(self) -> int:
        return len(self.bits) - self.last_is_reserve


def even_reach(run_length: int, passes: int) -> int:
    return int(_EVEN_FILL * run_length * DIGIT_VALUES**passes)


def with_moved_values(job: ColumnSort) -> ColumnSort:
    """A bucket's indices have been moved, so they take local memory as any values do."""
    return job._replace(values=job.values._replace(alternate=job.values.output))


def minds_repeats(job: ColumnSort) -> bool:
    """Narrow keys and their places fit one word of the finish, which parts equal ones at no cost."""
    return job.values.size > 0 and job.digit_passes > _EXACT_PASSES


def choose_shape(sorting: SortTuning, facts: DeviceFacts, job: ColumnSort) -> Shape:
    tuning, job = row_for(TABLE, facts), with_moved_values(job)
    is_long = job.total >= tuning.long_from or tuning.sample.threads == 1
    # Segments need the sort's own size classes anyway.
    own_tiles = () if job.segments else for_size(tuning.bucket_tiles, job.register_bytes) or ()
    tiles = [tile for tile in own_tiles if runs.fits(tile, facts, job)] or runs.size_classes(sorting, facts, job)
    may_widen = not (is_long or job.segments) and job.register_bytes <= max(tuning.wide_tiles, default=0)
    # For keys alone, 256 buckets that nearly fill the chip beat twice as many, unless those spare the second round.
    capacity = tiles[-1].size
    if (
        not job.values.size
        and capacity << WIDE_BITS < tuning.spread * job.length
        and job.length <= even_reach(capacity, 1)
    ):
        may_widen = False
    bits = _digit_bits(tuning, job.length, tiles[-1].size, may_widen=may_widen, slack=1 + minds_repeats(job))
    last_is_reserve = len(bits) > 1 and job.length >> sum(bits[:-1]) <= tiles[-1].size
    bucket_length = job.length >> sum(bits[: len(bits) - last_is_reserve])

    merged_length = tuning.merged_length
    # A launch for each size suits many buckets. Few buckets are better off with one.
    if is_long or job.segments or (len(bits) - last_is_reserve > 1 and job.total >= tuning.by_size_from):
        shorter = [tile for tile in tiles if tile.size < merged_length and not job.segments]
        tiles = [tile for tile in tiles if tile.size >= merged_length] or tiles[-1:]
        if own_tiles:
            tiles = [tiles[0], *runs.spaced(tiles[1:], tuning.class_growth)]
        if shorter and len(tiles) > 1 and _merges_as_many(shorter[-1], merged_length, bucket_length):
            tiles[0] = shorter[-1]
    else:
        merged_length = min(merged_length, job.total // (_BUCKETS_PER_UNIT * facts.compute_units))
        longest = tuning.spread * bucket_length
        tiles = [next((tile for tile in tiles if tile.size >= max(longest, merged_length)), tiles[-1])]
    return Shape(bits, tiles, min(merged_length, tiles[0].size), is_long, last_is_reserve)


def pays(sorting: SortTuning, facts: DeviceFacts, job: ColumnSort) -> bool:
    """Whether it beats a radix sort on keys whose digits all vary."""
    tuning, shape = row_for(TABLE, facts), choose_shape(sorting, facts, job)
    has_long_tile = job.rows == 1 and not shape.is_long and shape.longest_run > tuning.longest_tile_for_repeats
    if has_long_tile and minds_repeats(job) and job.digit_passes <= _WORD_PASSES:
        return False
    costs, passes = tuning.costs, len(shape.bits) if minds_repeats(job) else shape.likely_count
    # Repeats cost the long tiles behind a wide round as much as a second round would.
    charged = passes + (minds_repeats(job) and shape.bits == (WIDE_BITS,))
    partition = charged * costs.scatter + (charged - shape.gathers) * costs.histogram + costs.bucket_sort
    sweeps = job.digit_passes + costs.histogram - partition
    saved_bytes = sweeps * job.total * (job.keys.size + job.values.size)
    return sweeps > tuning.least_saved_passes[shape.is_long] and saved_bytes > tuning.least_saved_bytes[passes > 1]


def _merges_as_many(shorter: TileShape, merged_length: int, bucket_length: int) -> bool:
    """Whether a shorter tile holds as many such buckets. They merge in powers of two."""
    fitting = merged_length // max(bucket_length, 1)
    return fitting > 0 and bucket_length << fitting.bit_length() - 1 <= _MERGED_FILL * shorter.size


def _digit_bits(
    tuning: PartitionTuning, length: int, run_length: int, *, may_widen: bool, slack: int
) -> tuple[int, ...]:
    """One round must hold the spread of a sample's buckets. With a second, `slack` times their mean must fit."""
    longest = min(run_length, tuning.quick_length) if may_widen else run_length
    if 1 in tuning.passes and tuning.spread * length <= longest * DIGIT_VALUES:
        return (DIGIT_BITS,)
    if may_widen and slack * length <= run_length << WIDE_BITS:
        return (WIDE_BITS,) if tuning.spread * length <= run_length << WIDE_BITS else (WIDE_BITS, DIGIT_BITS)
    enough = (count for count in tuning.passes if count > 1 and length <= even_reach(run_length, count))
    return (DIGIT_BITS,) * next(enough, tuning.passes[-1])
