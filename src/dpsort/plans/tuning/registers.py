"""The kernels that get 256 registers a hardware thread on an Intel GPU, and so half the threads.

With the usual 128 they spill. Unmeasured: the choice rests on the compiler's reports.
"""

import re

from dpsort.plans.facts import DeviceFacts
from dpsort.plans.plan import Kernel

WIDE_REGISTERS = ("pvc", "arc-b")
"""The families in which every card has registers of 64 bytes, and so takes 32 lanes in one instruction."""

_HUGE_SWEEP = r"Sweep<.*>, \w+, u64, "
_SWEEPS = f"Partition|OnesweepInPhases|ScatterShares|{_HUGE_SWEEP}"
_LONG_ROUTE = r"Route<\d+, \d+, false"
_SELECTIONS = r"ThreadSelect<.*(64|Time).*, [48]>|Warp|ShortRowSample|RowSelect|RowStatistics|Sample"
_XE_WIDE = f"OnChipSort|SelectSplitters|ListBuckets|NumberSets|{_SELECTIONS}|{_SWEEPS}|{_LONG_ROUTE}"

# Each pattern matches the start of a kernel's type. Registers are half as wide on Arc A.
TABLE = {
    "pvc": _XE_WIDE,
    "arc-b": _XE_WIDE,
    "arc-a": f"{_XE_WIDE}|TinySort|MergePieces|CountBuckets|CountShares|Sweep|Grid|Route|ThreadSelect<.*, [248]>",
}


def doubles_registers(facts: DeviceFacts, kernel: Kernel) -> bool:
    return facts.family in TABLE and re.match(TABLE[facts.family], kernel.type_name) is not None
