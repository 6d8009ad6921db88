"""Sends a call through PyTorch's dispatcher only if autograd or the compiler has to see it."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from dpsort.calls import Parameters, Request, Returned, execute, resolve

Describe = Callable[Parameters, Request[Returned]]


def differentiable_operation(describe: Describe[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """As `operation`, for a function with a gradient to its first argument and a twin in `torch_ops`."""
    return _operation(describe, differentiable=True)


def traceable_operation(describe: Describe[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """As `operation`, for a backward function with a twin in `torch_ops`."""
    return _operation(describe, differentiable=False)


def _operation(describe: Describe[Parameters, Returned], *, differentiable: bool) -> Callable[Parameters, Returned]:
    name = describe.__name__
    main = 0 if differentiable else 1  # The place of the logits or scores.

    @functools.wraps(describe)
    def run(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Any:
        torch = sys.modules.get("torch")
        tensor: Any = args[main] if len(args) > main else None
        if torch is not None and isinstance(tensor, torch.Tensor):
            is_recorded = differentiable and tensor.requires_grad and torch.is_grad_enabled()
            is_compiling = torch.compiler.is_compiling()
            if is_recorded or is_compiling:
                from dpsort.moe.torch_ops import call_operator

                if not is_compiling:
                    resolve(describe(*args, **kwargs))  # Its errors say more than an operator's schema would.
                return call_operator(name, is_recorded, *args, **kwargs)
        return execute(describe(*args, **kwargs))

    run.describe = describe  # type: ignore[attr-defined]
    return run
