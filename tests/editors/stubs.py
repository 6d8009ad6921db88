"""Writes the public modules' stubs: `python -m tests.editors.stubs`.

A public function is made at import from its operation, so an editor can't read it. Each gets an overload for NumPy,
whose array type names a dtype and a shape that a result need not have, and one for all other libraries.
"""

import importlib
import inspect
import subprocess
import sys
import types
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Union, get_args, get_origin

from dpsort.engine import definition
from dpsort.ops.searching import KeyOrArray

MODULES = ("attention", "distributed", "moe", "sampling", "selection", "sorting", "statistics", "tables")

_ROLES = {
    definition.Array: "AnyArray",
    definition.ArrayOrScalar: "AnyArray | Real",
    KeyOrArray: "AnyArray | Real",
    definition.Count: "Integer",
    definition.OptionalCount: "Integer | None",
    definition.Counts: "Integer | Sequence[Integer] | NDArray[Any]",
    definition.Axes: "Integer | Sequence[Integer] | NDArray[Any] | None",
    definition.Number: "Real",
    definition.CountOrArray: "Integer | AnyArray",
    definition.NumberOrArray: "Real | AnyArray",
    definition.SeedOrArray: "Integer | AnyArray",
    definition.NumbersOrArray: "Real | Sequence[Real] | AnyArray",
}
_PLAIN = {int: "Integer", bool: "Flag", type(None): "None", Any: "Any", ...: "..."}
_ADDS_RESULTS = ("return_index", "return_inverse", "return_counts", "size")
_IMPORTS = {
    "Sequence": "collections.abc",
    **dict.fromkeys(("Any", "Literal", "TypeVar", "overload"), "typing"),
    "NDArray": "numpy.typing",
    **dict.fromkeys(("AnyArray", "Flag", "Integer", "Real"), "dpsort.array_types"),
    **dict.fromkeys(("ExpertGroups", "KeysAndValues", "ProbsAndMask"), "dpsort.results"),
    **dict.fromkeys(("ScoresAndMask", "ValuesAndIndices", "WeightsAndIndices"), "dpsort.results"),
}
_VARIABLES = {"ArrayT": "AnyArray", "ValuesT": "AnyArray | tuple[AnyArray, ...]"}


def _spelled(annotation):
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation in _ROLES:
        return _ROLES[annotation]
    if origin is Literal:
        return f"Literal[{', '.join(map(repr, arguments))}]"
    if origin in (Union, types.UnionType):
        return " | ".join(map(_spelled, arguments))
    if origin in (tuple, Sequence):
        return f"{origin.__name__}[{', '.join(map(_spelled, arguments))}]"
    return _PLAIN[annotation]


class _Text(str):
    """A signature prints an annotation's `repr`."""

    __repr__ = str.__str__


def _typed(parameter, array):
    """`array` is given for the parameter whose type the results take."""
    if array:
        kind = f"{array} | Sequence[{array}]" if parameter.annotation is definition.ArrayOrSequence else array
    else:
        kind = "ValuesT" if parameter.name == "values" else _spelled(parameter.annotation)
    if parameter.default is None and kind != "Any" and not kind.endswith("None"):
        kind += " | None"
    return parameter.replace(annotation=_Text(kind))


def _overloads(function, array):
    declared = inspect.signature(inspect.unwrap(function))
    returns = function.operation.returns if hasattr(function, "operation") else declared.return_annotation
    model = next(each for each in declared.parameters.values() if each.name != "grad")
    typed = [_typed(each, array if each is model else None) for each in declared.parameters.values()]

    def signature(parameters, result):
        return inspect.Signature(parameters, return_annotation=_Text(result))

    if function.__name__ == "unique":
        off = {name: _Text("None" if name == "size" else "Literal[False]") for name in _ADDS_RESULTS}
        alone = [each.replace(annotation=off.get(each.name, each.annotation)) for each in typed]
        return [signature(alone, array), signature(typed, f"tuple[{array}, ...]")]
    if function.__name__ == "group_by":
        waiting = [each.replace(annotation=_Text("None")) if each.name == "size" else each for each in typed]
        return [signature(waiting, f"tuple[{array}, {array}]"), signature(typed, f"tuple[{array}, {array}, {array}]")]
    if hasattr(returns, "_fields"):
        return [signature(typed, f"{returns.__name__}[{array}{', ValuesT' * ('values' in declared.parameters)}]")]
    return [signature(typed, array)]


def _function(function):
    signatures = [each for array in ("NDArray[Any]", "ArrayT") for each in _overloads(function, array)]
    docstring = function.__doc__.replace("\\", "\\\\")
    bodies = [f'\n    """{docstring}"""', *[" ..."] * (len(signatures) - 1)]
    return "".join(
        f"@overload\ndef {function.__name__}{each}:{body}\n" for each, body in zip(signatures, bodies, strict=True)
    )


def path_of(name):
    return Path(importlib.import_module(f"dpsort.{name}").__file__).with_suffix(".pyi")


def stub_of(name):
    module = importlib.import_module(f"dpsort.{name}")
    members = [getattr(module, each) for each in module.__all__]
    body = "".join(_function(each) for each in members if inspect.isfunction(each))
    variables = [f'{each} = TypeVar("{each}", bound={bound})' for each, bound in _VARIABLES.items() if each in body]
    body = "\n".join([f"__all__ = {module.__all__}", "", *variables, "", body])
    imports = [f"from {source} import {each}" for each, source in _IMPORTS.items() if each in body]
    header = "# Written by `python -m tests.editors.stubs`. Don't edit."
    return "\n".join([header, f'"""{module.__doc__}"""', "", *imports, "", body])


if __name__ == "__main__":
    paths = [path_of(name) for name in MODULES]
    for name, path in zip(MODULES, paths, strict=True):
        path.write_text(stub_of(name))
    subprocess.run([sys.executable, "-m", "ruff", "check", "--select=I", "--fix", "--quiet", *paths], check=True)
    subprocess.run([sys.executable, "-m", "ruff", "format", "--quiet", *paths], check=True)
