"""Chooses the path of a selection from its shape and the device's facts."""

from typing import Literal, get_args

from dpsort import settings
from dpsort.plans.facts import DeviceFacts
from dpsort.plans.plan import Choice
from dpsort.plans.select import by_sorting, rows, short_rows
from dpsort.plans.select.task import Arrangement, RowSelect
from dpsort.plans.tuning.select import SelectTuning

SelectMethod = Literal[
    "auto", "radix", "gvr", "subgroup", "on_chip", "split_radix", "split_gvr", "serial", "lane", "sort", "team"
]
METHODS: tuple[SelectMethod, ...] = get_args(SelectMethod)
_UNGUESSED_READS = 4
"""A search that can't keep what its guess admits costs about as much as so many plain reads."""
_LEAST_SPLIT_ROW_BYTES = 1 << 20
_KEYS_PER_WINNER = 24
"""A winner costs a block about as much as so many other keys."""


def choose(tuning: SelectTuning, facts: DeviceFacts, task: RowSelect, method: str) -> Choice:
    _gvr_min_n(tuning)  # A bad setting is refused whatever the path.
    if method in ("radix", "gvr") and (reason := _why_split(tuning, facts, task)):
        return Choice(f"split_{method}", f"{method} was asked for; {reason}")
    if method != "auto":
        if limit := _exceeded_limit(method, tuning, facts, task):
            raise ValueError(f"method {method!r} takes {limit} here, got k = {task.k} of {task.columns} keys")
        return Choice(method, "asked for")

    if choice := short_rows.choose(facts, task):
        return choice
    if not _exceeded_limit("serial", tuning, facts, task):
        return Choice("serial", "on a CPU, one work-item to a row is fastest")
    if _is_cheaper_sorted(tuning, facts, task):
        return Choice("sort", f"ordering {task.k} winners of {task.columns} would cost as much as sorting the row")
    return choose_for_long_rows(tuning, facts, task)


def choose_for_long_rows(tuning: SelectTuning, facts: DeviceFacts, task: RowSelect) -> Choice:
    n, gvr_min_n = task.usual_length, _gvr_min_n(tuning)
    if tuning.grid_tile.threads == 1:
        split_reason = "on a CPU, each work-item takes a part of a row"
    else:
        split_reason = _why_split(tuning, facts, task)
    if split_reason:
        return Choice("split_gvr" if n >= gvr_min_n else "split_radix", split_reason)
    tile, blocks = rows.tile_for(tuning, facts, task, "gvr"), _sharing_blocks(tuning, facts, task)
    if task.longest <= rows.longest_on_chip(tile) and blocks == 1:
        return Choice("on_chip", f"a row of {task.longest} keys fits one block's registers")
    if n < gvr_min_n:
        return Choice("radix", f"{n} keys are under the {gvr_min_n} from which a guess is made")
    if blocks > 1:
        return Choice("team", f"there is room for {blocks} blocks to share each row")
    return Choice("gvr", f"a block reads each row of {n} keys through a guessed filter")


def _is_cheaper_sorted(tuning: SelectTuning, facts: DeviceFacts, task: RowSelect) -> bool:
    if task.arrangement != Arrangement.BEST_FIRST or by_sorting.objection(facts, task):
        return False
    if not rows.sorts_winners(rows.tile_for(tuning, facts, task, "gvr"), task):
        return True  # The winners would take a second launch, and scratch.
    is_brief = task.rows <= facts.compute_units and task.columns <= tuning.unsorted_row
    return task.k >= tuning.sorted_share * task.columns and not is_brief


def _gvr_min_n(tuning: SelectTuning) -> int:
    return settings.count("DPSORT_GVR_MIN_N", default=tuning.gvr_min_n)


def _sharing_blocks(tuning: SelectTuning, facts: DeviceFacts, task: RowSelect) -> int:
    if task.longest + _KEYS_PER_WINNER * task.winners <= tuning.unshared_keys:
        return 1
    return rows.cluster_size(tuning, facts, task) * rows.prefilters(tuning, facts, task)


def _exceeded_limit(path: str, tuning: SelectTuning, facts: DeviceFacts, task: RowSelect) -> str:
    """What the path takes, if the task goes beyond it."""
    if path == "sort":
        return by_sorting.objection(facts, task)
    if path in short_rows.PATHS:
        return short_rows.exceeded_limit(path, facts, task)
    keys = winners = rows.longest_on_chip(tuning.row_tiles[-1]) if path == "on_chip" else tuning.narrow_index_limit - 1
    if path == "serial":
        if not tuning.serial_capacity or task.client:
            return "a CPU device, and there is none"
        winners = tuning.serial_capacity // 2
    elif path not in ("on_chip", "team"):
        return ""
    return f"k up to {winners} and rows of up to {keys} keys" if task.columns > keys or task.winners > winners else ""


def _why_split(tuning: SelectTuning, facts: DeviceFacts, task: RowSelect) -> str:
    if task.columns >= tuning.narrow_index_limit:
        return f"a row of {task.columns} keys needs 64-bit indices"
    n, blocks = task.usual_length, _sharing_blocks(tuning, facts, task)
    if task.takes_outliers:
        return "" if max(tuning.cluster_shares) > 1 else "a segment may be far longer than the rest"
    reads, row_bytes = 1 if rows.reads_once(tuning, task, blocks) else _UNGUESSED_READS, n * task.dtype.size
    idle_share = 1 - task.jobs * blocks / (tuning.saturating_units * facts.compute_units)
    if reads * row_bytes * idle_share > tuning.split_min_bytes * blocks:
        return f"{task.rows} x {n} keys would leave most of {facts.compute_units} units idle"
    if reads > 1 and row_bytes > blocks * max(tuning.split_min_bytes, _LEAST_SPLIT_ROW_BYTES):
        return f"a guess can't narrow {n} keys to what fits on chip"
    return ""
