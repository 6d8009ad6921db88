"""The rules of ops/gradients.py in PyTorch.

An operator's own formula serves plain autograd, `torch.compile` and saved programs. `torch.func` and forward mode
ignore such formulas, so there a reordering takes its items with `gather`, and the others use an `autograd.Function`.
"""

from typing import Any

import torch
from torch._C._functorch import TransformType, get_interpreter_stack
from torch.autograd import forward_ad

from dpsort.engine.definition import Arguments, parameter_of
from dpsort.engine.outputs import leaves
from dpsort.frontends.shapes import Settings
from dpsort.frontends.torch.operators import LIBRARY, Operator, call_operator
from dpsort.ops.gradients import Adjoint, Reordering
from dpsort.ops.operation import Operation

_SIGNED = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}


def differentiate(operation: Operation, arguments: Arguments) -> list[Any]:
    """Calls the operator, in a way that whatever records gradients just now can follow."""
    rule, is_transformed = operation.gradient, _is_transformed()
    if rule is None or not (is_transformed or is_recorded(operation, arguments)):
        return call_operator(operation, arguments)
    if isinstance(rule, Reordering):
        return _reorder(operation, rule, arguments, is_transformed)
    if not is_transformed:
        return call_operator(operation, arguments)
    tensors = list(operation.arrays(arguments).values())
    return list(_ReverseAlone.apply(Settings(operation, arguments), *tensors))


def is_recorded(operation: Operation, arguments: Arguments) -> bool:
    return torch.is_grad_enabled() and any(each.requires_grad for each in _differentiable(operation, arguments))


def register_formula(operator: Operator) -> None:
    operation, rule = operator.operation, operator.operation.gradient
    if rule is None:
        return
    if isinstance(rule, Reordering) and rule.indexed:
        return _register_sorting_again(operator, rule)

    def save(ctx: Any, inputs: Any, output: Any, keyword_only_inputs: Any = None) -> None:
        _save(ctx, operation, operator.arguments(inputs, keyword_only_inputs or {}), output)

    def save_without_keywords(ctx: Any, inputs: Any, output: Any) -> None:
        save(ctx, inputs, output)

    def backward(ctx: Any, grad: Any, *_: Any) -> tuple[Any, ...]:
        found = _gradient(ctx, grad)
        return tuple(found if name == rule.inputs[0] else None for name in operator.positional)

    setup = save if operator.keywords else save_without_keywords
    torch.library.register_autograd(operator.qualified_name, backward, setup_context=setup, lib=LIBRARY)


def _register_sorting_again(operator: Operator, rule: Reordering) -> None:
    """A program that was exported without gradients holds such an operator, and has kept no indices."""
    operation = operator.operation

    def save(ctx: Any, inputs: Any, keyword_only_inputs: Any, output: Any) -> None:
        arguments = operator.arguments(inputs, keyword_only_inputs)
        ctx.arguments = operation.without_arrays(arguments)
        ctx.save_for_backward(*operation.arrays(arguments).values())

    def backward(ctx: Any, grads: Any) -> tuple[Any, ...]:
        arguments = operation.with_arrays(ctx.arguments, [each.detach() for each in ctx.saved_tensors])
        indices, sources = call_operator(rule.indexed, rule.indexed_arguments(arguments))[-1], ctx.saved_tensors
        found = [
            _scatter(grad, indices, source.shape, arguments["axis"], source.ndim - sources[0].ndim)
            if source.requires_grad
            else None
            for grad, source in zip(leaves(grads), sources, strict=False)
        ]
        return operator.returned(found), *[None] * (len(operator.positional) - 1)

    torch.library.register_autograd(operator.qualified_name, backward, setup_context=save, lib=LIBRARY)


def _differentiable(operation: Operation, arguments: Arguments) -> list[Any]:
    arrays = operation.arrays(arguments)
    return [arrays[name] for name in arrays if parameter_of(name) in operation.differentiable]


def _is_transformed() -> bool:
    if torch.compiler.is_dynamo_compiling():
        return False  # See compiled_transforms.py.
    kinds = [each.key() for each in get_interpreter_stack() or ()]
    return TransformType.Grad in kinds or TransformType.Jvp in kinds or forward_ad._current_level >= 0


def _reorder(operation: Operation, rule: Reordering, arguments: Arguments, is_transformed: bool) -> list[Any]:
    keys, *others = _differentiable(operation, arguments)
    axis, indexed = arguments["axis"], rule.indexed or operation
    own = {**arguments, rule.inputs[0]: keys.detach() if is_transformed else keys}
    *found, indices = call_operator(indexed, rule.indexed_arguments(own) if rule.indexed else own)
    values = found[0] if found else _take(keys, indices, axis)
    if found and is_transformed and not _is_empty(keys.shape) and (keys.is_floating_point() or keys.is_complex()):
        values = torch.where(indices < 0, values, _take(keys, indices.clamp(min=0), axis))
    return (
        [values, *[_take(each, indices, axis, each.ndim - keys.ndim) for each in others]]
        if rule.indexed
        else [values, indices]
    )


