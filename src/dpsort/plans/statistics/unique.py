"""Plans `unique`: a sort, and the launches of sycl/statistics/unique.hpp."""

from typing import Any

from dpsort.dtypes import KEY_TYPES
from dpsort.plans.arguments import NULL, u64
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.counters import launch_zero
from dpsort.plans.key_order import key_order
from dpsort.plans.layout import IndexRows, Operand, Rows
from dpsort.plans.plan import Address, Choice, Kernel, bits_type, divide_up
from dpsort.plans.sort import plan_sort
from dpsort.plans.sort.columns import scratch_indices
from dpsort.plans.sort.task import Payload, RowSort
from dpsort.plans.statistics.requested_ranks import launch_over_items
from dpsort.plans.tuning import row_for, sort, statistics
from dpsort.plans.tuning.sort import TileShape

_HEADER = "statistics/unique.hpp"
_SETS_PER_THREAD = 8
_SCATTERING = TileShape(256, 16)


def plan_unique(builder: PlanBuilder, x: Operand, outputs: dict[str, Operand], equal_nan: bool, pads: bool) -> Choice:
    """`outputs` has "values" and "total", and any of "firsts", "inverse" and "counts"."""
    tuning, sorting = row_for(statistics.TABLE, builder.facts), row_for(sort.TABLE, builder.facts)
    count_size, tile = 4 if x.size <= sorting.narrow_count_limit else 8, tuning.unique_tile
    size, tiles = outputs["values"].size, divide_up(x.size, tile.size)
    written = {name: builder.write_rows(each, None) for name, each in outputs.items() if each.size}

    def integers(name: str) -> IndexRows:
        return IndexRows(written.get(name, Rows()), wide=outputs["total"].dtype.size == 8)

    task = RowSort(key_order(x.dtype, descending=False), 1, x.size, None, builder.read_rows(x, None))
    task = task._replace(sorted_keys=builder.scratch_rows(1, x.size * x.dtype.size))
    task = task._replace(indices=scratch_indices(builder, task) if written.keys() & {"firsts", "inverse"} else None)
    with builder.passing_scratch():
        choice = plan_sort(builder, task) if x.size else Choice("none", "there are no keys")

    counters = builder.scratch((2 + tiles) * count_size)
    launch_zero(builder, counters, (2 + tiles) * count_size)
    results: dict[str, Any] = {name: integers(name) for name in ("firsts", "inverse", "counts")}
    results |= {"size": u64(size), "values": written.get("values", Rows()), "total": counters}
    results["starts"] = builder.scratch((min(size, x.size) + 1) * count_size * ("counts" in written))
    share = tuning.scattered_l2_share
    is_uncached = share is not None and x.size * outputs["total"].dtype.size > share * builder.facts.l2_bytes
    sets = builder.scratch(4 * x.size) if "inverse" in written and is_uncached and count_size == 4 else None
    if x.size:
        parts = 2 if x.dtype.kind == "complex" else 1
        order = key_order(KEY_TYPES[f"float{4 * x.dtype.size}"] if parts == 2 else x.dtype, descending=False)
        parameters = (order.type_name, parts, bits_type(count_size), tile.threads, tile.items)
        builder.launch(
            tile.kernel(_HEADER, "NumberSets", parameters),
            tiles,
            order=order.arguments,
            nans_are_equal=equal_nan,
            sorted=(task.sorted_keys or Rows()).base,
            sorted_indices=task.indices or IndexRows(),
            length=u64(x.size),
            scan={
                "ticket": counters.plus(count_size),
                "status": counters.plus(2 * count_size),
                "tiles": tiles,
                "patience": u64(sorting.patience),
                "goes_backwards": sorting.tile_order == "reverse",
            },
            results=results,
            sets=sets or NULL,
        )
    if sets and task.indices:
        _scatter_in_parts(builder, x.size, task.indices.rows, sets, results["inverse"])
    finish = Kernel(_HEADER, "FinishSets", (bits_type(count_size), tuning.threads), tuning.threads)
    fields = {
        "results": results,
        "key_size": x.dtype.size,
        "length": u64(x.size),
        "pads": pads,
        "total": integers("total"),
    }
    launch_over_items(builder, tuning, finish, size, _SETS_PER_THREAD, **fields)
    return choice


def _scatter_in_parts(builder: PlanBuilder, length: int, indices: Rows, sets: Address, inverse: IndexRows) -> None:
    """A stray write that misses the cache costs a read and a write of memory, which is more than a sort's passes do."""
    word, low = KEY_TYPES["uint32"], (_SCATTERING.size - 1).bit_length()
    grouped_indices, grouped_sets = builder.scratch(4 * length), builder.scratch(4 * length)
    payload = Payload(*(Operand("sets", each, word, (length,), (4,)) for each in (sets, grouped_sets)))
    order = key_order(word, descending=False, bits=(low, max(int((length - 1).bit_length()), low + 1)))
    plan_sort(builder, RowSort(order, 1, length, None, indices, Rows(grouped_indices), payloads=(payload,)))
    kernel = _SCATTERING.kernel(_HEADER, "ScatterSets", _SCATTERING[:2])
    fields = {"indices": grouped_indices, "sets": grouped_sets, "length": length, "inverse": inverse}
    builder.launch(kernel, divide_up(length, _SCATTERING.size), **fields)
