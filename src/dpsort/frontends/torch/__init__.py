"""Calls that PyTorch must see, to record, transform or compile them. Importing this registers the operators."""

from typing import Any

import torch
from torch.compiler import is_dynamo_compiling

from dpsort import arrays, dtypes
from dpsort.arrays.torch import is_watched
from dpsort.arrays.torch_internals import (
    dynamo_callback,
    has_function_mode,
    is_jit_tracing,
    never_compiled,
    register_namedtuple,
)
from dpsort.engine.definition import Arguments, Result
from dpsort.engine.outputs import check_form, check_output, leaves, map_leaves, output_names
from dpsort.frontends.dispatch import Tracer, defer, set_tracer
from dpsort.frontends.shapes import with_operands
from dpsort.frontends.torch import batching, eager, gradients, schemas
from dpsort.frontends.torch.operators import LIBRARY, Operator, call_operator
from dpsort.ops.operation import OPERATIONS, Operation
from dpsort.plans.layout import Operand
from dpsort.plans.plan import Address


def call(operation: Operation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Scratch comes from PyTorch, so `workspace` goes unused."""
    if not _is_dynamo_active() and (result := eager.call(operation, args, kwargs)) is not NotImplemented:
        return result
    arguments = operation.bind(args, kwargs)
    out, is_compiling = arguments["out"], is_dynamo_compiling()
    arguments.update(out=None, workspace=None)
    if not is_compiling:
        _check(operation, arguments)
    if out is not None and gradients.is_recorded(operation, arguments):
        raise ValueError("out can't be given when the input requires gradients; leave it out, or use torch.no_grad()")
    # An operator's float is a constant of the graph, so one that changes is applied outside it.
    factor = arguments["coeff"] if "coeff" in arguments and schemas.varies(arguments["coeff"]) else None
    if factor is None:
        results = call_operator(operation, arguments)
    else:
        results = [call_operator(operation, {**arguments, "coeff": 1.0})[0] * factor]
    return operation.pack(arguments, results if out is None else _written(operation, arguments, results, out))


@never_compiled(nor_its_calls=False)
def _is_dynamo_active() -> Any:
    return is_dynamo_compiling() or dynamo_callback()


@never_compiled(nor_its_calls=True)
def _call_under_dynamo(operation: Operation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Where Dynamo gives up on the caller, it would otherwise go on to compile each of dpsort's functions apart."""
    if is_dynamo_compiling() and _holds_tensor(args):
        return call(operation, args, kwargs)
    result = operation.caller.run(args, kwargs)
    return defer(operation, args, kwargs) if result is NotImplemented else result


def _holds_tensor(given: Any) -> bool:
    return (
        any(_holds_tensor(each) for each in given)
        if isinstance(given, tuple | list)
        else isinstance(given, torch.Tensor)
    )


def _check(operation: Operation, arguments: Arguments) -> None:
    """Its errors say more than a schema's would. Symbolic sizes are checked when the operator runs."""
    if is_jit_tracing():
        raise RuntimeError(f"torch.jit.trace can't record dpsort's {operation.name}; use torch.export or torch.compile")
    library = operation.caller.library(*operation.unbind(arguments))
    if not is_watched():
        operation.caller.resolve(*operation.unbind(arguments)).bind()
        return
    tensors = operation.arrays(arguments)
    for name, tensor in tensors.items():
        if not isinstance(tensor, torch.Tensor):
            arrays.refuse(tensor, name, (library, next(iter(tensors))))
    sizes = [*arguments.values(), *(size for tensor in tensors.values() for size in tensor.shape)]
    if not any(isinstance(size, torch.SymInt | torch.SymFloat) for size in sizes):
        operation.check(with_operands(operation, arguments))


def _written(operation: Operation, arguments: Arguments, results: list[Any], out: Any) -> list[Any]:
    check_form(map_leaves(type, out), operation.pack(arguments, results))
    targets = leaves(out)
    for name, target, result in zip(output_names(len(targets)), targets, results, strict=True):
        if target.dtype != result.dtype or target.shape != result.shape:
            # An error raised while compiling would be the compiler's. This one comes when the graph runs.
            refuse = torch.ops.dpsort._refuse_out if is_dynamo_compiling() else _refuse_out
            refuse(target, result, name)
            return targets
    return [target.copy_(result) for target, result in zip(targets, results, strict=True)]


def _refuse_out(out: Any, result: Any, name: str) -> None:
    given = Operand(name, Address(0), dtypes.describe(out.dtype), tuple(out.shape), ())
    check_output(given, Result(tuple(result.shape), dtypes.describe(result.dtype)))


def _register() -> None:
    for operation in OPERATIONS.values():
        for name, schema in schemas.schemas_of(operation).items():
            operator = Operator(operation, name, schema)
            gradients.register_formula(operator)
            batching.register_rule(operator)
    for kind in dict.fromkeys(each.returns for each in OPERATIONS.values() if hasattr(each.returns, "_fields")):
        register_namedtuple(kind, serialized_type_name=f"dpsort.{kind.__name__}")
    LIBRARY.define("_refuse_out(Tensor(a!) out, Tensor result, str name) -> ()")
    LIBRARY.impl("_refuse_out", _refuse_out, "CompositeExplicitAutograd")
    torch.library.register_fake("dpsort::_refuse_out", lambda *_: None, lib=LIBRARY)
    set_tracer(Tracer(_is_dynamo_active, _call_under_dynamo, has_function_mode, eager.call))


_register()
