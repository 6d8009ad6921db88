"""The histogram, the choice of passes and the sweeps, over segments that an earlier kernel has described."""

import itertools
import math
from dataclasses import replace
from typing import ClassVar, NamedTuple

from dpsort.plans.builder import PlanBuilder
from dpsort.plans.key_order import KeyOrder
from dpsort.plans.plan import Address, Kernel, bits_type, divide_up, round_up
from dpsort.plans.sort.ranking import DIGIT_BITS, DIGIT_VALUES, LANES, ranking_bytes
from dpsort.plans.sort.residency import request_for_tickets, resident_groups
from dpsort.plans.tuning.sort import SortTuning, TileShape

_SEGMENT_BYTES = 64
_MAX_KEYS_PER_HISTOGRAM_GROUP = 2**31
_GOLDEN_SECTION = 0.618


class SegmentTables(NamedTuple):
    """Mirrors SegmentTables in sycl/sort/segments.hpp."""

    segments: Address
    segment_of_tile: Address | int
    digit_counts: Address
    status: Address
    digit_passes: int
    tiles: int


class SweepScratch(NamedTuple):
    shared: SegmentTables
    segment_count: int
    tickets: Address


def histogram_counters(order: KeyOrder, budget: int) -> tuple[int, int]:
    """How many copies of its counters a histogram keeps within `budget` bytes, and the bytes that they take."""
    copy_bytes = 4 * DIGIT_VALUES * order.key_size
    copies = max(1, min(LANES, budget // copy_bytes))
    return copies, copies * copy_bytes


class SegmentedSweeps:
    """With the SYCL kernels. The ESIMD form overrides the tile shape and the two kernels."""

    carried_sizes: ClassVar[tuple[int, ...]] = (1, 2, 4, 8, 16)

    def __init__(
        self, builder: PlanBuilder, tuning: SortTuning, order: KeyOrder, value_size: int, longest: int, in_place: bool
    ) -> None:
        self._builder = builder
        self._tuning = tuning
        self._order = order
        self._value_size = value_size
        self._in_place = in_place
        self._count_size = 4 if longest < tuning.narrow_count_limit else 8
        if self._count_size == 8 and not builder.facts.has_atomic64:
            limit = tuning.narrow_count_limit
            raise ValueError(f"{builder.facts.name} lacks the 64-bit atomics needed to sort rows of {limit} or more")
        register_bytes = max(order.key_size, 4) + (value_size and max(value_size, 4))
        if self._count_size == 8:
            register_bytes = max(register_bytes, tuning.wide_count_tile)
        self._shape = self._tile_shape(register_bytes)
        self._digit_passes = max(divide_up(order.bit_count, DIGIT_BITS), 1)
        self.passes = round_up(self._digit_passes, 2) if in_place else self._digit_passes
        self.tile_size = self._shape.size
        self.count_type = bits_type(self._count_size)

    def allocate(self, segments: int, tiles: int) -> SweepScratch:
        scratch = self._builder.scratch
        digit_row_bytes = DIGIT_VALUES * self._count_size
        tables = SegmentTables(
            segments=scratch(segments * _SEGMENT_BYTES),
            segment_of_tile=scratch(4 * tiles) if segments > 1 else 0,
            digit_counts=scratch(segments * self._digit_passes * digit_row_bytes),
            status=scratch((tiles - segments) * digit_row_bytes),
            digit_passes=self._digit_passes,
            tiles=tiles,
        )
        return SweepScratch(tables, segments, tickets=scratch(4 * self.passes))

    def launch(self, scratch: SweepScratch, *, keep_keys: bool, widen_values: bool) -> None:
        tables, order, tuning = scratch.shared, self._order, self._tuning
        self._launch_histogram(tables)
        choose = Kernel("sort/choose_passes.hpp", "ChoosePasses", (self.count_type, 8), DIGIT_VALUES, local_bytes=528)
        self._builder.launch(choose, scratch.segment_count, tables=tables, in_place=self._in_place)
        sweep = self._sweep_kernel()
        groups = min(tables.tiles, resident_groups(self._builder.facts, sweep)) if sweep.persistent else tables.tiles
        for number in range(self.passes):
            ticket = 0 if tuning.tile_order == "launch" or sweep.persistent else scratch.tickets.plus(4 * number)
            self._builder.launch(
                sweep,
                groups,
                tables=tables,
                schedule={"ticket": ticket, "step": self._tile_step(tables.tiles)},
                order=order.arguments,
                shift=order.first_bit + number * DIGIT_BITS,
                patience=tuning.patience,
                prefetch_distance=int(tuning.prefetch_lead * self._builder.facts.compute_units),
                opaque_zero=0,
                keep_keys=keep_keys,
                widen_values=widen_values,
                **{"pass": number},
            )

    def _launch_histogram(self, tables: SegmentTables) -> None:
        order, tuning = self._order, self._tuning
        groups = self._builder.facts.compute_units * tuning.histogram_groups_per_unit
        tiles_per_group = min(divide_up(tables.tiles, groups), _MAX_KEYS_PER_HISTOGRAM_GROUP // self.tile_size)
        self._builder.launch(
            self._histogram_kernel(),
            divide_up(tables.tiles, tiles_per_group),
            tables=tables,
            order=order.arguments,
            first_bit=order.first_bit,
            tile_size=self.tile_size,
            tiles_per_group=tiles_per_group,
        )

    def _tile_shape(self, register_bytes: int) -> TileShape:
        shapes = self._tuning.sweep_tiles
        return shapes[min(size for size in shapes if size >= register_bytes)]

    def _histogram_kernel(self) -> Kernel:
        copies, local_bytes = histogram_counters(self._order, self._tuning.histogram_bytes)
        threads = self._tuning.histogram_threads
        parameters = (self._order.type_name, self.count_type, threads, copies)
        return Kernel("sort/histogram.hpp", "DigitHistogram", parameters, threads, local_bytes)

    def _sweep_kernel(self) -> Kernel:
        facts, wanted = self._builder.facts, self._tuning.persistent
        persistent = facts.progress == "concurrent" if wanted is None else wanted
        kernel = self._tile_kernel()
        progress = facts.progress if persistent else request_for_tickets(facts)
        return replace(kernel, parameters=(*kernel.parameters, persistent), persistent=persistent, progress=progress)

    def _tile_kernel(self) -> Kernel:
        shape, tuning = self._shape, self._tuning
        types = (self._order.type_name, bits_type(self._value_size), self.count_type)
        if shape.threads == 1:
            return Kernel("sort/serial_sweep.hpp", "SerialSweep", (*types, shape.size), threads=1)
        parameters = (*types, shape.threads, shape.items, tuning.lookback_window, tuning.atomic_ranking)
        tile_bytes = shape.size * (self._order.key_size + self._value_size)
        local_bytes = tile_bytes + ranking_bytes(shape.threads) + DIGIT_VALUES * self._count_size + _SEGMENT_BYTES
        return Kernel("sort/sweep.hpp", "Sweep", parameters, shape.threads, local_bytes, shape.resident_groups)

    def _tile_step(self, tiles: int) -> int:
        if self._tuning.tile_order == "reverse":
            return 2 * tiles - 1
        if self._tuning.tile_order == "shuffled":
            steps = itertools.count(max(2, int(tiles * _GOLDEN_SECTION)))
            return next(step for step in steps if math.gcd(step, tiles) == 1)
        return 1
