"""What plans may know about a device."""

from dataclasses import dataclass
from typing import Literal

LANES = 32
"""Of a sub-group, on every device."""

Progress = Literal["weakly_parallel", "parallel", "concurrent"]
"""What SYCL's forward-progress extension can promise about a launch's work-groups, weakest first."""


@dataclass(frozen=True)
class DeviceFacts:
    name: str
    backend: Literal["cuda", "sycl"]
    family: str
    """The row of the tuning tables that applies."""
    compute_units: int
    """Multiprocessors, Xe-cores or CPU threads."""
    l2_bytes: int
    local_bytes: int
    """The most local (shared) memory that one work-group can have."""
    max_threads: int
    has_atomic64: bool = True
    architecture: str = ""
    """An Intel GPU's architecture as SYCL names it, less the prefix: "pvc", "bmg_g21"."""
    progress: Progress = "weakly_parallel"
    """The strongest guarantee that the device offers."""
    unit_threads: int = 0
    """How many threads a compute unit holds, if that is known to be more than `max_threads`."""
    allocation_bytes: int = 2**63
    """The largest allocation, where that is less than the device's memory."""
    has_float64: bool = True
