"""`torch.vmap` of an operator."""

from typing import Any

import torch

from dpsort.engine.definition import parameter_of
from dpsort.engine.outputs import leaves
from dpsort.frontends.shapes import run_as_batch
from dpsort.frontends.torch.operators import LIBRARY, Operator, call_operator, empty_results


def register_rule(operator: Operator) -> None:
    operation = operator.operation

    def rule(info: Any, in_dims: tuple[Any, ...], *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        arguments, size = operator.arguments(args, kwargs), info.batch_size
        dims, names = operator.arguments(in_dims, {}), operation.arrays(arguments)
        flat = [axis for parameter in dict.fromkeys(map(parameter_of, names)) for axis in leaves(dims[parameter])]
        axes = dict(zip(names, flat, strict=True))

        def to_front(tensor: Any, axis: int | None) -> Any:
            return tensor.expand(size, *tensor.shape) if axis is None else tensor.movedim(axis, 0)

        def member(number: int) -> list[Any]:
            own = operation.map_arrays(arguments, lambda name, tensor: to_front(tensor, axes[name])[number])
            return call_operator(operation, own)

        results = run_as_batch(operation, arguments, axes, size, to_front, lambda own: call_operator(operation, own))
        if results is None and size == 0:
            results = empty_results(operation, arguments, axes)
        elif results is None:
            results = [torch.stack(each) for each in zip(*map(member, range(size)), strict=True)]
        return operator.returned(results), operator.returned([0] * len(results))

    torch.library.register_vmap(operator.qualified_name, rule, lib=LIBRARY)
