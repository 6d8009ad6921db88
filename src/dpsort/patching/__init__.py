"""`patch` puts dpsort behind an array library's own functions."""

import functools
import importlib
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from dpsort import messages, settings

_LIBRARIES = ("dpnp", "cupy")
_INHERITED = object()


class _Replaced(NamedTuple):
    owner: Any
    name: str
    own_before: Any
    replacement: Any


_lock = threading.Lock()
_replaced: dict[ModuleType, list[_Replaced]] = {}
_patches: dict[ModuleType, set["Patch"]] = {}


class Patch:
    """A library stays patched until all of its patches are undone."""

    def __init__(self, library: ModuleType) -> None:
        self._library = library

    def undo(self) -> None:
        with _lock:
            _patches[self._library].discard(self)
            if not _patches[self._library]:
                for each in _replaced.pop(self._library, []):
                    _restore(each)

    def __enter__(self) -> "Patch":
        return self

    def __exit__(self, *_: object) -> None:
        self.undo()


def patch(library: ModuleType) -> Patch:
    """Makes dpnp's or CuPy's sorts, partitions, `unique`, medians and quantiles run on dpsort, in all threads.

    Signatures, results and errors stay the library's: a call that dpsort doesn't serve goes to the original, and
    `DPSORT_TRACE=1` says so. The result is a context manager, and has `undo()`.
    """
    if not isinstance(library, ModuleType) or library.__name__ not in _LIBRARIES:
        raise TypeError(f"library must be the module dpnp or cupy, got {library!r}")
    routes = importlib.import_module(f"{__name__}.{library.__name__}_routes").ROUTES
    with _lock:
        if library not in _replaced:
            _replaced[library] = [_replace(library, path, route) for path, route in routes.items()]
        _patches.setdefault(library, set()).add(made := Patch(library))
    return made


def _replace(library: ModuleType, path: str, route: Callable[..., Any]) -> _Replaced:
    *parents, name = path.split(".")
    owner = functools.reduce(getattr, parents, library)
    original = getattr(owner, name)

    @functools.wraps(original)
    def replacement(*args: Any, **kwargs: Any) -> Any:
        try:
            return route(library, *args, **kwargs)
        except (TypeError, ValueError) as objection:  # dpsort raises these before any launch.
            if settings.is_tracing():
                messages.trace(f"{library.__name__}.{path} takes this call itself: {objection}")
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
