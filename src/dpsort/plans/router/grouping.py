"""The launches of sycl/router/group_by_expert.hpp."""

from collections.abc import Sequence

from dpsort.plans.arguments import NULL
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.facts import LANES
from dpsort.plans.layout import Operand, Rows, simplified
from dpsort.plans.plan import Choice, Kernel, divide_up, round_up
from dpsort.plans.structs import DIGIT_VALUES
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.router import TABLE

_SETTINGS = ("ids.size", "ids.is_signed", "ids.shared_by", "block", "slices")


def plan_grouping(ids: Operand, experts: int, block: int, builder: PlanBuilder, outputs: Sequence[Operand]) -> Choice:
    tuning, slices = row_for(TABLE, builder.facts), divide_up(experts, DIGIT_VALUES)
    threads = min(tuning.grouping_threads, builder.facts.max_threads)
    # Every group sums the counts of all, so there are no more groups than compute units.
    most_parts = max(builder.facts.compute_units // slices, 1)
    parts = min(max(divide_up(ids.size, tuning.least_grouped_part), 1), most_parts)
    groups, subgroups = parts * slices, threads // LANES
    order, offsets, block_experts = (builder.write_rows(each, 0) if each.size else Rows() for each in outputs)
    arguments = {
        "ids": builder.read_integers(ids, None, preserve=True),
        "size": ids.size,
        "experts": experts,
        "block": block,
        "capacity": outputs[0].size,
        "parts": parts,
        "slices": slices,
        "stretch": round_up(divide_up(ids.size, parts * subgroups), LANES),
        "counts": builder.scratch(4 * DIGIT_VALUES * groups) if groups > 1 else NULL,
        "order": order,
        "offsets": offsets,
        "block_experts": block_experts,
    }
    kernel = Kernel("router/group_by_expert.hpp", "GroupByExpert", (threads,), threads)
    arguments, compiled_in = simplified(arguments), _SETTINGS if tuning.specializes else ()
    if groups > 1:
        builder.launch(kernel, groups, compiled_in, **arguments, only_counts=True)
    padding_groups = min(divide_up(outputs[0].size - ids.size + 1, threads), DIGIT_VALUES // subgroups)
    builder.launch(kernel, groups if groups > 1 else padding_groups, compiled_in, **arguments, only_counts=False)
    reason = "one work-group takes all ids" if groups == 1 else f"{parts} parts of the ids are counted first"
    return Choice("counting", reason)
