"""Calls that no compiler or transform watches. They record a gradient with no operator, which is quicker."""

from typing import Any

import torch

from dpsort.arrays import torch_internals
from dpsort.arrays.torch import is_watched
from dpsort.engine.definition import Arguments
from dpsort.engine.outputs import leaves
from dpsort.frontends.torch import gradients
from dpsort.ops.gradients import Adjoint, Reordering
from dpsort.ops.operation import Operation

_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
_RECORDED_RULES = (Reordering, Adjoint)


def call(operation: Operation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Gives NotImplemented for a call that needs its operator."""
    if is_watched():
        return NotImplemented
    if torch_internals.has_function_mode():
        # A mode, such as `set_default_device`'s, would run Python for each look at a tensor.
        with torch_internals.without_torch_function():
            result = operation.caller.run(args, kwargs)
            return call(operation, args, kwargs) if result is NotImplemented else result
    is_plain = type(args[0]) in _PLAIN_TYPES and kwargs.get("out") is None and kwargs.get("workspace") is None
    is_recorded = isinstance(operation.gradient, _RECORDED_RULES) and torch.is_grad_enabled()
    if not (is_plain and is_recorded) or torch_internals.has_dual_level():
        return NotImplemented
    return _recorded(operation, args, kwargs)


def _recorded(operation: Operation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    rule = operation.gradient
    if not (isinstance(rule, Reordering) and rule.indexed):
        found = operation.caller.execute(args, kwargs)
        given = dict(zip(operation.positional, args, strict=False), **kwargs)
        # Laid out as the operator's are, so that a transform changes no strides.
        if not isinstance(found, tuple):
            return _Record.apply((operation, given, (found.contiguous(),)), args[0])
        results = found[0].contiguous(), found[1].contiguous()
        return tuple.__new__(type(found), (_Record.apply((operation, given, results), args[0]), results[1]))
    if rule.indexed.gradient and rule.indexed.positional == operation.positional:
        return _recorded(rule.indexed, args, kwargs)[0]
    operation.caller.resolve(args, kwargs).bind()  # It checks what the indexed operation doesn't take.
    arguments = operation.bind(args, kwargs)
    return operation.pack(arguments, gradients.reorder_by_indices(operation, rule, arguments, _run))


def _run(operation: Operation, arguments: Arguments) -> list[Any]:
    args, kwargs = operation.unbind(arguments)
    return leaves(_recorded(operation, args, kwargs) if operation.gradient else operation.caller.execute(args, kwargs))


class _Record(torch_internals.SingleLevelFunction):  # type: ignore[misc]
    """Ties the first result to the input. A second one holds indices or counts, which have no gradient."""

    @staticmethod
    def forward(ctx: Any, call: tuple[Operation, Arguments, tuple[Any, ...]], _: Any) -> Any:
        ctx.set_materialize_grads(False)
        gradients.save(ctx, *call)
        return call[2][0]

    @staticmethod
    def backward(ctx: Any, grad: Any) -> tuple[Any, ...]:
        return None, gradients.input_gradient(ctx, grad)
