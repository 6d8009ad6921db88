"""Makes a public function of an operation. An array's own library sees a call only if it has to."""

import functools
import importlib
import inspect
import sys
from collections.abc import Callable
from typing import Any

from dpsort.ops.operation import Operation, Parameters, Returned


def public(operation: Operation[Parameters, Returned], module: str) -> Callable[Parameters, Returned]:
    """`module` is where users import it from."""
    caller = operation.caller

    @functools.wraps(operation.function)
    def run(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Any:
        torch = sys.modules["torch"] if "torch._dynamo" in sys.modules else None  # By then its import is complete.
        if torch is not None and torch.compiler.is_dynamo_compiling() and _holds(args, torch.Tensor):
            from dpsort.frontends.torch import call

            return call(operation, args, kwargs)
        result = caller.run(args, kwargs)
        if result is NotImplemented:
            frontend = importlib.import_module(f"dpsort.frontends.{caller.library(args, kwargs).frontend}")
            return frontend.call(operation, args, kwargs)
        return result

    run.__signature__ = inspect.signature(operation.function).replace(return_annotation=operation.returns)  # type: ignore[attr-defined]
    run.__module__, run.operation = module, operation  # type: ignore[attr-defined]
    return run


def operation_of(function: object) -> Operation:
    operation = getattr(function, "operation", None)
    if not isinstance(operation, Operation):
        raise TypeError(f"function must be one of dpsort's, such as dpsort.sort, got {function!r}")
    return operation


def _holds(arguments: Any, kind: type) -> bool:
    return any(_holds(each, kind) if isinstance(each, tuple | list) else isinstance(each, kind) for each in arguments)
