"""The public functions as `torch.ops.dpsort.*`, with fake kernels and gradients. Imported on first need."""

from collections.abc import Callable
from typing import Any

from dpsort.torch_ops import moe, selection, sorting
from dpsort.torch_ops.operators import index_type_name

_CALLS: dict[str, Callable[..., Any]] = moe.CALLS | selection.CALLS | sorting.CALLS


def call_operator(
    name: str, is_recorded: bool, *args: Any, out: Any = None, workspace: Any = None, **options: Any
) -> Any:
    """Takes a public function's arguments. Scratch comes from PyTorch, so `workspace` goes unused."""
    if is_recorded and out is not None:
        raise ValueError("out can't be given when the input requires gradients; leave it out, or use torch.no_grad()")
    if "index_dtype" in options:
        options["index_dtype"] = index_type_name(options["index_dtype"])
    result = _CALLS[name](*args, **options)
    return result if out is None else _copied(result, out)


def _copied(result: Any, out: Any) -> Any:
    if not isinstance(result, tuple):
        return out.copy_(result)
    copies = [_copied(each, target) for each, target in zip(result, out, strict=True)]
    return tuple(copies) if type(result) is tuple else type(result)(*copies)
