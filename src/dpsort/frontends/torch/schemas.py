"""An operator's schema, and how a call's arguments are spelled in it. `torch.compile` traces the spelling."""

from typing import Any

import torch

from dpsort import dtypes
from dpsort.engine.definition import (
    Arguments,
    ArrayOrScalar,
    Axes,
    Count,
    CountOrArray,
    Counts,
    Number,
    NumberOrArray,
    NumbersOrArray,
    OptionalCount,
    Parameter,
    Role,
    SeedOrArray,
)
from dpsort.ops.operation import Operation
from dpsort.ops.sampling import SMALLEST_SETTING

_SORT = 'int? axis=-1, bool descending=False, bool stable=True, str nan="last", int[]? bits=None, str method="auto"'
_INDEX = 'str index_dtype="int64"'
_SELECT = f'int? axis=-1, str nan="last", {_INDEX}, str method="auto"'
_WEIGHTING = 'str score="softmax", bool normalize=True, float scale=1.0'
_GROUPS = "int? groups=None, int? top_groups=None, int? group_score_k=None"
_ROUTING = f"Tensor logits, int k, Tensor? bias, *, {_WEIGHTING}, {_GROUPS}"
_LOSS = "Tensor scores, Tensor tokens_per_expert, int k, SymInt? total_tokens, *, float coeff=1.0"

_FIRST_RELEASE = {
    "sort": f"Tensor x, Tensor? segments, *, {_SORT}",
    "argsort": f"Tensor x, Tensor? segments, *, {_SORT}, {_INDEX}",
    "sort_with_indices": f"Tensor x, Tensor? segments, *, {_SORT}, {_INDEX}",
    "sort_by_key": f"Tensor[] columns, Tensor? segments, *, {_SORT}",
    "lexsort": f'Tensor[] keys, *, bool[] descending, int? axis=-1, str nan="last", {_INDEX}',
    "top_k": f'Tensor x, SymInt k, Tensor? lengths, Tensor? hint, *, str sorted, str mode="largest", {_SELECT}',
    "kth_value": f'Tensor x, SymInt k, *, str mode="smallest", {_SELECT}',
    "decode_top_k": (
        'Tensor logits, Tensor seq_lens, SymInt k, Tensor? previous, *, str sorted, int next_n=1, str method="auto"'
    ),
    "prefill_top_k": 'Tensor logits, Tensor starts, Tensor ends, SymInt k, *, str sorted, str method="auto"',
    "route": f'{_ROUTING}, str index_dtype="int32"',
    "route_dense": _ROUTING,
    "route_backward": f"Tensor grad, Tensor logits, Tensor indices, *, {_WEIGHTING}",
    "route_dense_backward": f"Tensor grad, Tensor logits, Tensor mask, *, {_WEIGHTING}",
    "aux_scores": 'Tensor logits, int k, *, str score="softmax"',
    "aux_scores_backward": 'Tensor grad, Tensor logits, *, str score="softmax"',
    "aux_loss": _LOSS,
    "aux_loss_backward": f"Tensor grad, {_LOSS}",
}
"""Written by hand before schemas were inferred. Saved programs name them, so they never change."""
_GROWN = {
    "top_k": ("segments",),
    "decode_top_k": ("compress_ratio", "page_table", "page_size"),
    "prefill_top_k": ("offsets", "page_table", "page_size", "requests"),
    "route": ("group_score",),
    "route_dense": ("group_score",),
    "aux_loss": ("total_tokens_array",),
    "aux_loss_backward": ("total_tokens_array",),
}
"""The parameters that only an operation's second operator has."""

_TYPES = {
    bool: "bool",
    int: "int",
    int | None: "int?",
    str: "str",
    Count: "SymInt",
    OptionalCount: "SymInt?",
    Number: "float",
    CountOrArray: "SymInt?",
    SeedOrArray: "SymInt?",
    NumberOrArray: "float?",
    NumbersOrArray: "float?",
    Counts: "SymInt[]",
    Axes: "int[]?",
}
_SPELLED_AS_TEXT = {"index_dtype": "str", "float_dtype": "str?", "sorted": "str"}
_FLAGS = {"True": True, "False": False}


def schemas_of(operation: Operation) -> dict[str, str]:
    """By operator. Parameters that came after one's release go to another: an overload would break `opcheck` of it."""
    name, released = operation.name, _FIRST_RELEASE.get(operation.name)
    operators = {name: released or _inferred(operation)}
    if name in _GROWN:
        operators[f"{name}_v2"] = _inferred(operation)
    if operation.returns_any_number or any(each.role == Role.ARRAY_OR_TUPLE for each in operation.parameters):
        returns = "Tensor[]"
    else:
        returns = f"({', '.join(['Tensor'] * len(getattr(operation.returns, '_fields', [None])))})"
    return {each: f"({parameters}) -> {returns}" for each, parameters in operators.items()}


