"""A team of work-groups to a row: sycl/select/team_select.hpp, and where there are no clusters, scouts.hpp."""

import math
from dataclasses import replace
from typing import Any

from dpsort.plans.arguments import UNUSED, u64, unused
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.facts import LANES, DeviceFacts
from dpsort.plans.plan import Kernel, batch_starts, divide_up, round_up
from dpsort.plans.select.task import RowSelect
from dpsort.plans.tuning.select import SelectTuning

LONGEST_ROW = 1 << 26
_SAMPLES_PER_THREAD = 4
_SCOUTED_PIECE_BYTES = 2048  # What a sub-group filters at a time, all of which may win. Half that of 8-bit keys.
_MOST_GPCS = 8
_LARGEST_CLUSTER = 16
_ROWS_PER_LAUNCH = 1 << 20
_COMPILED_IN = (
    "task.map.page_size",
    "task.map.page_table.shared_by",
    *(f"task.{array}.{field}" for array in ("ends", "map.page_table") for field in ("size", "is_signed")),
)
"""A model keeps to one value of each, and they cost a launch this short its divisions and branches."""


def likely_fits(tuning: SelectTuning, facts: DeviceFacts, task: RowSelect) -> bool:
    """Whether the team holds all that its guess admits, but for a rare chance."""
    return _most_admitted(tuning, task) <= _capacity(tuning, task) * sharing_groups(tuning, facts, task)


def sharing_groups(tuning: SelectTuning, facts: DeviceFacts, task: RowSelect) -> int:
    """Those that read a row together: a team's members, or else its scouts."""
    members = _members(tuning, facts, task)
    has_teams = max(tuning.team_shares) > 1
    return members if has_teams else _scouts(tuning, facts, task)


def _members(tuning: SelectTuning, facts: DeviceFacts, task: RowSelect) -> int:
    shares = {size: tuning.doubled_up_shares.get(size, share) for size, share in tuning.team_shares.items()}
    return busy_members(replace(tuning, team_shares=shares), facts, task.rows, task.usual_length)


