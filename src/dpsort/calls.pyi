from collections.abc import Callable
from typing import Any, Generic, TypeVar

from dpsort.plans.problem import Problem
from dpsort.prepared import PreparedCall

_Returned = TypeVar("_Returned")

class Request(Generic[_Returned]):
    """A call as it was made, with nothing checked yet."""

    state: Callable[..., Problem]
    """Takes the inputs' operands and the options, checks them and states the problem. Runs only on a cache miss."""
    options: tuple[Any, ...]
    names: tuple[str, ...]
    inputs: tuple[Any, ...]

    def __init__(
        self,
        state: Callable[..., Problem],
        options: tuple[Any, ...],
        names: tuple[str, ...],
        inputs: tuple[Any, ...],
        outputs: tuple[Any, ...] | None,
        workspace: Any,
        pack: Callable[..., _Returned],
    ) -> None: ...

def only(result: Any) -> Any: ...
def execute(request: Request[_Returned]) -> _Returned: ...
def resolve(request: Request[Any]) -> PreparedCall: ...