def _take(tensor: Any, indices: Any, axis: int | None, further: int = 0) -> Any:
    """The tensor's last `further` axes go with each item."""
    if tensor.dtype in _SIGNED:  # PyTorch gathers no such type.
        return _take(tensor.view(_SIGNED[tensor.dtype]), indices, axis, further).view(tensor.dtype)
    source, places, axis = _aligned(tensor, indices, axis, further)
    return source.gather(axis, places.long()).reshape((*indices.shape, *tensor.shape[tensor.ndim - further :]))


def _scatter(grad: Any, indices: Any, shape: Any, axis: int | None, further: int = 0) -> Any:
    if _is_empty(shape):
        return grad.new_zeros(shape)
    total, places, axis = _aligned(grad.new_zeros(shape), indices, axis, further)
    items = grad.reshape(places.shape).masked_fill(places < 0, 0)  # Padding came from nowhere.
    return total.scatter_add(axis, places.long().clamp(min=0), items).reshape(shape)


def _is_empty(shape: Any) -> bool:
    """There may be padding all the same. A symbolic size is never 0, or else not to be asked about."""
    return any(isinstance(size, int) and size == 0 for size in shape)


def _aligned(source: Any, indices: Any, axis: int | None, further: int) -> tuple[Any, Any, int]:
    """As `gather` and `scatter` take them."""
    ndim, tail = source.ndim - further, source.shape[source.ndim - further :]
    if axis is None or ndim <= 1:
        source, indices, axis = source.flatten(0, ndim - 1) if ndim else source[None], indices.reshape(-1), 0
    elif indices.ndim < ndim:
        indices = indices.unsqueeze(axis)
    return source, indices[(..., *[None] * further)].expand(*indices.shape, *tail), axis % indices.ndim


def _save(ctx: Any, operation: Operation, arguments: Arguments, results: Any) -> None:
    rule, kept = operation.gradient, {}
    ctx.operation, ctx.arguments = operation, operation.without_arrays(arguments)
    if isinstance(rule, Reordering):
        kept = {"indices": results[1]}
    elif isinstance(rule, Adjoint):
        wanted = [each.name for each in rule.backward.parameters if rule.reads_input or each.name not in rule.inputs]
        kept = {name: tensor for name, tensor in operation.arrays(arguments).items() if name in wanted}
        if rule.choice:
            kept[rule.choice] = results[1]
    source = arguments[operation.differentiable[0]]
    ctx.names, ctx.shape, ctx.dtype = list(kept), source.shape, source.dtype
    ctx.save_for_backward(*kept.values())
    ctx.set_materialize_grads(False)  # Or the indices would get a gradient of zeros, as large as themselves.


def _gradient(ctx: Any, grad: Any) -> Any:
    rule, kept = ctx.operation.gradient, dict(zip(ctx.names, ctx.saved_tensors, strict=True))
    if grad is None:
        return None
    if isinstance(rule, Reordering):
        return _scatter(grad, kept["indices"], ctx.shape, ctx.arguments["axis"])
    if not isinstance(rule, Adjoint):
        raise RuntimeError(f"dpsort has no second derivatives of this kind, which {ctx.operation.name} was asked for")
    if not rule.reads_input:
        kept[rule.inputs[0]] = grad.new_empty((), dtype=ctx.dtype).expand(ctx.shape)
    arguments = rule.backward_arguments({**ctx.arguments, **kept}, grad, kept.get(rule.choice))
    return differentiate(rule.backward, arguments)[0]


class _ReverseAlone(torch.autograd.Function):  # type: ignore[misc]
    generate_vmap_rule = True

    @staticmethod
    def forward(settings: Settings, *tensors: Any) -> tuple[Any, ...]:
        arguments = settings.with_arrays([each.detach() for each in tensors])
        return tuple(call_operator(settings.operation, arguments))

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        _save(ctx, inputs[0].operation, inputs[0].with_arrays(inputs[1:]), output)

    @staticmethod
    def backward(ctx: Any, grad: Any, *_: Any) -> tuple[Any, ...]:
        found, source = _gradient(ctx, grad), ctx.operation.differentiable[0]
        return None, *[found if name == source else None for name in ctx.operation.arrays(ctx.arguments)]

    @staticmethod
    def jvp(ctx: Any, *_: Any) -> None:
        raise NotImplementedError(f"dpsort's {ctx.operation.name} has no forward-mode derivative; use reverse mode")