def _scouts(tuning: SelectTuning, facts: DeviceFacts, task: RowSelect) -> int:
    count, row_bytes = 1, task.usual_length * task.dtype.size
    most = min(tuning.most_scouts, tuning.team_tile.threads // LANES)
    room = tuning.scouts_per_unit * facts.compute_units / task.rows
    while count < most and 2 * count <= room and row_bytes > count * tuning.scouted_bytes:
        count *= 2
    saved_bytes = row_bytes - row_bytes // count
    return count if saved_bytes > tuning.scouting_min_bytes else 1


def _most_admitted(tuning: SelectTuning, task: RowSelect) -> float:
    """By sycl/select/quick_guess.hpp."""
    length = task.usual_length
    return min(3.2 * task.winners + 32 * length / (_SAMPLES_PER_THREAD * tuning.team_tile.threads), length)


def launch_teams(builder: PlanBuilder, tuning: SelectTuning, task: RowSelect) -> None:
    facts, threads, capacity = builder.facts, tuning.team_tile.threads, _capacity(tuning, task)
    members = _members(tuning, facts, task)
    groups = members if facts.backend == "cuda" else 1
    scouts = sharing_groups(tuning, facts, task) // members
    table = (task.map or {}).get("page_table")
    near_pages = tuning.near_pages if table and (table.size, table.is_signed) == (4, True) else 0
    kernel = Kernel(
        "select/team_select.hpp",
        "TeamSelect",
        (
            task.order.type_name,
            most_members(facts, members, threads),
            threads,
            capacity // threads,
            tuning.guessing_sets[members > 1],
            tuning.held_keys // (2 if task.dtype.size > 4 else 1),
            near_pages,
            scouts > 1,
        ),
        threads * members // groups,
        resident_groups=tuning.team_tile.resident_groups,
        cluster_size=groups,
    )
    prefetched = tuning.prefetched_bytes // (task.rows * members * task.dtype.size)
    asked_ahead = tuning.bytes_asked_ahead // (task.rows * members * task.dtype.size)
    asked_ahead = 0 if task.starts.size or scouts > 1 else min(asked_ahead, divide_up(task.columns, members))
    is_crowded = task.rows > facts.compute_units
    longest_held = min(tuning.held_sparseness[is_crowded] * task.winners, LONGEST_ROW)
    # A launch this short feels even the branches around bounds that a call doesn't have.
    fields = task.arguments | unused(*(name for name in ("starts", "ends") if not getattr(task, name).size))
    reports = _launch_scouts(builder, tuning, task, fields, scouts) if scouts > 1 else UNUSED
    for first in batch_starts(task.rows, _ROWS_PER_LAUNCH):
        rows = min(task.rows - first, _ROWS_PER_LAUNCH)
        builder.launch(
            kernel,
            rows * groups,
            _COMPILED_IN * (facts.backend == "cuda"),
            task=fields,
            first_row=u64(first),
            prefetched=prefetched,
            asked_ahead=asked_ahead,
            longest_held=longest_held,
            reports=reports,
        )


def _launch_scouts(
    builder: PlanBuilder, tuning: SelectTuning, task: RowSelect, fields: dict[str, Any], scouts: int
) -> dict[str, Any]:
    """Returns their Reports."""
    threads, sets = tuning.team_tile.threads, tuning.guessing_sets[0]
    capacity = math.floor(_most_admitted(tuning, task) / scouts) + _SCOUTED_PIECE_BYTES // max(task.dtype.size, 2)
    guess_bytes = (sets + 2) * task.candidate_bytes
    items = builder.scratch(task.rows * (guess_bytes + scouts * (capacity + 1) * task.candidate_bytes))
    reports = {"items": items, "scout_bits": scouts.bit_length() - 1, "capacity": capacity}
    parameters = (task.order.type_name, threads, sets)
    kernel = tuning.team_tile.kernel("select/scouts.hpp", "Scout", parameters)
    prefetched = min(tuning.prefetched_bytes // (task.rows * task.dtype.size), task.columns) // scouts
    builder.launch(kernel, task.rows * scouts, task=fields, reports=reports, prefetched=prefetched)
    return reports


def _capacity(tuning: SelectTuning, task: RowSelect) -> int:
    return tuning.team_tile.size // (2 if task.dtype.size > 4 else 1)


def most_members(facts: DeviceFacts, members: int, threads: int) -> int:
    """A kernel's template parameter. One kernel serves clusters of every size, up to a member for each sub-group."""
    return max(min(_LARGEST_CLUSTER, threads // LANES), members) if facts.backend == "cuda" and members > 1 else members


def busy_members(tuning: SelectTuning, facts: DeviceFacts, rows: int, length: int, keys: int = 0) -> int:
    """A team grows while each member has more than `keys`, or the tuning's, and all the teams can run at once."""
    members, *larger = team_sizes(tuning, facts)
    for each in larger:
        if rows * each <= tuning.team_shares[each] * facts.compute_units and length > members * (
            keys or tuning.team_keys
        ):
            members = each
    return members


def pooling_members(tuning: SelectTuning, facts: DeviceFacts, rows: int, length: int, keys: int) -> int:
    """For the kernels built on sycl/core/pool.hpp, whose teams must be clusters."""
    return busy_members(tuning, facts, rows, length, keys) if facts.backend == "cuda" else 1


def team_sizes(tuning: SelectTuning, facts: DeviceFacts) -> list[int]:
    """A cluster must fit one GPC. The largest has at least its share of the multiprocessors, which come in pairs."""
    room = round_up(divide_up(facts.compute_units, _MOST_GPCS), 2)
    return [size for size in tuning.team_shares if facts.backend != "cuda" or size <= room]
