"""Chooses the path of a selection from its shape and the device's facts."""

from dpsort import settings
from dpsort.plans.facts import DeviceFacts
from dpsort.plans.plan import Choice
from dpsort.plans.select import by_sorting, kernels, short_rows, split, team
from dpsort.plans.select.task import Arrangement, RowSelect
from dpsort.plans.tuning.select import SelectTuning

METHODS = ("auto", "radix", "gvr", "subgroup", "on_chip", "split_radix", "split_gvr", "serial", "lane", "sort", "team")
_SPARSE_ROW = 8
_UNGUESSED_READS = 4


def choose(tuning: SelectTuning, facts: DeviceFacts, task: RowSelect, method: str) -> Choice:
    gvr_min_n = settings.count("DPSORT_GVR_MIN_N", default=tuning.gvr_min_n)
    if method in ("radix", "gvr") and (reason := _why_split(tuning, facts, task, guesses=method == "gvr")):
        return Choice(f"split_{method}", f"{method} was asked for; {reason}")
    if method != "auto":
        if limit := _exceeded_limit(method, tuning, facts, task):
            raise ValueError(f"method {method!r} takes {limit} here, got k = {task.k} of {task.columns} keys")
        return Choice(method, "asked for")

    n = task.columns
    is_a_copy = task.arrangement == Arrangement.ANY_ORDER and task.k >= n
    can_sort = not is_a_copy and not by_sorting.objection(facts, task)
    is_sorted = task.arrangement == Arrangement.BEST_FIRST
    rows_per_unit = task.rows / facts.compute_units
    if choice := short_rows.choose(facts, task):
        return choice
    if not _exceeded_limit("serial", tuning, facts, task):
        return Choice("serial", "on a CPU, one work-item to a row is fastest")
    is_brief = rows_per_unit <= 1 and n <= tuning.unsorted_row
    if can_sort and is_sorted and task.k >= tuning.sorted_share * n and not is_brief:
        return Choice("sort", f"ordering {task.k} winners of {n} would cost as much as sorting the row")
    if _suits_teams(tuning, facts, task):
        return Choice("team", "the winners need no order, and a team holds all that its guess admits")
    if not _exceeded_limit("on_chip", tuning, facts, task):
        return Choice("on_chip", f"a row of {n} keys fits one work-group")
    n = task.usual_length
    if reason := _why_split(tuning, facts, task, guesses=n >= gvr_min_n):
        if n >= gvr_min_n and task.rows * n * task.dtype.size > tuning.split_radix_bytes:
            return Choice("split_gvr", reason)
        return Choice("split_radix", f"{reason}; L2 bound: the rows stay cached between passes")
    if kernels.sample_size(tuning, facts, task) is None:
        return Choice("radix", f"no guess narrows {n} keys with {task.winners} winners to what a work-group can refine")
    if n >= gvr_min_n:
        return Choice("gvr", f"small-n bound: {n} keys reach the {gvr_min_n} from which a guess pays")
    in_flight = kernels.rows_in_flight(tuning, facts, task) * n * task.dtype.size
    if in_flight > tuning.l2_share * facts.l2_bytes:
        return Choice("gvr", f"L2 bound: the {in_flight} bytes in flight won't stay cached for a second pass")
    return Choice("radix", f"small-n bound: {n} keys are under the {gvr_min_n} from which a guess pays")


def _suits_teams(tuning: SelectTuning, facts: DeviceFacts, task: RowSelect) -> bool:
    if (task.arrangement.is_sorted and task.k > 1) or task.columns > team.LONGEST_ROW:
        return False
    members = team.sharing_groups(tuning, facts, task)
    is_busy = task.rows > facts.compute_units or task.winners * _SPARSE_ROW > task.usual_length
    return (
        (task.usual_length > tuning.least_team_rows[is_busy] if tuning.least_team_rows else members > 1)
        and team.likely_fits(tuning, facts, task)
        and not _leaves_units_idle(tuning, facts, task, members, tuning.split_min_bytes)
    )


def _exceeded_limit(path: str, tuning: SelectTuning, facts: DeviceFacts, task: RowSelect) -> str:
    """What the path takes, if the task goes beyond it."""
    if path == "sort":
        return by_sorting.objection(facts, task)
    if path in short_rows.PATHS:
        return short_rows.exceeded_limit(path, facts, task)
    if path == "team":
        keys = winners = team.LONGEST_ROW
    elif path == "on_chip":
        keys = winners = kernels.on_chip_tile(tuning, facts, task).size
    elif path == "serial":
        if not tuning.serial_capacity:
            return "a CPU device, and there is none"
        keys, winners = tuning.narrow_index_limit - 1, tuning.serial_capacity // 2
    else:
        return ""
    return f"k up to {winners} and rows of up to {keys} keys" if task.columns > keys or task.winners > winners else ""


def _leaves_units_idle(
    tuning: SelectTuning, facts: DeviceFacts, task: RowSelect, members: int, least_bytes: int
) -> bool:
    idle_share = 1 - task.rows * members / (tuning.saturating_units * facts.compute_units)
    return task.usual_length * task.dtype.size * idle_share > least_bytes * members


def _why_split(tuning: SelectTuning, facts: DeviceFacts, task: RowSelect, *, guesses: bool) -> str:
    n, row_bytes = task.usual_length, task.usual_length * task.dtype.size
    if task.columns >= tuning.narrow_index_limit:
        return f"a row of {task.columns} keys needs 64-bit indices"
    can_guess = kernels.sample_size(tuning, facts, task) is not None
    members = kernels.filtering_members(tuning, facts, task) if guesses else 1
    if _leaves_units_idle(
        tuning, facts, task, members, tuning.split_min_bytes // (1 if can_guess else _UNGUESSED_READS)
    ):
        return f"occupancy bound: {task.rows} rows of {n} keys would leave most of {facts.compute_units} units idle"
    capacity = kernels.streaming_tile(tuning, facts, task).size
    if not can_guess and row_bytes > 32 * split.state_bytes(tuning, task):
        return f"a sample can't narrow {n} keys to the {capacity} that one work-group refines"
    return ""
