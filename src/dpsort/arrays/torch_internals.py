"""Every private name of PyTorch's that dpsort uses, so that a new release is checked against one file.

Those that only save time, or that serve a feature which PyTorch is dropping, have a fallback.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch._C import _functorch
from torch._C._dynamo import eval_frame
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction
from torch.utils._pytree import _register_namedtuple

Function = TypeVar("Function", bound=Callable[..., Any])

# The public routes to these cost more than a launch.
current_cuda_device = getattr(torch._C, "_cuda_getDevice", torch.cuda.current_device)
current_cuda_stream = getattr(
    torch._C, "_cuda_getCurrentRawStream", lambda index: torch.cuda.current_stream(index).cuda_stream
)
# What torch.compile's own code allocates with, on the current device. torch.empty takes three times as long.
quick_cuda_empty = getattr(getattr(torch._C._dynamo, "guards", None), "_empty_strided_cuda", None)

is_jit_tracing = getattr(torch._C, "_is_tracing", bool)
count_dispatch_modes = torch._C._len_torch_dispatch_stack
has_function_mode = torch._C._is_torch_function_mode_enabled
without_torch_function = torch._C.DisableTorchFunction
is_transforming = torch._C._are_functorch_transforms_active

# Truthy while Dynamo is offered each Python frame that starts.
dynamo_callback = eval_frame.get_eval_frame_callback
register_namedtuple = _register_namedtuple
set_forward_mode = forward_ad._set_fwd_grad_enabled
# Unlike `autograd.Function`, it works inside an operator's autograd kernel, for the one transform that is being served.
SingleLevelFunction = _SingleLevelFunction


def count_pre_dispatch_modes() -> Any:
    return torch._ops._len_torch_dispatch_stack_pre_dispatch()


def has_dual_level() -> bool:
    """It misses a level that was entered by a compiled or exported graph."""
    return forward_ad._current_level >= 0  # type: ignore[no-any-return]


def has_plain_memory(tensor: Any) -> bool:
    """Autograd may hand a backward pass a gradient that only the dispatcher can read."""
    return type(tensor) is torch.Tensor and not (
        tensor.is_neg() or tensor._is_zerotensor() or _functorch.is_legacy_batchedtensor(tensor)
    )


def unregister(library: Any) -> None:
    library._destroy()


def schema_of(overload: Any) -> Any:
    return overload._schema


def call_below_autograd(overload: Any, keyset: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    with torch._C._AutoDispatchBelowAutograd():
        return overload.redispatch(keyset & torch._C._after_autograd_keyset, *args, **kwargs)


def apply_single_level(function: Any, *args: Any) -> Any:
    was_allowed = _functorch.get_single_level_autograd_function_allowed()
    _functorch.set_single_level_autograd_function_allowed(True)
    try:
        return function.apply(*args)
    finally:
        _functorch.set_single_level_autograd_function_allowed(was_allowed)


def never_compiled(*, nor_its_calls: bool) -> Callable[[Function], Function]:
    """Dynamo may still trace through the function, but starts no graph at it.

    `torch.compiler.disable` would forbid both, and import Dynamo, which takes seconds.
    """
    if not hasattr(eval_frame, "set_code_exec_strategy"):  # It came with PyTorch 2.7.
        return lambda function: function
    skip, default = eval_frame._FrameAction.SKIP, eval_frame._FrameAction.DEFAULT

    def mark(function: Function) -> Function:
        strategy = eval_frame._FrameExecStrategy(skip, skip if nor_its_calls else default)
        eval_frame.set_code_exec_strategy(function.__code__, strategy)
        return function

    return mark
