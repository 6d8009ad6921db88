"""How groups that wait for each other are launched. A guarantee buys speed; termination never rests on it."""

from dpsort.plans.facts import DeviceFacts, Progress
from dpsort.plans.plan import Kernel
from dpsort.plans.sort.ranking import LANES


def request_for_tickets(facts: DeviceFacts) -> Progress:
    """A launch with a group for each tile is too large to be `concurrent`, and tickets need only `parallel`."""
    return "parallel" if facts.progress == "concurrent" else facts.progress


def resident_groups(facts: DeviceFacts, kernel: Kernel) -> int:
    """A low estimate of how many groups run at once. Drivers have been seen to claim too many."""
    if facts.backend == "cuda":
        return facts.compute_units * kernel.resident_groups
    # Intel GPUs hand out local memory in a few sizes, the powers of two among them.
    granted_bytes = 1 << (max(kernel.local_bytes, 1) - 1).bit_length()
    by_threads = (facts.unit_threads or facts.max_threads) // max(kernel.threads, LANES)
    per_unit = 1 if facts.family == "cpu" else min(facts.local_bytes // granted_bytes, by_threads)
    return facts.compute_units * max(per_unit, 1)
