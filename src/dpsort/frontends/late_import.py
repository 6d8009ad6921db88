"""Acts once a module has been imported, by anyone, without importing it."""

import sys
import threading
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from dpsort import messages


def when_imported(awaited: str, action: Callable[[], object]) -> None:
    def act() -> None:
        try:
            action()
        except Exception as error:  # It must not fail an import that didn't ask for this.
            messages.warn_once(f"the setup for {awaited} failed, so calls that need it may fail: {error!r}")

    if sys.modules.get(awaited) is not None:
        act()
    else:
        sys.meta_path.insert(0, _Finder(awaited, act))


class _Finder:
    """Has the finders behind it find the module, and wraps its loader.

    Another library's hook may do the same and ask every finder, this one included, which then has no answer.
    """

    def __init__(self, awaited: str, action: Callable[[], None]) -> None:
        self._awaited, self._action = awaited, action
        self._asking_threads: set[int] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != self._awaited or threading.get_ident() in self._asking_threads:
            return None
        finders: list[Any] = sys.meta_path
        behind = finders[finders.index(self) + 1 :] if self in finders else finders
        # Python 3.11 still takes finders that have no `find_spec`.
        specs = (each.find_spec(name, path, target) for each in behind if hasattr(each, "find_spec"))
        self._asking_threads.add(threading.get_ident())
        try:
            spec: ModuleSpec | None = next(filter(None, specs), None)
        finally:
            self._asking_threads.remove(threading.get_ident())
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, self._action)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: Any, action: Callable[[], None]) -> None:
        self._loader, self._action = loader, action

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = module.__spec__.loader = self._loader  # type: ignore[union-attr]
        self._loader.exec_module(module)
        self._action()
