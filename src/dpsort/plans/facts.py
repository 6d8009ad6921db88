"""What plans may know about a device."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class DeviceFacts:
    name: str
    backend: Literal["cuda", "sycl"]
    family: str
    """The row of the tuning tables that applies."""
    compute_units: int
    l2_bytes: int
    local_bytes: int
    """The most local (shared) memory that one work-group can have."""
    max_threads: int
    has_atomic64: bool = True
