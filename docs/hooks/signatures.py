"""A Griffe extension that shows mkdocstrings the public functions.

They are made at import from their operations, so the source has only an assignment for each. The stubs have overloads
whose types serve a checker and would crowd a page. So signatures and docstrings come from the functions themselves.
"""

import importlib
import inspect
import textwrap
from collections.abc import Callable
from typing import Any, Literal, get_args, get_origin

import griffe


def _choices(annotation: Any) -> str | None:
    """The values of an option that lists them. Other types are told in the docstring."""
    if get_origin(annotation) is not Literal:
        return None
    return " | ".join(f'"{each}"' for each in get_args(annotation))


def _with_examples_section(docstring: str) -> str:
    """Markdown would take a bare `>>>` for a quotation."""
    text, prompt, examples = docstring.partition("\n>>> ")
    return f"{text}\nExamples:{textwrap.indent(prompt + examples, '    ')}" if prompt else text


def _described(name: str, function: Callable[..., Any], docstring: griffe.Docstring | None) -> griffe.Function:
    parameters = [
        griffe.Parameter(
            each.name,
            annotation=_choices(each.annotation),
            kind=griffe.ParameterKind[each.kind.name.lower()],
            default=None if each.default is each.empty else repr(each.default),
        )
        for each in inspect.signature(inspect.unwrap(function)).parameters.values()
    ]
    return griffe.Function(name, parameters=griffe.Parameters(*parameters), docstring=docstring)


class PublicFunctions(griffe.Extension):
    def on_package(self, *, pkg: griffe.Module, loader: griffe.GriffeLoader, **_: Any) -> None:
        package = importlib.import_module(pkg.name)
        modules = [each for name in dir(package) if inspect.ismodule(each := getattr(package, name))]
        for module in (package, *modules):
            for name in module.__all__:
                if inspect.isfunction(function := getattr(module, name)):
                    text = _with_examples_section(inspect.getdoc(function) or "")
                    docstring = griffe.Docstring(
                        text, parser=loader.docstring_parser, parser_options=loader.docstring_options
                    )
                    loader.modules_collection[module.__name__].set_member(name, _described(name, function, docstring))
