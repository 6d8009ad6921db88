"""The onesweep and the one-work-group sort with the explicit-SIMD kernels of sycl/esimd/."""

from dpsort.plans.builder import PlanBuilder
from dpsort.plans.facts import DeviceFacts
from dpsort.plans.plan import Kernel, bits_type
from dpsort.plans.sort import on_chip, onesweep
from dpsort.plans.sort.ranking import DIGIT_VALUES
from dpsort.plans.sort.residency import request_for_tickets
from dpsort.plans.sort.sweeps import SegmentedSweeps, histogram_counters
from dpsort.plans.sort.task import RowSort
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.esimd import TABLE, EsimdTuning
from dpsort.plans.tuning.sort import SortTuning, TileShape

ARCHITECTURES = ("pvc", "pvc_vg")
THREADS = 64

_RANKING_BYTES = 2 * DIGIT_VALUES * (THREADS + 8) + 4 * THREADS
_SLACK_BYTES = 256  # For the few scalars behind the arrays.


def plan(builder: PlanBuilder, tuning: SortTuning, task: RowSort) -> None:
    facts = builder.facts
    if facts.architecture not in ARCHITECTURES:
        found = f"is {facts.architecture}" if facts.architecture else "is none of them"
        raise ValueError(f"method 'esimd' runs on the Intel GPUs {', '.join(ARCHITECTURES)}; {facts.name} {found}")
    items = _tuning(facts).on_chip_items
    if task.length > THREADS * items:
        onesweep.plan(builder, tuning, task, _EsimdSweeps)
        return
    local_bytes = _RANKING_BYTES + THREADS * items * (task.order.key_size + on_chip.PLACE_BYTES) + _SLACK_BYTES
    parameters = (task.order.type_name, items)
    kernel = Kernel("esimd/on_chip.hpp", "EsimdOnChipSort", parameters, THREADS, local_bytes, explicit_simd=True)
    on_chip.launch(builder, kernel, task)


def _tuning(facts: DeviceFacts) -> EsimdTuning:
    return row_for(TABLE, facts)


class _EsimdSweeps(SegmentedSweeps):
    carried_sizes = (1, 2, 4, 8)

    def _tile_shape(self, register_bytes: int) -> TileShape:
        items = _tuning(self._builder.facts).sweep_items
        return TileShape(THREADS, items[min(size for size in items if size >= register_bytes)])

    def _histogram_kernel(self) -> Kernel:
        copies, local_bytes = histogram_counters(self._order, _tuning(self._builder.facts).histogram_bytes)
        parameters = (self._order.type_name, self.count_type, copies)
        return Kernel("esimd/histogram.hpp", "EsimdHistogram", parameters, THREADS, local_bytes, explicit_simd=True)

    def _sweep_kernel(self) -> Kernel:
        tile_bytes = self.tile_size * (self._order.key_size + self._value_size)
        return Kernel(
            "esimd/sweep.hpp",
            "EsimdSweep",
            (self._order.type_name, bits_type(self._value_size), self.count_type, self._shape.items),
            THREADS,
            _RANKING_BYTES + tile_bytes + DIGIT_VALUES * self._count_size + _SLACK_BYTES,
            explicit_simd=True,
            progress=request_for_tickets(self._builder.facts),
        )
