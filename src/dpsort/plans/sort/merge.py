"""Inputs too short to fill the device: pieces sorted on chip, then a launch or two that merge them."""

from dpsort.plans.builder import PlanBuilder
from dpsort.plans.facts import DeviceFacts
from dpsort.plans.layout import Rows
from dpsort.plans.plan import Kernel, divide_up
from dpsort.plans.sort import runs
from dpsort.plans.sort.columns import Column, ColumnSort
from dpsort.plans.tuning.sort import SortTuning

MOST_KEYS = 2**26

_THREADS = 128


def pays(tuning: SortTuning, facts: DeviceFacts, job: ColumnSort) -> bool:
    is_short = job.total <= tuning.most_merged_keys and job.length <= tuning.longest_merged_row and not job.segments
    is_narrow = job.digit_passes <= tuning.narrow_passes and job.length > runs.capacity(tuning, facts, job)
    return (
        is_short
        and not is_narrow
        and job.length > 2 * tuning.piece_tile.size
        and runs.fits(tuning.piece_tile, facts, job)
    )


def plan(builder: PlanBuilder, tuning: SortTuning, job: ColumnSort) -> None:
    piece_length, pieces = tuning.piece_tile.size, divide_up(job.length, tuning.piece_tile.size)
    levels = next(levels for levels in range(1, MOST_KEYS.bit_length()) if tuning.merge_ways**levels >= pieces)
    if job.in_place and job.widens_values:
        levels |= 1  # The pieces then go to the alternate buffer. In the output, narrow indices would land on keys.
    job = job.with_buffers(builder, output=levels > 1, alternate_length=job.length)

    def step(levels_after: int) -> ColumnSort:
        """The job of one launch. They write the two buffers by turns, and the last writes the output."""

        def column(whole: Column) -> Column:
            target, other = (whole.alternate, whole.output) if levels_after % 2 else (whole.output, whole.alternate)
            source = whole.source if levels_after == levels else other
            return Column(whole.size, whole.size if levels_after else whole.output_size, source, target, Rows())

        keep_keys = job.keep_keys or levels_after > 0
        return job._replace(keys=column(job.keys), values=column(job.values), keep_keys=keep_keys)

    runs.launch_runs(
        builder, tuning.piece_tile, step(levels), job.rows * pieces, pieces=pieces, piece_length=piece_length
    )
    for levels_left in range(levels, 0, -1):
        choices = (tuning.merge_ways // 4 * quarters for quarters in (2, 3, 4))
        ways = next(ways for ways in choices if ways**levels_left >= pieces)
        parameters = (*job.type_names, _THREADS, tuning.merge_ways)
        builder.launch(
            Kernel("sort/merge.hpp", "MergePieces", parameters, _THREADS),
            divide_up(job.total, _THREADS),
            columns=step(levels_left - 1).arguments,
            order=job.order.arguments,
            piece_length=piece_length,
            ways=ways,
        )
        piece_length, pieces = piece_length * ways, divide_up(pieces, ways)
