"""The rules of ops/gradients.py in PyTorch.

Each operator has an autograd kernel that works as those of PyTorch's own operators do: it runs the operator below
autograd, and then records the results. `torch.func` calls it once for each transform. A formula from
`torch.library.register_autograd` would not do, since `torch.func.grad` refuses it and forward mode silently skips it.
"""

import copy
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from dpsort.arrays import torch_internals
from dpsort.arrays.torch import is_watched
from dpsort.engine.definition import Arguments, parameter_of
from dpsort.frontends.torch.operators import LIBRARY, Operator, call_operator, is_inexact
from dpsort.ops.gradients import Adjoint, Reordering
from dpsort.ops.operation import Operation

_SIGNED = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}
_BACKWARD_OF_TOPK = torch.ops.aten.value_selecting_reduction_backward.default


class _Call(NamedTuple):
    operator: Operator
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    results: list[Any]

    @property
    def arguments(self) -> Arguments:
        return self.operator.arguments(self.args, self.kwargs)


def is_recorded(operation: Operation, arguments: Arguments) -> bool:
    return torch.is_grad_enabled() and any(each.requires_grad for each in _differentiable(operation, arguments))


def register_formula(operator: Operator) -> None:
    operation, rule = operator.operation, operator.operation.gradient
    if rule is None:
        return

    @torch_internals.never_compiled(nor_its_calls=True)
    def kernel(keyset: Any, *args: Any, **kwargs: Any) -> Any:
        tensors = args[0] if isinstance(args[0], list) else [each for each in args if isinstance(each, torch.Tensor)]
        needs_grad = torch.is_grad_enabled() and any(each.requires_grad for each in tensors)
        if isinstance(rule, Reordering) and rule.indexed and (needs_grad or torch_internals.has_dual_level()):
            return operator.returned(
                reorder_by_indices(operation, rule, operator.arguments(args, kwargs), call_operator)
            )
        results = torch_internals.call_below_autograd(operator.overload, keyset, args, kwargs)
        lent = [_Call(operator, args, kwargs, list(results) if isinstance(results, tuple | list) else [results])]
        try:
            return operator.returned(list(torch_internals.apply_single_level(_Record, lent, needs_grad, *tensors)))
        finally:
            lent.clear()  # The graph must hold no tensors but the saved ones.

    LIBRARY.impl(operator.name, kernel, "Autograd", with_keyset=True)


def _differentiable(operation: Operation, arguments: Arguments) -> list[Any]:
    arrays = operation.arrays(arguments)
    return [arrays[name] for name in arrays if parameter_of(name) in operation.differentiable]


def reorder_by_indices(
    operation: Operation, rule: Reordering, arguments: Arguments, run: Callable[[Operation, Arguments], list[Any]]
) -> list[Any]:
    """For an operation that gives no indices, which its gradient needs."""
    keys, *others = _differentiable(operation, arguments)
    *found, indices = run(rule.indexed, rule.indexed_arguments(arguments))
    rest = others if found else [keys, *others]
    return found + [_take(each, indices, arguments["axis"], each.ndim - keys.ndim) for each in rest]


def _take(tensor: Any, indices: Any, axis: int | None, further: int = 0) -> Any:
    """The tensor's last `further` axes go with each item."""
    if tensor.dtype in _SIGNED:  # PyTorch gathers no such type.
        return _take(tensor.view(_SIGNED[tensor.dtype]), indices, axis, further).view(tensor.dtype)
    source, places, axis = _aligned(tensor, indices, axis, further)
    return source.gather(axis, places.long()).reshape((*indices.shape, *tensor.shape[tensor.ndim - further :]))


def _scatter(grad: Any, indices: Any, shape: Any, axis: int | None, is_padded: bool) -> Any:
    if not is_padded:
        if axis is not None and shape:
            return _BACKWARD_OF_TOPK(grad, axis, indices.long(), shape, grad.ndim == len(shape))
        return _scatter(grad.reshape(-1), indices.reshape(-1), [math.prod(shape)], 0, is_padded).reshape(shape)
    if _is_empty(shape):
        return grad.new_zeros(shape)
    total, places, axis = _aligned(grad.new_zeros(shape), indices.long(), axis, 0)
    items = grad.reshape(places.shape).masked_fill(places < 0, 0)  # Padding came from nowhere.
    return total.scatter_add(axis, places.clamp(min=0), items).reshape(shape)


def _is_empty(shape: Any) -> bool:
    """There may be padding all the same. A symbolic size is never 0, or else not to be asked about."""
    return any(isinstance(size, int) and size == 0 for size in shape)


