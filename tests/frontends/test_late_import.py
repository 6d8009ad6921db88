"""The import hook, alone and beside other libraries' hooks."""

import importlib.util
import itertools
import sys
from importlib.machinery import SourceFileLoader
from types import SimpleNamespace

import pytest

from dpsort.frontends.late_import import when_imported


@pytest.fixture(autouse=True)
def _awaited(tmp_path, monkeypatch):
    (tmp_path / "awaited.py").write_text("is_whole = True")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", sys.meta_path.copy())
    yield
    sys.modules.pop("awaited", None)


class Hook:
    """Another library's, which asks all the other finders and wraps the loader."""

    def __init__(self, name, action):
        self.name, self.action = name, action
        sys.meta_path.insert(0, self)

    def find_spec(self, name, path=None, target=None):
        spec = self.ask(name) if name == self.name else None
        if spec:
            loader = spec.loader
            spec.loader = SimpleNamespace(
                create_module=loader.create_module,
                exec_module=lambda module: (loader.exec_module(module), self.action()),
            )
        return spec

    def ask(self, name):
        return next(filter(None, (each.find_spec(name, None) for each in sys.meta_path if each is not self)), None)


class SearchingHook(Hook):
    """As wrapt's does, it starts a new search, and keeps out of that."""

    is_asking = False

    def ask(self, name):
        if self.is_asking:
            return None
        self.is_asking = True
        try:
            return importlib.util.find_spec(name)
        finally:
            self.is_asking = False


@pytest.mark.parametrize(
    "hooks",
    [pair for pair in itertools.product((when_imported, Hook, SearchingHook), repeat=2) if when_imported in pair],
    ids=lambda hooks: "-".join(each.__name__ for each in hooks),
)
def test_each_of_two_hooks_acts_once_after_the_import(hooks):
    seen = []
    for number, hook in enumerate(hooks):
        hook("awaited", lambda number=number: seen.append((number, sys.modules["awaited"].is_whole)))
    assert importlib.util.find_spec("awaited")
    assert seen == []
    importlib.import_module("awaited")
    assert sorted(seen) == [(0, True), (1, True)]


def test_a_hook_that_another_library_has_wrapped():
    seen = []
    when_imported("awaited", lambda: seen.append(True))
    sys.meta_path[0] = SimpleNamespace(find_spec=sys.meta_path[0].find_spec)
    assert isinstance(importlib.import_module("awaited").__loader__, SourceFileLoader)
    assert seen == [True]


def test_a_missing_module_stays_missing():
    when_imported("never_written", pytest.fail)
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("never_written")


def test_a_failed_action_warns_and_lets_the_import_pass(caplog):
    when_imported("awaited", lambda: 1 / 0)
    assert importlib.import_module("awaited").is_whole
    assert "the setup for awaited failed, so calls that need it may fail: ZeroDivisionError" in caplog.text
