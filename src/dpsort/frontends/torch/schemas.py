"""The operators' schemas, and how a call's arguments are spelled in them. `torch.compile` traces the spelling."""

import json
from pathlib import Path
from typing import Any

import torch

from dpsort import dtypes
from dpsort.engine.definition import (
    Arguments,
    ArrayOrScalar,
    Axes,
    CountOrArray,
    Counts,
    NumberOrArray,
    NumbersOrArray,
    Parameter,
    SeedOrArray,
)
from dpsort.ops.operation import Operation
from dpsort.ops.sampling import SMALLEST_SETTING

SCHEMAS: dict[str, str] = json.loads(Path(__file__).with_suffix(".json").read_text())
"""By operator. Saved programs name them, so one that was released never changes.

Parameters that come later go to a second operator, `name_v2`, since an overload would break `opcheck` of the first.
Tensors stand before the `*`, since PyTorch gives none by keyword a gradient.
"""

_FLAGS = {"True": True, "False": False}


def schemas_of(operation: Operation) -> dict[str, str]:
    return {name: SCHEMAS[name] for name in (operation.name, f"{operation.name}_v2") if name in SCHEMAS}


def _arrays_or_numbers(operation: Operation) -> list[Parameter]:
    """Each is two of the operator's parameters, of which one is None."""
    return [each for each in operation.parameters if each.may_be_number and each.annotation is not ArrayOrScalar]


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
    if operation.name == "group_by":
        values["keys"] = list(values["keys"]) if isinstance(values["keys"], tuple | list) else [values["keys"]]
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
    if parameter.annotation in (CountOrArray, SeedOrArray) and isinstance(value, int) and value >= 2**63:
        return None, value - 2**64
    return None, value


def _type_name(spelling: object) -> Any:
    if not torch.compiler.is_dynamo_compiling():
        return dtypes.name_of(spelling)
    from dpsort.frontends.torch.compiled_dtypes import type_name

    return type_name(spelling)
