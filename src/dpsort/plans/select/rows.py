"""A block or a cluster to a row: the launches of the kernels built on sycl/select/row_search.hpp."""

from dataclasses import replace
from typing import Any, NamedTuple

from dpsort.plans import structs
from dpsort.plans.arguments import UNUSED, u64, unused
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.facts import LANES, DeviceFacts
from dpsort.plans.plan import Kernel, divide_up, round_up
from dpsort.plans.policies import as_initializer
from dpsort.plans.select.task import Arrangement, RowSelect
from dpsort.plans.tuning.select import RowTile, SelectTuning

PATHS = ("on_chip", "radix", "gvr", "team")
_HEADER = "select/row_select.hpp"
_KEYS_PER_THREAD, _SAMPLES_PER_THREAD = 16, 4
_BUSY_THREADS = 384
_LONGER_FOR_ONE_ITEM = 8
"""An order statistic needs little room, and more steps that every thread repeats."""
_MOST_RESIDENT_FOR_WIDE_KEYS = 5
"""With more blocks, and so fewer registers, Blackwell spills."""
_FEW_ITEMS = 4 * LANES
_MOST_GPCS = 8
_LARGEST_CLUSTER = 16
_WAVES_OVER_A_LIST = 2
_COMPILED_IN = (
    "task.arrangement",
    "task.map.page_size",
    "task.map.page_table.shared_by",
    *(f"task.{array}.{field}" for array in ("ends", "map.page_table") for field in ("size", "is_signed")),
)
"""A model keeps to one value of each, and they cost a launch this short its divisions and branches."""


class RowPolicy(NamedTuple):
    """Mirrors RowPolicy in sycl/select/row_search.hpp."""

    blocks: int
    threads: int
    capacity: int
    sets: int
    stage: str = "kAll"

    def __str__(self) -> str:
        return as_initializer(self._replace(stage=f"Stage::{self.stage}"))


def tile_for(tuning: SelectTuning, facts: DeviceFacts, task: RowSelect, path: str) -> RowTile:
    """Each thread repeats the search's own steps, so where rows are many, the smallest tile that suits does most."""
    blocks = cluster_size(tuning, facts, task) if path == "team" else 1
    tiles = [_for_keys(tile, task) for tile in tuning.row_tiles]
    if task.jobs * blocks <= facts.compute_units:
        return tiles[-1]
    wants_one = task.arrangement == Arrangement.LAST_ONLY
    for tile in tiles:
        row_bytes = blocks * tile.row_bytes * (_LONGER_FOR_ONE_ITEM if wants_one else 1)
        longest = longest_on_chip(tile) if path == "on_chip" else row_bytes // task.dtype.size
        has_room = wants_one or _admitted(tile, task) <= blocks * tile.capacity
        fills_units = task.jobs * blocks * tile.threads >= facts.compute_units * _BUSY_THREADS
        sorts = sorts_winners(tile, task) or not task.arrangement.is_sorted
        if task.longest <= longest and has_room and fills_units and sorts:
            return tile
    return max(tiles, key=lambda tile: tile.capacity)


def longest_on_chip(tile: RowTile) -> int:
    return tile.threads * _KEYS_PER_THREAD


def sorts_winners(tile: RowTile, task: RowSelect) -> bool:
    return task.winners + _FEW_ITEMS <= tile.capacity // 2


def reads_once(tuning: SelectTuning, task: RowSelect, blocks: int) -> bool:
    tile = _for_keys(tuning.row_tiles[-1], task)
    return _admitted(tile, task) <= blocks * tile.capacity


def cluster_sizes(tuning: SelectTuning, facts: DeviceFacts) -> list[int]:
    """A cluster must fit one GPC. The largest has at least its share of the multiprocessors, which come in pairs."""
    room = round_up(divide_up(facts.compute_units, _MOST_GPCS), 2)
    return [size for size in tuning.cluster_shares if facts.backend != "cuda" or size <= room]


def cluster_size(tuning: SelectTuning, facts: DeviceFacts, task: RowSelect) -> int:
    """A cluster grows while each block has enough keys, and all the clusters can run at once."""
    size, *larger = cluster_sizes(tuning, facts)
    for each in larger:
        run_at_once = task.jobs * each <= tuning.cluster_shares[each] * facts.compute_units
        if task.takes_outliers or (run_at_once and task.usual_length > size * tuning.cluster_keys):
            size = each
    return size


def prefilters(tuning: SelectTuning, facts: DeviceFacts, task: RowSelect) -> int:
    if max(tuning.cluster_shares) > 1 or not reads_once(tuning, task, 1):
        return 1
    count, row_bytes = 1, task.usual_length * task.dtype.size
    room = min(tuning.prefilters_per_unit * facts.compute_units / task.jobs, tuning.most_prefilters)
    while 2 * count <= room and row_bytes > count * tuning.prefiltered_bytes:
        count *= 2
    return count if row_bytes - row_bytes // count > tuning.prefilter_min_bytes else 1


