"""Makes a public function of an operation. An array's own library sees a call only if it has to."""

import functools
import importlib
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from dpsort.ops.operation import Operation, Parameters, Returned


class Tracer(NamedTuple):
    """A compiler that reads the Python of a call, and so must be met before any compiled code."""

    is_active: Callable[[], Any]
    call: Callable[[Operation, tuple[Any, ...], dict[str, Any]], Any]
    has_mode: Callable[[], bool]
    """Whether each look at an array would run the user's Python."""
    call_eagerly: Callable[[Operation, tuple[Any, ...], dict[str, Any]], Any]
    """Outside the compiler, takes a call under such a mode or that records a gradient. It may give NotImplemented."""


_tracer: Tracer | None = None


def set_tracer(tracer: Tracer) -> None:
    """Its frontend announces it. A look into `sys.modules` would be traced too, and fail as PyTorch adds to that."""
    global _tracer
    _tracer = tracer


def public(
    operation: Operation[Parameters, Returned], module: str, *, reads_count: bool = False
) -> Callable[Parameters, Returned]:
    """`module` is where users import it from. With `reads_count`, a plain call gives its last result as an int."""
    caller = operation.caller

    @functools.wraps(operation.function)
    def run(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Any:
        if _tracer is not None:
            if _tracer.is_active():
                return _tracer.call(operation, args, kwargs)
            is_special = _tracer.has_mode() or (args and getattr(args[0], "requires_grad", False))
            if is_special and (result := _tracer.call_eagerly(operation, args, kwargs)) is not NotImplemented:
                return result
        result = caller.run_and_count(args, kwargs) if reads_count else caller.run(args, kwargs)
        return defer(operation, args, kwargs) if result is NotImplemented else result

    # The annotations are the engine's. Editors read the stubs, and `help` is plainer with none.
    declared = inspect.signature(operation.function).parameters.values()
    run.__signature__ = inspect.Signature([each.replace(annotation=each.empty) for each in declared])  # type: ignore[attr-defined]
    run.__annotations__ = {}
    run.__module__, run.operation = module, operation  # type: ignore[attr-defined]
    return run


def defer(operation: Operation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Hands a call to the front end of its arrays' library."""
    return _frontend(operation.caller.library(args, kwargs).frontend).call(operation, args, kwargs)


@functools.cache
def _frontend(name: str) -> Any:
    return importlib.import_module(f"dpsort.frontends.{name}")


def operation_of(function: object) -> Operation:
    operation = getattr(function, "operation", None)
    if not isinstance(operation, Operation):
        raise TypeError(f"function must be one of dpsort's, such as dpsort.sort, got {function!r}")
    return operation
