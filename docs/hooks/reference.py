"""A MkDocs hook that fills reference.md with every public name, so that a new function needs no edit there."""

import inspect
from collections.abc import Iterator
from typing import Any

import dpsort


def _entries(prefix: str, members: dict[str, Any]) -> Iterator[str]:
    """Functions come before classes."""
    for name in sorted(members, key=lambda name: (inspect.isclass(members[name]), name)):
        yield f"::: {prefix}.{name}"


def _sections() -> Iterator[str]:
    top = {name: getattr(dpsort, name) for name in dir(dpsort) if not name.startswith("_")}
    modules = [each for each in top.values() if inspect.ismodule(each)]
    yield "## dpsort"
    yield from _entries("dpsort", {name: each for name, each in top.items() if each not in modules})
    for module in modules:
        own = {name: each for name in module.__all__ if (each := getattr(module, name)) is not top.get(name)}
        yield f"## {module.__name__}"
        yield inspect.getdoc(module) or ""
        yield from _entries(module.__name__, own)


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    return "\n\n".join([markdown, *_sections()]) if page.file.src_uri == "reference.md" else markdown
