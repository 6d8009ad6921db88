"""A team of work-groups to a row, in one launch: sycl/select/team_select.hpp."""

from dpsort.plans.builder import PlanBuilder
from dpsort.plans.facts import DeviceFacts
from dpsort.plans.plan import Kernel, batch_starts, divide_up, round_up
from dpsort.plans.select.task import RowSelect
from dpsort.plans.tuning.select import SelectTuning

_BYTES_BESIDE_WINNERS = 11 << 10  # Two sets of bins, the finalists, and a few scalars.
_WINNER_BYTES = 2
_FEWEST_ITEMS = 8
_MOST_GPCS = 8
_ROWS_PER_LAUNCH = 1 << 20


def longest_row(tuning: SelectTuning, facts: DeviceFacts, task: RowSelect) -> int:
    return max(team_sizes(tuning, facts)) * _slice_size(tuning, task)


def launch_teams(builder: PlanBuilder, tuning: SelectTuning, task: RowSelect) -> None:
    members, threads, size = _members(tuning, builder.facts, task), tuning.team_tile.threads, _slice_size(tuning, task)
    while size > _FEWEST_ITEMS * threads and members * size >= 2 * task.columns:
        size //= 2
    groups = members if builder.facts.backend == "cuda" else 1
    kernel = Kernel(
        "select/team_select.hpp",
        "TeamSelect",
        (task.order.type_name, members, threads, size // threads),
        threads * members // groups,
        (_BYTES_BESIDE_WINNERS + _WINNER_BYTES * size) * members // groups,
        tuning.team_tile.resident_groups,
        cluster_size=groups,
    )
    # A launch this short feels even the branches around bounds that a call doesn't have.
    unused = {name for name in ("starts", "ends") if not getattr(task, name).size}
    fields = {name: each for name, each in task.arguments().items() if name not in unused}
    for first in batch_starts(task.rows, _ROWS_PER_LAUNCH):
        rows = min(task.rows - first, _ROWS_PER_LAUNCH)
        builder.launch(kernel, rows * groups, task=fields, first_row=first)


def _slice_size(tuning: SelectTuning, task: RowSelect) -> int:
    return tuning.team_tile.size // (2 if task.dtype.size > 4 else 1)


def _members(tuning: SelectTuning, facts: DeviceFacts, task: RowSelect) -> int:
    """The fewest that hold a row, or more if they can be busy."""
    fewest = next(each for each in team_sizes(tuning, facts) if each * _slice_size(tuning, task) >= task.columns)
    return max(fewest, busy_members(tuning, facts, task.rows, task.usual_length))


def busy_members(tuning: SelectTuning, facts: DeviceFacts, rows: int, length: int) -> int:
    """A team grows while each member has much to do, and all the teams can run at once."""
    members, *larger = team_sizes(tuning, facts)
    for each in larger:
        if rows * each <= tuning.team_shares[each] * facts.compute_units and length > members * tuning.team_keys:
            members = each
    return members


def pooling_members(tuning: SelectTuning, facts: DeviceFacts, rows: int, length: int) -> int:
    """For the kernels built on sycl/core/pool.hpp, whose teams must be clusters."""
    return busy_members(tuning, facts, rows, length) if facts.backend == "cuda" else 1


def team_sizes(tuning: SelectTuning, facts: DeviceFacts) -> list[int]:
    """A cluster must fit one GPC. The largest has at least its share of the multiprocessors, which come in pairs."""
    room = round_up(divide_up(facts.compute_units, _MOST_GPCS), 2)
    return [size for size in tuning.team_shares if facts.backend != "cuda" or size <= room]
