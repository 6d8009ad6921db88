"""Makes public functions of those that describe calls. PyTorch's dispatcher sees a call only if it has to."""

import functools
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from dpsort.calls import Request, execute, resolve

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")
Describe = Callable[Parameters, Request[Returned]]


def operation(describe: Describe[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """For a function whose results carry no gradients. It needs a twin in `torch_ops`, for `torch.compile`."""
    return _operation(describe, differentiable=0)


def differentiable_operation(describe: Describe[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """As `operation`, with gradients to the first argument."""
    return _operation(describe, differentiable=1)


def differentiable_pair_operation(describe: Describe[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """As `operation`, with gradients to the first two arguments."""
    return _operation(describe, differentiable=2)


def _operation(describe: Describe[Parameters, Returned], *, differentiable: int) -> Callable[Parameters, Returned]:
    name = describe.__name__

    @functools.wraps(describe)
    def run(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Any:
        torch = sys.modules.get("torch")
        if torch is not None:
            is_recorded = _requires_gradients(args[:differentiable]) and torch.is_grad_enabled()
            is_compiling = torch.compiler.is_compiling()
            if is_recorded or (is_compiling and _holds(args, torch.Tensor)):
                from dpsort.torch_ops import call_operator

                if not is_compiling:
                    resolve(describe(*args, **kwargs))  # Its errors say more than an operator's schema would.
                return call_operator(name, is_recorded, *args, **kwargs)
        return execute(describe(*args, **kwargs))

    run.describe = describe  # type: ignore[attr-defined]  # For `explain` and `warmup`.
    return run


def _requires_gradients(arrays: tuple[Any, ...]) -> bool:
    for array in arrays:
        if _requires_gradients(array) if isinstance(array, tuple) else getattr(array, "requires_grad", False):
            return True
    return False


def _holds(arguments: Any, kind: type) -> bool:
    return any(_holds(each, kind) if isinstance(each, tuple | list) else isinstance(each, kind) for each in arguments)