def _aligned(source: Any, indices: Any, axis: int | None, further: int) -> tuple[Any, Any, int]:
    """As `gather` and `scatter` take them."""
    ndim, tail = source.ndim - further, source.shape[source.ndim - further :]
    if axis is None or ndim <= 1:
        source, indices, axis = source.reshape(math.prod(source.shape[:ndim]), *tail), indices.reshape(-1), 0
    elif indices.ndim < ndim:
        indices = indices.unsqueeze(axis)
    return source, indices[(..., *[None] * further)].expand(*indices.shape, *tail), axis % indices.ndim


def save(ctx: Any, operation: Operation, given: Arguments, results: Any) -> None:
    """`given` may lack the arguments that were left at their defaults. The graph holds no tensor but the saved ones."""
    rule, source = operation.gradient, given[operation.differentiable[0]]
    ctx.operation, ctx.shape = operation, source.shape
    if isinstance(rule, Reordering):
        ctx.axis, ctx.is_padded = given.get("axis", -1), False
        for name in rule.padded_by:
            ctx.is_padded |= given.get(name) is not None
        ctx.save_for_backward(results[1])
    elif isinstance(rule, Adjoint):
        kept, options = {rule.choice: results[1]} if rule.choice else {}, {}
        for name in rule.backward.names & given.keys():
            if not isinstance(value := given[name], torch.Tensor):
                options[name] = copy.copy(value) if isinstance(value, list | np.ndarray) else value
            elif rule.reads_input or name not in rule.inputs:
                kept[name] = value
        ctx.dtype, ctx.options, ctx.names = source.dtype, options, list(kept)
        ctx.save_for_backward(*kept.values())


def input_gradient(ctx: Any, grad: Any) -> Any:
    rule, saved = ctx.operation.gradient, ctx.saved_tensors
    if grad is None:
        return None
    if isinstance(rule, Reordering):
        return _scatter(grad, saved[0], ctx.shape, ctx.axis, ctx.is_padded)
    if not isinstance(rule, Adjoint):
        raise RuntimeError(f"dpsort has no second derivatives of this kind, which {ctx.operation.name} was asked for")
    given = dict(zip(ctx.names, saved, strict=True), **ctx.options, grad=grad)
    if not rule.reads_input:
        given[rule.inputs[0]] = grad.new_empty((), dtype=ctx.dtype).expand(ctx.shape)
    args = tuple([given.pop(name) for name in rule.backward.positional if name in given])
    needs_operator = (
        torch.compiler.is_dynamo_compiling()
        or torch.is_grad_enabled()
        or torch_internals.has_dual_level()
        or is_watched()
        or not torch_internals.has_plain_memory(grad)
    )
    if needs_operator:
        return call_operator(rule.backward, rule.backward.bind(args, given))[0]
    return rule.backward.caller.execute(args, given)


def _tangents(call: _Call, given: tuple[Any, ...]) -> list[Any]:
    """One for each result, and None where that has none."""
    operation, rule, arguments = call.operator.operation, call.operator.operation.gradient, call.arguments
    if not isinstance(rule, Reordering):
        raise NotImplementedError(f"dpsort's {operation.name} has no forward-mode derivative; use reverse mode")
    keys, axis = arguments[rule.inputs[0]], arguments["axis"]
    if rule.indexed:
        own = rule.indexed_arguments({**arguments, rule.inputs[0]: keys.detach()})
        indices = call_operator(rule.indexed, own)[-1]
        return [
            each if each is None else _take(each, indices, axis, each.ndim - keys.ndim)
            for each in given[: len(call.results)]
        ]
    indices = call.results[1]
    if _is_empty(keys.shape):
        return [None, None]
    return [_take(given[0], indices.clamp(min=0), axis).masked_fill(indices < 0, 0), None]


class _Record(torch_internals.SingleLevelFunction):  # type: ignore[misc]
    """Ties results to their inputs. Only PyTorch can tell whether one has a tangent, so every call passes through."""

    @staticmethod
    def forward(ctx: Any, lent: list[_Call], needs_grad: bool, *tensors: Any) -> tuple[Any, ...]:
        ctx.lent, ctx.input_count, (call,) = lent, len(tensors), lent
        ctx.set_materialize_grads(False)  # Or the indices would get a gradient of zeros, as large as themselves.
        if needs_grad:
            save(ctx, call.operator.operation, call.arguments, call.results)
        return tuple(call.results)

    @staticmethod
    def backward(ctx: Any, grad: Any, *_: Any) -> tuple[Any, ...]:
        return None, None, input_gradient(ctx, grad), *[None] * (ctx.input_count - 1)

    @staticmethod
    def jvp(ctx: Any, _lent: None, _needs_grad: None, *given: Any) -> tuple[Any, ...]:
        (call,) = ctx.lent
        with torch_internals.set_forward_mode(True):  # An outer `jvp` must see these steps.
            return tuple(
                torch.zeros_like(result) if tangent is None and is_inexact(result) else tangent
                for tangent, result in zip(_tangents(call, given), call.results, strict=True)
            )
