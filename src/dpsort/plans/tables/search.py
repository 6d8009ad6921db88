"""Plans `searchsorted` and `isin`. Mirrors sycl/tables/search.hpp and search_tree.hpp."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from dpsort.plans.arguments import NULL, UNUSED, Pointer, i64, u64, unsigned
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.key_order import KeyOrder, key_order
from dpsort.plans.layout import IndexRows, IntegerRows, Operand, Rows, simplified
from dpsort.plans.plan import Choice, Kernel, bits_type, divide_up
from dpsort.plans.sort.task import RowSort
from dpsort.plans.statistics.requested_ranks import launch_over_items
from dpsort.plans.statistics.sets import sort_into_scratch
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.sort import TileShape
from dpsort.plans.tuning.statistics import TABLE, StatisticsTuning

_TREE_HEADER = "tables/search_tree.hpp"
_NODE_BYTES = 32


class Search(NamedTuple):
    order: KeyOrder
    keys: Rows
    rows: int
    length: int
    row_queries: int
    passes_equal: bool
    queries: Pointer = NULL
    number: Any = 0
    """The bits of the one query, where there is no array of them."""
    sorter: IntegerRows | None = None
    places: IndexRows = IndexRows()
    found: Pointer = NULL
    inverts: bool = False


def plan_search(builder: PlanBuilder, task: Search) -> Choice:
    tuning, order, count = row_for(TABLE, builder.facts), task.order, task.rows * task.row_queries
    tile, index_size = tuning.search_tile, 4 if task.length < tuning.narrow_index_limit else 8
    fields = simplified(task._asdict()) | {
        "order": order.arguments,
        "rows": u64(task.rows),
        "length": unsigned(index_size, task.length),
        "row_queries": u64(task.row_queries),
        "number": i64(task.number),
        "sorter": task.sorter or UNUSED,
    }
    if tile and index_size == 4 and not order.takes_two_words and _tree_pays(tuning, tile, task):
        _search_in_tree(builder, tuning, tile, task, fields)
        return Choice("tree", "the queries are enough to pay for building a B+ tree of the keys")
    threads, items, _ = tuning.bisection_tile
    parameters = (order.whole_type_name, bits_type(index_size), threads, items)
    kernel = Kernel("tables/search.hpp", "SearchEach", parameters, threads)
    launch_over_items(builder, tuning, kernel, count, items, task=fields)
    return Choice("bisection", "a binary search for each query needs nothing built")


def _tree_pays(tuning: StatisticsTuning, tile: TileShape, task: Search) -> bool:
    least_in_a_row = max(tile.size // 2, task.length // tuning.most_tree_keys_per_query)
    return task.row_queries >= least_in_a_row and task.rows * task.row_queries >= tuning.least_tree_queries


def _search_in_tree(
    builder: PlanBuilder, tuning: StatisticsTuning, tile: TileShape, task: Search, fields: dict[str, Any]
) -> None:
    order, key_size = task.order.type_name, task.order.radix_key.size
    node_keys, top_keys, levels = _NODE_BYTES // key_size, tuning.tree_top_bytes // key_size, [task.length]
    while levels[-1] >= top_keys:
        levels.append(levels[-1] // node_keys)
    nodes = [keys // node_keys + 1 for keys in levels]
    memory = builder.scratch(task.rows * sum(nodes) * _NODE_BYTES)
    tree = {"nodes": memory, "row_nodes": sum(nodes), "top_level": len(levels) - 1}
    build = Kernel(_TREE_HEADER, "BuildSearchTree", (order, tuning.threads), tuning.threads)
    launch_over_items(builder, tuning, build, task.rows * nodes[0], task=fields, tree=tree)

    tiles = task.rows * divide_up(task.row_queries, tile.size)
    tiles_per_group = divide_up(tiles, builder.facts.compute_units * tile.resident_groups * tuning.search_waves)
    search = tile.kernel(_TREE_HEADER, "SearchInTree", (order, tile.threads, tile.items, top_keys))
    builder.launch(search, divide_up(tiles, tiles_per_group), task=fields, tree=tree, tiles_per_group=tiles_per_group)


def plan_membership(
    x: Operand, test: Operand, invert: bool, builder: PlanBuilder, outputs: Sequence[Operand]
) -> Choice:
    order = key_order(x.dtype, descending=False)
    queries, found = builder.read_rows(x, None).base, builder.write_rows(outputs[0], None).base
    members, _ = sort_into_scratch(builder, RowSort(order, 1, test.size, None, builder.read_rows(test, None)), x.dtype)
    return plan_search(
        builder, Search(order, members.keys, 1, test.size, x.size, False, queries, found=found, inverts=invert)
    )
