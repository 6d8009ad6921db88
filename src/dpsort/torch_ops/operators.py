"""Defines operators, and what those of sorting and of selection share."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from dpsort import dtypes
from dpsort.calls import execute

PAIR = "(Tensor, Tensor)"

_library = torch.library.Library("dpsort", "FRAGMENT")


def define(name: str, schema: str, run: Callable[..., Any], fake: Callable[..., Any]) -> None:
    _library.define(name + schema, tags=(torch.Tag.pt2_compliant_tag,))
    _library.impl(name, run, "CompositeExplicitAutograd")
    torch.library.register_fake(f"dpsort::{name}", fake, lib=_library)


def define_twin(
    function: Any,
    schema: str,
    fake: Callable[..., Any],
    passed_last: Sequence[str] = (),
    keywords: Callable[..., dict[str, Any]] = dict,
) -> None:
    """An operator with the function's own arguments, but for those `passed_last`: a tensor can't be keyword-only."""

    def run(*args: Any, **options: Any) -> Any:
        given = len(args) - len(passed_last)
        options = keywords(**options) | dict(zip(passed_last, args[given:], strict=True))
        return run_contiguous(function, *args[:given], **options)

    define(function.__name__, schema, run, fake)


def define_gradient(name: str, backward: Callable[..., Any], save: Callable[..., None] | None = None) -> None:
    torch.library.register_autograd(f"dpsort::{name}", backward, setup_context=save, lib=_library)


def run_contiguous(function: Any, *args: Any, **options: Any) -> Any:
    """Results are laid out as the fake kernels say, whatever the input's layout."""
    return _contiguous(execute(function.describe(*args, **options)))


def _contiguous(result: Any) -> Any:
    return tuple(map(_contiguous, result)) if isinstance(result, tuple) else result.contiguous()


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def index_type_name(spelling: object) -> str:
    dtype = dtypes.parse(spelling)
    return dtype.name if dtype else repr(spelling)


def index_type(name: str) -> Any:
    return torch.int64 if name == "int64" else torch.int32


def shape_along(x: Any, axis: int | None, length: Any = None) -> list[Any]:
    """The shape of a result with `length` items along the axis, or all of them."""
    if x.ndim == 0:
        return [] if length is None or length == 1 else [length]
    shape, place = ([x.numel()], 0) if axis is None else (list(x.shape), axis)
    shape[place] = shape[place] if length is None else length
    return shape


def save_indices(ctx: Any, inputs: Any, keyword_only_inputs: dict[str, Any], output: Any) -> None:
    ctx.save_for_backward(output[1])
    ctx.shape, ctx.axis, ctx.others = inputs[0].shape, keyword_only_inputs["axis"], len(inputs) - 1
    ctx.set_materialize_grads(False)


def scatter_gradient(ctx: Any, grad: Any, _: Any) -> tuple[Any, ...]:
    """Sends each value's gradient to where the value came from. Padding has index -1, and came from nowhere."""
    if grad is None:
        return None, *[None] * ctx.others
    (indices,), axis, total = ctx.saved_tensors, ctx.axis, grad.new_zeros(ctx.shape)
    if axis is None or total.ndim == 0:
        axis, total = 0, total.reshape(-1)
    if indices.ndim < total.ndim:
        grad, indices = grad.unsqueeze(axis), indices.unsqueeze(axis)
    total = total.scatter_add(axis, indices.long().clamp(min=0), grad.masked_fill(indices < 0, 0))
    return total.reshape(ctx.shape), *[None] * ctx.others
