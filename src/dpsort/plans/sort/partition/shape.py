"""The shape of a partition sort: how many passes of how many buckets, and the tiles that sort those."""

from typing import NamedTuple

from dpsort.plans.facts import DeviceFacts
from dpsort.plans.sort import runs
from dpsort.plans.sort.columns import ColumnSort
from dpsort.plans.structs import DIGIT_BITS, DIGIT_VALUES
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.partition import TABLE, PartitionTuning
from dpsort.plans.tuning.sort import SortTuning, TileShape

WIDE_BITS = 9

_EVEN_FILL = 0.85  # Of the longest run, by the buckets of even keys.
_MERGED_FILL = 0.93  # Leaves room for chance.
_EXACT_PASSES = 3
_WORD_PASSES = 4
_BUCKETS_PER_UNIT = 2  # Merging stops short of leaving the bucket sort fewer.


class Shape(NamedTuple):
    bits: tuple[int, ...]
    """Of each pass's buckets."""
    tiles: list[TileShape]
    """For the bucket sort, shortest first. Each gets a launch."""
    merged_length: int
    is_long: bool
    """Whether the device may turn to onesweep just because a sample shows that to be quicker."""
    last_is_reserve: bool
    """Most buckets should be short enough before the last pass."""

    @property
    def longest_run(self) -> int:
        return self.tiles[-1].size

    @property
    def gathers(self) -> bool:
        """Whether the last pass stays within tiles, which a CPU's bucket sort can't follow."""
        return self.tiles[-1].threads > 1

    @property
    def likely_count(self) -> int:
        return len(self.bits) - self.last_is_reserve


def even_reach(run_length: int, passes: int) -> int:
    return int(_EVEN_FILL * run_length * DIGIT_VALUES**passes)


def with_moved_values(job: ColumnSort) -> ColumnSort:
    """A bucket's indices have been moved, so they take local memory as any values do."""
    return job._replace(values=job.values._replace(alternate=job.values.output))


def pays(sorting: SortTuning, facts: DeviceFacts, job: ColumnSort) -> bool:
    """Whether it beats a radix sort on keys whose digits all vary."""
    tuning, shape = row_for(TABLE, facts), choose_shape(sorting, facts, job)
    is_lone_row = job.rows == 1 and not job.segments and not shape.is_long
    if is_lone_row and job.digit_passes == _WORD_PASSES and job.length > tuning.longest_32_bit_row[job.values.size > 0]:
        return False
    costs, passes = tuning.costs, len(shape.bits) if _minds_repeats(job) else shape.likely_count
    # Repeats cost the long tiles behind a wide pass as much as a second pass would.
    charged = passes + (_minds_repeats(job) and shape.bits == (WIDE_BITS,))
    cost = charged * costs.scatter + (charged - shape.gathers) * costs.histogram + costs.bucket_sort
    sweeps = job.digit_passes + costs.histogram - cost
    saved_bytes = sweeps * job.total * (job.keys.size + job.values.size)
    return sweeps > tuning.least_saved_passes[shape.is_long] and saved_bytes > tuning.least_saved_bytes[passes > 1]


def choose_shape(sorting: SortTuning, facts: DeviceFacts, job: ColumnSort) -> Shape:
    tuning, job = row_for(TABLE, facts), with_moved_values(job)
    is_long = job.total >= tuning.long_from
    # Segments need the sort's own size classes anyway.
    own_tiles = [tile for tile in tuning.bucket_tiles if runs.fits(tile, facts, job) and not job.segments]
    tiles = own_tiles or runs.size_classes(sorting, facts, job)
    bits = _digit_bits(tuning, job, tiles[-1].size, is_long=is_long)
    last_is_reserve = len(bits) > 1 and job.length >> sum(bits[:-1]) <= tiles[-1].size
    likely_bits = bits[: len(bits) - last_is_reserve]
    bucket_length, merged_length = job.length >> sum(likely_bits), tuning.merged_length

    # A launch for each size suits many buckets. Few buckets are better off with one.
    if is_long or job.segments or (len(likely_bits) > 1 and job.total >= tuning.by_size_from):
        if own_tiles:
            shorter = tuning.size_classes[job.keys.size > 4, job.values.size > 0]
            tiles = [*(tile for tile in shorter if tile.size < tiles[-1].size), tiles[-1]]
        tiles = _from_the_merging_tile(tiles, merged_length, 0 if job.segments else bucket_length)
    else:
        merged_length = min(merged_length, job.total // (_BUCKETS_PER_UNIT * facts.compute_units))
        longest = max(tuning.spread * bucket_length, merged_length)
        tiles = [next((tile for tile in tiles if tile.size >= longest), tiles[-1])]
    return Shape(bits, tiles, min(merged_length, tiles[0].size), is_long, last_is_reserve)


def _minds_repeats(job: ColumnSort) -> bool:
    """A narrow key and its place fit one word of the bucket sort, which then parts equal keys at no cost."""
    return job.values.size > 0 and job.digit_passes > _EXACT_PASSES


def _from_the_merging_tile(tiles: list[TileShape], merged_length: int, bucket_length: int) -> list[TileShape]:
    """Buckets merge in powers of two, so a tile under the merged length may hold as many even ones."""
    shorter = [tile for tile in tiles if tile.size < merged_length]
    longer = tiles[len(shorter) :] or tiles[-1:]
    fitting = bucket_length and merged_length // bucket_length
    if not (shorter and fitting and len(longer) > 1):
        return longer
    holds_as_many = bucket_length << fitting.bit_length() - 1 <= _MERGED_FILL * shorter[-1].size
    return [shorter[-1], *longer[1:]] if holds_as_many else longer


def _digit_bits(tuning: PartitionTuning, job: ColumnSort, run_length: int, *, is_long: bool) -> tuple[int, ...]:
    """One pass must hold the spread of a sample's buckets. With one in reserve, their mean must fit, or twice it."""
    length, spread = job.length, tuning.spread * job.length
    may_widen = not (is_long or job.segments) and job.register_bytes <= max(tuning.wide_tiles, default=0)
    # For keys alone, 256 buckets that nearly fill the chip beat twice as many, unless those spare the second pass.
    if not job.values.size and run_length << WIDE_BITS < spread and length <= even_reach(run_length, 1):
        may_widen = False
    longest = min(run_length, tuning.quick_length) if may_widen else run_length
    if 1 in tuning.passes and spread <= longest * DIGIT_VALUES:
        return (DIGIT_BITS,)
    if may_widen and (1 + _minds_repeats(job)) * length <= run_length << WIDE_BITS:
        return (WIDE_BITS,) if spread <= run_length << WIDE_BITS else (WIDE_BITS, DIGIT_BITS)
    enough = (count for count in tuning.passes if count > 1 and length <= even_reach(run_length, count))
    return (DIGIT_BITS,) * next(enough, tuning.passes[-1])
