"""Calls on host arrays that don't fit their device. They are done in parts, and give the same bits.

A call is cut into smaller calls: between segments, else between rows. One long row is sorted as `distributed/` sorts,
with parts for ranks: sort each part into a run, cut the runs at exact splitters, and sort each share. The device
does all the comparing. The host only moves items, and adds offsets to indices.
"""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any

from dpsort import messages
from dpsort.arrays.library import BoundCall, Library
from dpsort.backends.host_copies import all_or_nothing, copy_arrays
from dpsort.backends.link import DeviceMemoryError, device_bytes, memory_limit
from dpsort.engine.definition import Arguments
from dpsort.ops.operation import Operation
from dpsort.out_of_core import quantiles, selections, sorts
from dpsort.out_of_core.calls import Call
from dpsort.out_of_core.job import Job, PartTooLargeError
from dpsort.out_of_core.rows import cut_between_rows
from dpsort.out_of_core.segments import cut_between_segments
from dpsort.out_of_core.temporaries import Temporaries

_FREE_SHARE = 7 / 8  # Loading kernels takes memory too.

ONE_ROW: dict[str, Callable[[Job, Call], None]] = {
    "sort": sorts.sort,
    "argsort": sorts.sort,
    "sort_with_indices": sorts.sort,
    "sort_by_key": sorts.sort,
    "lexsort": sorts.lexsort,
    "partition": sorts.partition,
    "argpartition": sorts.partition,
    "top_k": selections.top_k,
    "kth_value": selections.kth_value,
    "quantile": quantiles.quantile,
    "median": quantiles.quantile,
}
"""The operations that are done in parts, and how each serves a single row that doesn't fit."""


def run_in_parts(
    operation: Operation, arguments: Arguments, library: Library, whole: BoundCall, outputs: list[Any]
) -> None:
    """The arguments have been checked. The inputs change only once all results are complete."""
    link, arrays = whole.device.link, [*operation.arrays(arguments).values(), *outputs]
    needed = device_bytes(whole.scratch_bytes, arrays)
    if operation.name not in ONE_ROW:
        raise MemoryError(f"{link.shortage(needed)}; only sorts, selections and quantiles are done in parts")
    call = Call.of_views(operation, arguments, library, outputs)
    budget = min(memory_limit(), int(_FREE_SHARE * link.free_bytes()), whole.device.facts.allocation_bytes, needed - 1)
    messages.inform(f"{operation.name} is done in parts of up to {budget} bytes, since {link.shortage(needed)}")

    temporaries = Temporaries(sum(each.nbytes for each in arrays))
    results = [temporaries.like(each) for each in call.outputs] if whole.overwritten else call.outputs
    while True:
        try:
            with link.stream() as stream, closing(Job(whole.device, stream, budget, temporaries, _cut)) as job:
                job.serve(replace(call, outputs=results))
            break
        except DeviceMemoryError:  # Another program took memory meanwhile, or the driver gave no true count of it.
            budget //= 2
        except PartTooLargeError as error:
            raise MemoryError(f"{link.shortage(needed)}; {error}") from None
    if whole.overwritten:
        all_or_nothing(lambda: copy_arrays(list(zip(call.outputs, results, strict=True))))


def _cut(job: Job, call: Call) -> None:
    """Serves a call that doesn't fit."""
    one_row = ONE_ROW[call.operation.name]
    if call.arguments.get("segments") is not None:
        cut_between_segments(job, call, one_row)
    elif not cut_between_rows(job, call):
        one_row(job, call)
