"""Imports one module once another has been imported, by anyone, without importing that one itself."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from dpsort import messages


def import_after(awaited: str, follower: str) -> None:
    if sys.modules.get(awaited) is not None:
        _follow(follower)
    else:
        sys.meta_path.insert(0, _Finder(awaited, follower))


def _follow(follower: str) -> None:
    """A failure must not be that of an import which didn't ask for this."""
    try:
        importlib.import_module(follower)
    except Exception as error:
        messages.warn_once(f"{follower} could not be imported, so the calls that need it will fail: {error!r}")


class _Finder:
    def __init__(self, awaited: str, follower: str) -> None:
        self._awaited, self._follower = awaited, follower

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != self._awaited:
            return None
        # Python 3.11 still takes finders that have no `find_spec`.
        others = (each for each in sys.meta_path if hasattr(each, "find_spec") and type(each).__module__ != __name__)
        spec = next(filter(None, (each.find_spec(name, path, target) for each in others)), None)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, self._follower)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: Any, follower: str) -> None:
        self._loader, self._follower = loader, follower

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = module.__spec__.loader = self._loader  # type: ignore[union-attr]
        self._loader.exec_module(module)
        _follow(self._follower)