def operator_name(operation: Operation, arguments: Arguments) -> str:
    """The oldest that takes the call, so that a saved program needs no newer release than it must."""
    later = _GROWN.get(operation.name, ())
    for each in operation.parameters if later else ():
        value = arguments[each.name]
        if each.name in later and (value is not None if each.default is None else value != each.default):
            return f"{operation.name}_v2"
        if each.may_be_number and f"{each.name}_array" in later and isinstance(value, torch.Tensor):
            return f"{operation.name}_v2"
    return operation.name


def _inferred(operation: Operation) -> str:
    """Tensors come first, since PyTorch gives none by keyword a gradient."""
    tensors = [each for each in operation.parameters if each.role == Role.ARRAY or each.annotation is ArrayOrScalar]
    arrays = [f"Tensor{'?' * (not each.is_required)} {each.name}" for each in tensors]
    arrays += [f"Tensor? {each.name}_array" for each in _arrays_or_numbers(operation)]
    others = [
        _declared(each)
        for each in operation.parameters
        if each not in tensors and each.role not in (Role.OUT, Role.WORKSPACE)
    ]
    return ", ".join([*arrays, *["*"] * bool(others), *others])


def _arrays_or_numbers(operation: Operation) -> list[Parameter]:
    """Each is two of the operator's parameters, of which one is None."""
    return [each for each in operation.parameters if each.may_be_number and each.annotation is not ArrayOrScalar]


def _declared(parameter: Parameter) -> str:
    kind = _SPELLED_AS_TEXT.get(parameter.name) or _TYPES.get(parameter.annotation)
    if kind is None:
        raise TypeError(f"{parameter.name} has an annotation that no schema's type is known for; add one to _TYPES")
    return f"{kind} {parameter.name}" + f", float[]? {parameter.name}_list" * (parameter.annotation is NumbersOrArray)


def spelled(operation: Operation, arguments: Arguments) -> dict[str, Any]:
    """The operator's arguments, by name."""
    values = dict(arguments)
    for each in _arrays_or_numbers(operation):
        values[f"{each.name}_array"], values[each.name] = _tensor_or_number(
            each, values[each.name], arguments[operation.positional[0]]
        )
    for each in operation.parameters:
        name, value = each.name, values[each.name]
        if each.annotation is NumbersOrArray:
            values[name], values[f"{name}_list"] = (
                (None, list(value)) if isinstance(value, tuple | list) else (value, None)
            )
        elif (each.annotation is Counts or each.annotation is Axes) and value is not None:
            values[name] = list(value) if isinstance(value, tuple | list) else [value]
        elif name == "index_dtype" or (name == "float_dtype" and value is not None):
            values[name] = _type_name(value)
    if "sorted" in values:
        values["sorted"] = str(values["sorted"])
    if operation.name == "sort_by_key":
        given = values["values"]
        values["columns"] = [values["keys"], *given] if isinstance(given, tuple) else [values["keys"], given]
    if operation.name == "lexsort":
        keys, flags = values["keys"], values["descending"]
        values["keys"] = list(keys if isinstance(keys, tuple | list) else keys.unbind())
        values["descending"] = list(flags) if isinstance(flags, tuple | list) else [flags] * len(values["keys"])
    if operation.name == "aux_loss_backward" and not isinstance(values["grad"], torch.Tensor):
        values["grad"] = values["scores"].new_full((), values["grad"], dtype=torch.float32)
    return values


def unspelled(operation: Operation, values: dict[str, Any]) -> Arguments:
    for each in _arrays_or_numbers(operation):
        spellings = [values.get(each.name + suffix) for suffix in ("", "_array", "_list")]
        values = {**values, each.name: next((value for value in spellings if value is not None), None)}
    if "columns" in values:
        values = {**values, "keys": values["columns"][0], "values": tuple(values["columns"][1:])}
    if "sorted" in values:
        values = {**values, "sorted": _FLAGS.get(values["sorted"], values["sorted"])}
    return {each.name: values.get(each.name, each.default) for each in operation.parameters}


def varies(number: Any) -> bool:
    """Whether `torch.compile` is making one graph for many of its values."""
    return torch.compiler.is_dynamo_compiling() and not torch.fx.experimental.symbolic_shapes.has_static_value(number)


def _tensor_or_number(parameter: Parameter, value: Any, first: Any) -> tuple[Any, Any]:
    if isinstance(value, torch.Tensor):
        return value, None
    if parameter.annotation is NumberOrArray and value is not None and varies(value):
        if 0 < value < SMALLEST_SETTING:
            return None, SMALLEST_SETTING
        return first.new_ones((), dtype=torch.float32) * value, None  # An operator's float is a constant of the graph.
    if parameter.annotation is not NumberOrArray and isinstance(value, int) and value >= 2**63:
        return None, value - 2**64
    return None, value


def _type_name(spelling: object) -> Any:
    if not torch.compiler.is_dynamo_compiling():
        return dtypes.name_of(spelling)
    from dpsort.frontends.torch.compiled_dtypes import type_name

    return type_name(spelling)
