"""How many of a kernel's groups run at once. A guarantee buys speed; termination never rests on it."""

from dpsort.plans.facts import LANES, DeviceFacts, Progress
from dpsort.plans.local_memory import local_bytes
from dpsort.plans.plan import Kernel
from dpsort.plans.tuning.registers import doubles_registers

_RESERVED_BYTES = 1024  # What NVIDIA's driver takes from each group's local memory, from sm_80 on.


def request_for_tickets(facts: DeviceFacts) -> Progress:
    """A launch with a group for each tile is too large to be `concurrent`, and tickets need only `parallel`."""
    return "parallel" if facts.progress == "concurrent" else facts.progress


def groups_per_unit(facts: DeviceFacts, kernel: Kernel) -> int:
    """As many as a compute unit has threads and local memory for."""
    threads = (facts.unit_threads or facts.max_threads) // (2 if doubles_registers(facts, kernel) else 1)
    needed = local_bytes(facts, kernel)
    if facts.backend == "cuda":
        by_memory = (facts.local_bytes + _RESERVED_BYTES) // (needed + _RESERVED_BYTES)
    else:  # Intel GPUs hand out local memory in a few sizes, the powers of two among them.
        by_memory = facts.local_bytes // (1 << (max(needed, 1) - 1).bit_length())
    return max(min(by_memory, threads // max(kernel.threads, LANES)), 1)


def resident_groups(facts: DeviceFacts, kernel: Kernel) -> int:
    """A low estimate for the whole device. Drivers have been seen to claim too many."""
    per_unit = groups_per_unit(facts, kernel)
    if facts.backend == "cuda":  # There the registers bound it too.
        per_unit = min(per_unit, kernel.resident_groups)
    return facts.compute_units * (1 if facts.family == "cpu" else per_unit)
