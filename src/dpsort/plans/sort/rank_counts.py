"""The launch of sycl/sort/count_ranks.hpp."""

from collections.abc import Sequence

from dpsort.plans.builder import PlanBuilder
from dpsort.plans.key_order import KeyOrder
from dpsort.plans.layout import Operand
from dpsort.plans.plan import Choice, Kernel, divide_up

_THREADS = 256


def plan_rank_counts(
    order: KeyOrder,
    x: Operand,
    prefixes: Operand,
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
        length=x.shape[1],
        prefixes=builder.read_rows(prefixes, 2, preserve=True),
        prefixes_per_row=prefixes.shape[1],
        probes=outputs[0].size,
        digit_bits=bits,
        shift=shift,
        counts=builder.write_rows(outputs[0], 2),
    )
    return Choice("bisection", "a thread searches the row for each probe")
