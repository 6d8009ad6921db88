"""Plans `group_by_expert`: a sort, and the launches of sycl/router/group_by_expert.hpp."""

from collections.abc import Sequence
from typing import Any

from dpsort.dtypes import KEY_TYPES
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.key_order import key_order
from dpsort.plans.layout import IndexRows, Operand, Rows, simplified
from dpsort.plans.plan import Choice, Kernel, divide_up
from dpsort.plans.sort import plan_sort
from dpsort.plans.sort.task import RowSort
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.router import TABLE

_HEADER = "router/group_by_expert.hpp"
_SETTINGS = ("ids.size", "ids.is_signed", "ids.shared_by", "layout.block")
_THREADS = 256
_GROUPS_PER_UNIT = 8
_LANES_PER_EXPERT = 8
_PART_BYTES = 8


def plan_grouping(ids: Operand, experts: int, block: int, builder: PlanBuilder, outputs: Sequence[Operand]) -> Choice:
    tuning = row_for(TABLE, builder.facts)
    order, offsets, block_experts = (builder.write_rows(each, 0) if each.size else Rows() for each in outputs)
    layout = {
        "size": ids.size,
        "experts": experts,
        "block": block,
        "capacity": outputs[0].size,
        **simplified({"order": order, "offsets": offsets, "block_experts": block_experts}),
    }
    id_rows = simplified(builder.read_integers(ids, None, preserve=True))
    compiled_in, tile = _SETTINGS if tuning.specializes else (), tuning.few_ids
    writers = outputs[0].size + _LANES_PER_EXPERT * experts
    if ids.size > tile.size:
        return _sort_and_lay_out(builder, id_rows, layout, writers, compiled_in)
    kernel = tile.kernel(_HEADER, "GroupFewIds", (tile.threads, tile.items))
    slices = divide_up(experts, tile.threads - 1)
    groups = slices * max(min(divide_up(writers, tile.threads), builder.facts.compute_units) // slices, 1)
    builder.launch(kernel, groups, compiled_in, ids=id_rows, layout=layout)
    return Choice("on_chip", f"{ids.size} ids fit the {tile.size} that one work-group sorts and lays out")


def _sort_and_lay_out(
    builder: PlanBuilder, ids: dict[str, Any], layout: dict[str, Any], writers: int, compiled_in: Sequence[str]
) -> Choice:
    def launch(name: str, threads: int, **fields: Any) -> None:
        groups = min(divide_up(threads, _THREADS), builder.facts.compute_units * _GROUPS_PER_UNIT)
        builder.launch(Kernel(_HEADER, name, (_THREADS,), _THREADS), groups, compiled_in, **fields)

    size, experts = layout["size"], layout["experts"]
    sorted_keys, positions = builder.scratch(2 * size), builder.scratch(4 * size)
    with builder.passing_scratch():
        keys = builder.scratch(2 * size)
        launch("ClampIds", size, ids=ids, size=size, experts=experts, keys=keys)
        order = key_order(KEY_TYPES["uint16"], descending=False, bits=(0, experts.bit_length()))
        task = RowSort(order, 1, size, None, Rows(keys), Rows(sorted_keys), IndexRows(Rows(positions)))
        choice = plan_sort(builder, task)

    slices = experts // (_THREADS - 1) + 1
    fields = {
        "sorted": {"keys": sorted_keys, "positions": positions},
        "layout": layout,
        "parts": builder.scratch(_PART_BYTES * (experts + 1)),
        "slice_sizes": builder.scratch(4 * slices),
    }
    builder.launch(Kernel(_HEADER, "FindExperts", (_THREADS,), _THREADS), slices, compiled_in, **fields)
    launch("WriteExperts", writers, **fields)
    return choice
