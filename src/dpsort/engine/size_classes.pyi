from typing import Any

from dpsort.plans.variables import Step

class SizeClasses:
    def find(self, sizes: list[float]) -> tuple[Any, bytes] | None:
        """The blueprint for these inputs of the tapes, and the tape's registers as doubles."""

    def add(self, steps: list[Step], blueprint: Any) -> None: ...
