"""A device that isn't there. It can only be planned for."""

from typing import Any, NoReturn

from dpsort.backends.compiling.scheduler import OtherSizes
from dpsort.backends.device import Device, Program
from dpsort.backends.source import Entry
from dpsort.plans.facts import DeviceFacts
from dpsort.plans.plan import Plan


class AbsentDevice(Device):
    def __init__(self, facts: DeviceFacts) -> None:
        super().__init__()
        self.facts = facts

    def _compile_all(self, entries: list[Entry], others: OtherSizes | None) -> list[bytes]:
        self._refuse()

    def _load_kernel(self, entry: Entry, binary: bytes) -> Any:
        self._refuse()

    def _make_program(self, plan: Plan, kernels: list[Any]) -> Program:
        self._refuse()

    def _refuse(self) -> NoReturn:
        raise ValueError(f"{self.facts.name} isn't here; `python -m dpsort precompile` compiles for such a GPU")
