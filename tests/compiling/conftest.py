import os

import pytest

from dpsort import messages
from dpsort.backends.compiling import limits
from tests.compiling.fake import FakeCompiler


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """An empty kernel cache, under the default settings."""
    monkeypatch.setenv("DPSORT_CACHE_DIR", str(tmp_path))
    for name in ("DPSORT_CACHE_BYTES", "DPSORT_COMPILE_JOBS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(messages, "_warned", {})
    return tmp_path


@pytest.fixture
def cores(monkeypatch):
    """Three, with numbers that no other process claims."""
    numbers = [os.getpid() * 1000 + each for each in range(3)]
    monkeypatch.setattr(limits, "usable_cores", lambda _: numbers)
    return numbers


@pytest.fixture
def compiler(cores, tmp_path_factory):
    return FakeCompiler(tmp_path_factory.mktemp("jobs"))
