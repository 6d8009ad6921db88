from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dpsort.arrays.library import Library
from dpsort.backends.device import Device, Program
from dpsort.engine.blueprint import Blueprint
from dpsort.engine.definition import Arguments, Definition
from dpsort.plans.plan import Plan

def set_run_in_parts(function: Callable[[Any, Arguments, Library, Call, list[Any]], None]) -> None:
    """It serves the calls on host arrays that don't fit their device. It is built on the operations, a layer above."""

def forget() -> None:
    """Drops all plans, but no kernel."""

class Call:
    place: Any
    device: Device
    overwritten: frozenset[int]
    scratch_bytes: int
    """Once it is bound."""

    @property
    def plan(self) -> Plan:
        """Planned for these sizes alone, so it has true numbers."""

    def bind(self) -> Blueprint: ...
    def check_items(self, inputs: Sequence[np.ndarray]) -> None: ...
    def load(self) -> Program: ...

class Caller:
    definition: Definition

    def __init__(self, definition: Definition) -> None: ...
    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """As `execute`, but gives `NotImplemented` if the arrays' library must see the call."""

    def run_and_count(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """As `run`, but it waits for the last result, which is a count, and gives that as an int."""
    def execute(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...
    def resolve(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call: ...
    def library(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Library: ...
