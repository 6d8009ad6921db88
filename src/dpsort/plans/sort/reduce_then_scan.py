"""The radix sort of sycl/sort/reduce_then_scan/: a count and a scatter for each digit."""

from typing import Any

from dpsort.plans.arguments import NULL, Pointer, u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.c_types import U32
from dpsort.plans.counters import Counters
from dpsort.plans.facts import LANES, DeviceFacts
from dpsort.plans.local_memory import local_bytes
from dpsort.plans.plan import Address, Kernel, divide_up, round_up
from dpsort.plans.sort.columns import ColumnSort
from dpsort.plans.sort.policies import ScatterPolicy, TilePolicy
from dpsort.plans.structs import DIGIT_BITS, DIGIT_VALUES, SEGMENT, TABLES_IN_USE
from dpsort.plans.tuning.sort import SortTuning, TileShape, tile_for

_SECTOR_BYTES = 32
_SHARE_BYTES = (DIGIT_VALUES + 1) * U32.size  # Its counts, and its varying digits.
_SHARE_STEP = 4 * LANES  # A sub-group's step through a tile.
_EVENING_WAVES = 4  # Where shares can't be even, or can't just fill the device, so many for each unit even that out.
_LEAST_FILL = 0.9
_PROGRESS_WORDS = 2


def objection(tuning: SortTuning, job: ColumnSort) -> str:
    if not tuning.scatter_tiles:
        return "on GPUs alone"
    limit = tuning.narrow_count_limit
    return f"rows of up to {limit} keys, got {job.length}" if job.length > limit else ""


def pays(tuning: SortTuning, facts: DeviceFacts, job: ColumnSort) -> bool:
    """Whether it beats onesweep. One pass over a few tiles does so anywhere, in half the launches."""
    if objection(tuning, job):
        return False
    is_short_pass = job.digit_passes == 1 and job.total <= facts.compute_units * _shape(tuning, job).size
    return is_short_pass or job.total <= tuning.most_reduced_keys


def plan(builder: PlanBuilder, tuning: SortTuning, job: ColumnSort) -> None:
    units = builder.facts.compute_units
    fills_one_wave = units // job.rows * job.rows >= _LEAST_FILL * units
    size = _share_size(tuning, job.length, units // job.rows if fills_one_wave else _EVENING_WAVES * units // job.rows)
    shares = divide_up(job.length, size)
    memory = builder.scratch(job.rows * shares * _SHARE_BYTES)
    job = job.with_buffers_for_passes(builder)
    unlisted = {"segments": NULL, "segment_of_tile": NULL, "in_use": NULL, "tile_size": size}
    for phase in range(2 * job.passes):
        phases = _phases(phase, phase + 1, NULL, 0)
        _launch(builder, tuning, job, job.rows * shares, memory, listed=unlisted, shares_per_row=shares, phases=phases)


class ListedReduceThenScan:
    """For segments that kernels list. One launch takes all phases, and ends at once if the list is empty."""

    def __init__(self, builder: PlanBuilder, tuning: SortTuning, job: ColumnSort, counters: Counters) -> None:
        self._builder, self._tuning, self._job, self._counters = builder, tuning, job, counters
        waves = _EVENING_WAVES if job.rows > 1 or job.segments else 1
        self._share_size = _share_size(tuning, job.total, waves * builder.facts.compute_units)

    def listed_bytes(self, most: int) -> int:
        return self._most_shares(most) * _SHARE_BYTES

    def list_for(self, most: int, memory: Address) -> dict[str, Any]:
        self._shares, self._memory = self._most_shares(most), memory
        self._listed = {
            "segments": self._builder.scratch(most * SEGMENT.size),
            "segment_of_tile": self._builder.scratch(self._shares * U32.size),
            "in_use": self._counters.take(TABLES_IN_USE.size // U32.size),
            "tile_size": self._share_size,
        }
        return self._listed

    def launch_listed(self, passes: int) -> None:
        # A group may have to wait for as long as a share takes.
        patience = self._tuning.patience * divide_up(self._share_size, self._tuning.least_share)
        phases = _phases(0, 2 * passes, self._counters.take(2 * passes * _PROGRESS_WORDS), patience)
        arguments = {"listed": self._listed, "shares_per_row": 0, "phases": phases}
        _launch(self._builder, self._tuning, self._job, self._shares, self._memory, **arguments)

    def _most_shares(self, segments: int) -> int:
        return self._job.total // self._share_size + segments


def _share_size(tuning: SortTuning, length: int, shares: int) -> int:
    return max(round_up(divide_up(length, max(shares, 1)), _SHARE_STEP), tuning.least_share)


def _phases(first: int, end: int, progress: Pointer, patience: int) -> dict[str, Any]:
    return {"first": first, "end": end, "progress": progress, "patience": u64(patience)}


def _launch(
    builder: PlanBuilder, tuning: SortTuning, job: ColumnSort, shares: int, memory: Address, **arguments: Any
) -> None:
    builder.launch(
        _kernel(tuning, builder.facts, job),
        min(shares, builder.facts.compute_units),
        columns=job.arguments,
        counts=memory,
        varying_digits=memory.plus(shares * DIGIT_VALUES * U32.size),
        order=job.order.arguments,
        first_bit=job.order.first_bit,
        digit_passes=job.digit_passes,
        in_place=job.in_place,
        opaque_zero=0,
        prefetches=tuning.prefetches,
        **arguments,
    )


def _shape(tuning: SortTuning, job: ColumnSort) -> TileShape:
    return tile_for(tuning.scatter_tiles, job.register_bytes) or tuning.scatter_tiles[max(tuning.scatter_tiles)]


def _kernel(tuning: SortTuning, facts: DeviceFacts, job: ColumnSort) -> Kernel:
    """It writes whole sectors if local memory has room for the carries."""
    shape = _shape(tuning, job)
    tile = TilePolicy(shape.threads, shape.items, DIGIT_BITS, tuning.atomic_ranking)

    def kernel(sector_items: int) -> Kernel:
        parameters = (*job.type_names, ScatterPolicy(tile, sector_items, tuning.depth))
        return shape.kernel("sort/reduce_then_scan/reduce_then_scan.hpp", "ReduceThenScan", parameters)

    narrowest = min(job.keys.size, job.values.size or job.keys.size)
    carrying = kernel(min(_SECTOR_BYTES // narrowest, tuning.most_sector_items))
    return carrying if local_bytes(facts, carrying) <= facts.local_bytes else kernel(1)
