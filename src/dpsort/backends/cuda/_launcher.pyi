from collections.abc import Callable, Sequence
from typing import Any

from dpsort.plans.plan import Plan

class CudaProgram:
    def __init__(
        self, plan: Plan, kernels: Sequence[int], target: dict[str, int], on_error: Callable[[int], object]
    ) -> None: ...
    def launch(self, pointers: list[Any], order: int) -> None: ...
