"""Puts the routes in place of dpnp's or CuPy's functions and methods."""

import functools
import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from dpsort.patching.routes import note_handed_back

_INHERITED = object()


class _Replaced(NamedTuple):
    owner: Any
    name: str
    own_before: Any
    replacement: Any


def install(library: ModuleType) -> Callable[[], None]:
    """Returns what undoes it."""
    routes = importlib.import_module(f"dpsort.patching.{library.__name__}_routes").ROUTES
    replaced = [_replace(library, path, route) for path, route in routes.items()]

    def undo() -> None:
        for each in replaced:
            _restore(each)

    return undo


def _replace(library: ModuleType, path: str, route: Callable[..., Any]) -> _Replaced:
    *parents, name = path.split(".")
    owner = functools.reduce(getattr, parents, library)
    original = getattr(owner, name)

    @functools.wraps(original)
    def replacement(*args: Any, **kwargs: Any) -> Any:
        try:
            return route(library, *args, **kwargs)
        except (TypeError, ValueError) as objection:  # dpsort raises these before any launch.
            note_handed_back(f"{library.__name__}.{path}", objection)
        return original(*args, **kwargs)

    replaced = _Replaced(owner, name, vars(owner).get(name, _INHERITED), replacement)
    setattr(owner, name, replacement)
    return replaced


def _restore(replaced: _Replaced) -> None:
    owner, name, own_before, replacement = replaced
    if vars(owner).get(name) is not replacement:  # Someone else's has come since.
        return
    if own_before is _INHERITED:
        delattr(owner, name)
    else:
        setattr(owner, name, own_before)
