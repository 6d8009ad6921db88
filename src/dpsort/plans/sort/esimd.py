"""The onesweep and the one-work-group sort with the explicit-SIMD kernels of sycl/esimd/."""

from dpsort.plans.arguments import u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.counters import Counters
from dpsort.plans.facts import DeviceFacts
from dpsort.plans.layout import IndexRows, Rows
from dpsort.plans.local_memory import ESIMD_THREADS
from dpsort.plans.plan import Choice, Kernel, bits_type
from dpsort.plans.sort.columns import ColumnSort, sort_columns
from dpsort.plans.sort.gather import Gather, launch_gather, prepare_gather
from dpsort.plans.sort.onesweep import Onesweep
from dpsort.plans.sort.sweeps import histogram_copies
from dpsort.plans.sort.task import RowSort
from dpsort.plans.structs import DIGIT_VALUES
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.esimd import TABLE, EsimdTuning
from dpsort.plans.tuning.sort import SortTuning, TileShape

ARCHITECTURES = ("pvc", "pvc_vg")

_CHOICE = Choice("esimd", "asked for")
_CARRIED_SIZES = (1, 2, 4, 8)


def plan(builder: PlanBuilder, tuning: SortTuning, task: RowSort) -> Choice:
    facts = builder.facts
    if facts.architecture not in ARCHITECTURES:
        found = f"is {facts.architecture}" if facts.architecture else "is none of them"
        raise ValueError(f"method 'esimd' runs on the Intel GPUs {', '.join(ARCHITECTURES)}; {facts.name} {found}")
    if task.segments or task.order.type_name.startswith("Complex"):
        raise ValueError("method 'esimd' sorts real keys, with no segments or lengths")

    def sweep(job: ColumnSort) -> Choice:
        _EsimdOnesweep(builder, tuning, job, Counters(builder)).launch_rows()
        return _CHOICE

    items = _tuning(facts).on_chip_items
    if task.length > ESIMD_THREADS * items:
        return sort_columns(builder, task, sweep, _CARRIED_SIZES)
    _sort_on_chip(builder, task, items)
    return _CHOICE


def _sort_on_chip(builder: PlanBuilder, task: RowSort, items: int) -> None:
    """The kernel moves the first payload itself."""
    parameters = (task.order.type_name, items)
    first, *others = [prepare_gather(builder, task, payload) for payload in task.payloads] or [Gather()]
    indices = IndexRows(builder.scratch_rows(task.rows, 4 * task.length)) if others else task.indices or IndexRows()
    builder.launch_striding(
        Kernel("esimd/on_chip.hpp", "EsimdOnChipSort", parameters, ESIMD_THREADS, explicit_simd=True),
        task.rows,
        keys=task.keys,
        values=first.source,
        sorted_keys=task.sorted_keys or Rows(),
        sorted_values=first.target,
        indices=indices,
        value_items=first.items,
        order=task.order.arguments,
        first_bit=task.order.first_bit,
        length=task.length,
        rows=u64(task.rows),
    )
    for gather in others:
        launch_gather(builder, task.rows, task.length, gather, indices)


def _tuning(facts: DeviceFacts) -> EsimdTuning:
    return row_for(TABLE, facts)


class _EsimdOnesweep(Onesweep):
    def _strides(self) -> bool:
        return False

    def _tile_shape(self, register_bytes: int) -> TileShape:
        items = _tuning(self._builder.facts).sweep_items
        return TileShape(ESIMD_THREADS, items[min(size for size in items if size >= register_bytes)])

    def _histogram_kernel(self) -> Kernel:
        order, budget = self._job.order, _tuning(self._builder.facts).histogram_bytes
        copies = histogram_copies(order.key_size * DIGIT_VALUES, budget)
        parameters = (order.type_name, bits_type(self.count_size), copies)
        return Kernel("esimd/histogram.hpp", "EsimdHistogram", parameters, ESIMD_THREADS, explicit_simd=True)

    def _kernel(self, turns: str) -> Kernel:
        parameters = (*self._job.type_names, bits_type(self.count_size), self.shape.items)
        return Kernel("esimd/sweep.hpp", "EsimdSweep", parameters, ESIMD_THREADS, explicit_simd=True)
