from collections.abc import Callable, Sequence

from dpsort.plans.plan import Plan

class CudaProgram:
    def __init__(
        self,
        plan: Plan,
        functions: Sequence[int],
        driver: dict[str, int],
        context: int,
        dependent_launch: bool,
        on_error: Callable[[int], object],
    ) -> None: ...
    def launch(self, pointers: list[int], order: int) -> None: ...