def launch(builder: PlanBuilder, tuning: SelectTuning, path: str, task: RowSelect) -> None:
    facts, tile = builder.facts, tile_for(tuning, builder.facts, task, path)
    fields: dict[str, Any] = {"task": task.arguments}
    if facts.backend == "cuda":  # A launch this short feels even the branches around bounds that a call doesn't have.
        fields["task"] |= unused(*(name for name in ("starts", "ends") if not getattr(task, name).size))
    if task.arrangement == Arrangement.LAST_ONLY:
        client = task.any_client
        kernel = Kernel(_HEADER, "RowStatistics", (client.type_name,), tile.threads, includes=(client.header,))
        fields["client"] = client.fields
    else:
        table = (task.map or {}).get("page_table")
        near_pages = tuning.near_pages if table and (table.size, table.is_signed) == (4, True) else 0
        kernel = Kernel(_HEADER, "RowSelect", (near_pages,), tile.threads)

    blocks, filters = (cluster_size(tuning, facts, task), prefilters(tuning, facts, task)) if path == "team" else (1, 1)
    search = search_fields(tuning, task, blocks * filters) | ({"guesses": 0} if path == "radix" else {})
    if filters > 1:
        size = structs.prefiltered(task.order.radix_key, tile.threads, tile.capacity, tile.sets).size
        search |= {"prefiltered": builder.scratch(task.jobs * size), "prefilter_bits": filters.bit_length() - 1}
        launch_kernel(builder, kernel, task, tile, filters, "kPrefilter", **fields, search=search)
    launch_kernel(
        builder, kernel, task, tile, blocks, "kAfterPrefilter" if filters > 1 else "kAll", **fields, search=search
    )


def search_fields(tuning: SelectTuning, task: RowSelect, blocks: int) -> dict[str, Any]:
    """Of a RowSearchParams."""
    bytes_per_key = task.jobs * blocks * task.dtype.size
    first_keys = min(tuning.first_prefetched_bytes // bytes_per_key, divide_up(task.columns, blocks))
    return {
        "guesses": tuning.guesses,
        "salts_samples": tuning.salts_samples,
        "prefetched": tuning.prefetched_bytes // bytes_per_key,
        "first_keys": 0 if task.starts.size else first_keys,
        "prefiltered": UNUSED,
        "prefilter_bits": UNUSED,
    }


def launch_kernel(
    builder: PlanBuilder, kernel: Kernel, task: RowSelect, tile: RowTile, blocks: int, stage: str, /, **fields: Any
) -> None:
    """`kernel` gets the order and the policy ahead of its own parameters."""
    facts, in_cluster = builder.facts, 1 if stage == "kPrefilter" else blocks
    is_cuda = facts.backend == "cuda"
    # On CUDA one kernel serves clusters of every size. In SYCL a cluster is one work-group.
    policy = RowPolicy(_LARGEST_CLUSTER if is_cuda and in_cluster > 1 else in_cluster, *tile[:2], tile.sets, stage)
    kernel = replace(
        kernel,
        parameters=(task.order.type_name, policy, *kernel.parameters),
        threads=tile.threads * (1 if is_cuda else in_cluster),
        resident_groups=tile.resident_groups,
        cluster_size=in_cluster if is_cuda else 1,
    )
    groups_per_job, compiled_in = blocks * tile.threads // kernel.threads, _COMPILED_IN * is_cuda
    if task.list.numbers:
        jobs = min(
            task.jobs, divide_up(_WAVES_OVER_A_LIST * facts.compute_units * tile.resident_groups, 2 * blocks - 1)
        )
        builder.launch(kernel, jobs * groups_per_job, compiled_in, first_group=u64(0), **fields)
    else:
        builder.launch_batches(kernel, task.jobs * groups_per_job, compiled_in, **fields)


def _admitted(tile: RowTile, task: RowSelect) -> int:
    """The room that the guess of sycl/select/threshold.hpp nearly surely needs, and the inbox."""
    length, sample = task.usual_length, _SAMPLES_PER_THREAD * tile.threads
    inbox = _FEW_ITEMS + task.winners * (task.arrangement == Arrangement.BEST_FIRST)
    return min(2 * task.winners + 32 * length // sample, length) + inbox


def _for_keys(tile: RowTile, task: RowSelect) -> RowTile:
    if task.dtype.size <= 4:
        return tile
    resident_groups = min(tile.resident_groups, _MOST_RESIDENT_FOR_WIDE_KEYS)
    return tile._replace(capacity=tile.capacity // 2 + 2 * _FEW_ITEMS, resident_groups=resident_groups)
