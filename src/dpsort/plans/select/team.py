"""A team of work-groups to a row, in one launch: sycl/select/team_select.hpp."""

from dpsort.plans.builder import PlanBuilder
from dpsort.plans.facts import LANES, DeviceFacts
from dpsort.plans.plan import Kernel, batch_starts, divide_up, round_up
from dpsort.plans.select.task import RowSelect
from dpsort.plans.tuning.select import SelectTuning

LONGEST_ROW = 1 << 26
_BYTES_BESIDE_CANDIDATES = 14 << 10  # Two sets of bins, the sets' best, the finalists, and a few scalars.
_SAMPLES_PER_THREAD = 4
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
    """Whether the team holds all that sycl/select/quick_guess.hpp admits, but for a rare chance."""
    length = task.usual_length
    admitted = 3.2 * task.winners + 32 * length / (_SAMPLES_PER_THREAD * tuning.team_tile.threads)
    return min(admitted, length) <= _capacity(tuning, task) * busy_members(tuning, facts, task.rows, length)


def launch_teams(builder: PlanBuilder, tuning: SelectTuning, task: RowSelect) -> None:
    facts, threads, capacity = builder.facts, tuning.team_tile.threads, _capacity(tuning, task)
    members = busy_members(tuning, facts, task.rows, task.usual_length)
    groups = members if facts.backend == "cuda" else 1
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
        ),
        threads * members // groups,
        (_BYTES_BESIDE_CANDIDATES + capacity * task.candidate_bytes) * members // groups + 4 * near_pages,
        tuning.team_tile.resident_groups,
        cluster_size=groups,
    )
    prefetched = tuning.prefetched_bytes // (task.rows * members * task.dtype.size)
    asked_ahead = tuning.bytes_asked_ahead // (task.rows * members * task.dtype.size)
    asked_ahead = 0 if task.starts.size else min(asked_ahead, divide_up(task.columns, members))
    is_crowded = task.rows > facts.compute_units
    longest_held = min(tuning.held_sparseness[is_crowded] * task.winners, LONGEST_ROW)
    # A launch this short feels even the branches around bounds that a call doesn't have.
    unused = {name for name in ("starts", "ends") if not getattr(task, name).size}
    fields = {name: each for name, each in task.arguments().items() if name not in unused}
    for first in batch_starts(task.rows, _ROWS_PER_LAUNCH):
        rows = min(task.rows - first, _ROWS_PER_LAUNCH)
        builder.launch(
            kernel,
            rows * groups,
            _COMPILED_IN * (facts.backend == "cuda"),
            task=fields,
            first_row=first,
            prefetched=prefetched,
            asked_ahead=asked_ahead,
            longest_held=longest_held,
        )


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
