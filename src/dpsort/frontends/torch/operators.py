"""An operation as `torch.ops.dpsort.*`: its kernel, and the fake kernel that gives its results' shapes."""

from typing import Any

import torch

from dpsort.arrays.torch_internals import never_compiled, schema_of
from dpsort.engine.definition import Arguments, parameter_of
from dpsort.engine.outputs import leaves
from dpsort.frontends.shapes import results_of
from dpsort.frontends.torch import schemas
from dpsort.ops.operation import Operation

LIBRARY = torch.library.Library("dpsort", "FRAGMENT")
OPERATORS: dict[str, "Operator"] = {}


class Operator:
    def __init__(self, operation: Operation, name: str, schema: str) -> None:
        self.operation, self.name, self.qualified_name = operation, name, f"dpsort::{name}"
        LIBRARY.define(name + schema, tags=(torch.Tag.pt2_compliant_tag,))
        self.overload = getattr(torch.ops.dpsort, name).default
        declared = schema_of(self.overload).arguments
        self.positional = tuple(each.name for each in declared if not each.kwarg_only)
        self.keywords = tuple(each.name for each in declared if each.kwarg_only)
        first = OPERATORS.get(operation.name, self)
        self.added = tuple(each.name for each in declared if each.name not in first.positional + first.keywords)
        """The parameters that the operation's first operator lacks."""
        self._returns_list = str(schema_of(self.overload).returns[0].type) != "Tensor"
        LIBRARY.impl(name, self._run, "CompositeExplicitAutograd")
        torch.library.register_fake(self.qualified_name, lambda *a, **k: self._run_fake(*a, **k), lib=LIBRARY)
        OPERATORS[name] = self

    def call(self, arguments: Arguments) -> list[Any]:
        """Only the inputs that a gradient rule names are seen by autograd."""
        operation = self.operation
        arguments = operation.map_arrays(
            arguments, lambda name, tensor: tensor if parameter_of(name) in operation.differentiable else _cut(tensor)
        )
        values = schemas.spelled(operation, arguments)
        args, kwargs = [values[name] for name in self.positional], {name: values[name] for name in self.keywords}
        results = self.overload(*args, **kwargs)
        return list(results) if isinstance(results, tuple | list) else [results]

    def arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
        return schemas.unspelled(self.operation, dict(zip(self.positional, args, strict=False)) | kwargs)

    def returned(self, results: list[Any]) -> Any:
        return results if self._returns_list else tuple(results) if len(results) > 1 else results[0]

    @never_compiled(nor_its_calls=True)
    def _run(self, *args: Any, **kwargs: Any) -> Any:
        """Results are laid out as the fake kernel says, whatever the input's layout."""
        results = self.operation.caller.execute(*self.operation.unbind(self.arguments(args, kwargs)))
        return self.returned([each.contiguous() for each in leaves(results)])

    def _run_fake(self, *args: Any, **kwargs: Any) -> Any:
        return self.returned(empty_results(self.operation, self.arguments(args, kwargs)))


def empty_results(operation: Operation, arguments: Arguments, axes: dict[str, int | None] | None = None) -> list[Any]:
    """With `axes`, those of a batch that has no members."""
    first, batch = next(iter(operation.arrays(arguments).values())), (0,) if axes else ()
    results = results_of(operation, arguments, axes)
    return [first.new_empty((*batch, *each.shape), dtype=getattr(torch, each.dtype.name)) for each in results]


def call_operator(operation: Operation, arguments: Arguments) -> list[Any]:
    """The oldest that takes the call, so that a saved program needs no newer release than it must."""
    first, second = OPERATORS[operation.name], OPERATORS.get(f"{operation.name}_v2")
    if second is not None:
        for each in operation.parameters:
            value = arguments[each.name]
            if each.name in second.added and (value is not None if each.default is None else value != each.default):
                return second.call(arguments)
            if f"{each.name}_array" in second.added and isinstance(value, torch.Tensor):
                return second.call(arguments)
    return first.call(arguments)


def is_inexact(tensor: Any) -> Any:
    return tensor.is_floating_point() or tensor.is_complex()


def _cut(tensor: Any) -> Any:
    return tensor.detach() if is_inexact(tensor) else tensor
