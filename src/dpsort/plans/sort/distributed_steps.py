"""The launches of sycl/sort/count_ranks.hpp and indices_in_whole.hpp."""

from collections.abc import Sequence

from dpsort.plans.arguments import u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.key_order import KeyOrder
from dpsort.plans.layout import IndexRows, Operand
from dpsort.plans.plan import Choice, Kernel, divide_up

_THREADS = 256


def plan_rank_counts(
    order: KeyOrder,
    x: Operand,
    buckets: Operand,
    shift: int,
    bits: int,
    builder: PlanBuilder,
    outputs: Sequence[Operand],
) -> Choice:
    builder.launch_striding(
        Kernel("sort/count_ranks.hpp", "CountRanks", (order.type_name, _THREADS), _THREADS),
        divide_up(outputs[0].size, _THREADS),
        order=order.arguments,
        sorted=builder.read_rows(x, 1, preserve=True),
        length=u64(x.shape[1]),
        buckets=builder.read_rows(buckets, 2, preserve=True),
        buckets_per_row=u64(buckets.shape[1]),
        probes=u64(outputs[0].size),
        digit_bits=bits,
        shift=shift,
        counts=builder.write_rows(outputs[0], 2),
        count_bytes=outputs[0].dtype.size,
    )
    return Choice("bisection", "a thread searches a bucket for each probe")


def plan_indices_in_whole(
    order: Operand, indices_in_parts: Operand, runs: Operand, builder: PlanBuilder, outputs: Sequence[Operand]
) -> Choice:
    def read(indices: Operand) -> IndexRows:
        return IndexRows(builder.read_rows(indices, 0, preserve=True), wide=indices.dtype.size == 8)

    builder.launch_striding(
        Kernel("sort/indices_in_whole.hpp", "IndicesInWhole", (_THREADS,), _THREADS),
        divide_up(order.size, _THREADS),
        order=read(order),
        indices_in_parts=read(indices_in_parts),
        length=u64(order.size),
        runs=builder.read_rows(runs, 1, preserve=True),
        run_count=runs.shape[0],
        result=builder.write_rows(outputs[0], 0),
    )
    return Choice("gather", "a thread fetches each index, and finds its part")
