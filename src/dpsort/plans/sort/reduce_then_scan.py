"""The radix sort of sycl/sort/reduce_then_scan/: a count and a scatter for each digit."""

from dpsort.plans.builder import PlanBuilder
from dpsort.plans.c_types import U32
from dpsort.plans.facts import DeviceFacts
from dpsort.plans.local_memory import local_bytes
from dpsort.plans.plan import Kernel, divide_up, round_up
from dpsort.plans.sort.columns import ColumnSort
from dpsort.plans.sort.policies import SUBGROUP_STEP, ScatterPolicy, TilePolicy
from dpsort.plans.structs import DIGIT_BITS, DIGIT_VALUES
from dpsort.plans.tuning.sort import SortTuning, TileShape, for_size

_SECTOR_BYTES = 32
_EVENING_WAVES = 4  # Where the rows' shares can't just fill the device, so many for each unit even that out.
_LEAST_FILL = 0.9


def objection(tuning: SortTuning, job: ColumnSort) -> str:
    if not tuning.scatter_tiles or job.segments:
        return "on GPUs, with no segments or lengths"
    limit = tuning.narrow_count_limit
    return f"rows of up to {limit} keys, got {job.length}" if job.length > limit else ""


def pays(tuning: SortTuning, facts: DeviceFacts, job: ColumnSort) -> bool:
    """Whether it beats onesweep, though it reads the keys twice in each pass.

    One pass over a few tiles does so anywhere, in half the launches. Otherwise the second read must come from the
    cache, or be small beside the values.
    """
    if objection(tuning, job):
        return False
    if job.digit_passes == 1 and job.total <= facts.compute_units * _shape(tuning, job).size:
        return True
    has_small_keys = 2 * job.keys.size <= job.values.size and tuning.most_reduced_keys > 0
    return has_small_keys or job.total <= tuning.most_reduced_keys


def plan(builder: PlanBuilder, tuning: SortTuning, job: ColumnSort) -> None:
    size = _share_size(tuning, builder.facts, job)
    shares = job.rows * divide_up(job.length, size)
    counts, varying_digits = (builder.scratch(shares * words * U32.size) for words in (DIGIT_VALUES, 1))
    job = job.with_buffers_for_passes(builder)
    for number in range(job.passes):
        for kernel in (_count_kernel(tuning, job), _scatter_kernel(tuning, builder.facts, job)):
            builder.launch(
                kernel,
                shares,
                columns=job.arguments,
                counts=counts,
                varying_digits=varying_digits,
                order=job.order.arguments,
                shares_per_row=divide_up(job.length, size),
                share_size=size,
                shift=job.order.first_bit + min(number, job.digit_passes - 1) * DIGIT_BITS,
                opaque_zero=0,
                in_place=job.in_place,
                prefetches=job.total <= tuning.most_reduced_keys,
                **{"pass": number},
            )


def _share_size(tuning: SortTuning, facts: DeviceFacts, job: ColumnSort) -> int:
    units = facts.compute_units
    fills_one_wave = units // job.rows * job.rows >= _LEAST_FILL * units
    per_row = max((1 if fills_one_wave else _EVENING_WAVES) * units // job.rows, 1)
    return max(round_up(divide_up(job.length, per_row), SUBGROUP_STEP), tuning.least_share)


def _count_kernel(tuning: SortTuning, job: ColumnSort) -> Kernel:
    threads = tuning.histogram_threads
    return Kernel("sort/reduce_then_scan/count_shares.hpp", "CountShares", (job.order.type_name, threads), threads)


def _shape(tuning: SortTuning, job: ColumnSort) -> TileShape:
    return for_size(tuning.scatter_tiles, job.register_bytes) or tuning.scatter_tiles[max(tuning.scatter_tiles)]


def _scatter_kernel(tuning: SortTuning, facts: DeviceFacts, job: ColumnSort) -> Kernel:
    """It writes whole sectors if local memory has room for the carries."""
    shape = _shape(tuning, job)
    tile = TilePolicy(shape.threads, shape.items, DIGIT_BITS, tuning.atomic_ranking)

    def kernel(sector_items: int) -> Kernel:
        parameters = (*job.type_names, ScatterPolicy(tile, sector_items, tuning.summed_shares))
        return shape.kernel("sort/reduce_then_scan/scatter_shares.hpp", "ScatterShares", parameters)

    narrowest = min(job.keys.size, job.values.size or job.keys.size)
    carrying = kernel(min(_SECTOR_BYTES // narrowest, tuning.most_sector_items))
    return carrying if local_bytes(facts, carrying) <= facts.local_bytes else kernel(1)
