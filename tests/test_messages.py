"""What dpsort says beside errors, and what happens when nobody can hear it."""

import io
import logging
import subprocess
import sys
from types import SimpleNamespace

import pytest

from dpsort import messages


@pytest.fixture(autouse=True)
def unwarned(monkeypatch):
    monkeypatch.setattr(messages, "_warned", {})


def test_a_warning_comes_once(caplog):
    for _ in range(2):
        messages.warn_once("slow")
    assert caplog.record_tuples == [("dpsort", logging.WARNING, "dpsort: slow")]


def test_a_warning_reaches_the_log_of_a_program_with_no_terminal_and_no_logging_set_up():
    script = "from dpsort import messages; messages.inform('aside'); messages.warn_once('slow')"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stderr == b"dpsort: slow\n"


def _closed():
    stream = io.StringIO()
    stream.close()
    return stream


@pytest.mark.parametrize(
    "stream", [SimpleNamespace(write=len, flush=int), _closed(), None], ids=["bare", "closed", "none"]
)
def test_any_standard_error_will_do(monkeypatch, stream):
    monkeypatch.setattr(logging.getLogger("dpsort"), "propagate", False)  # As with no handlers.
    monkeypatch.setattr(sys, "stderr", stream)
    messages.trace("a choice")
    messages.warn_once("a warning")
    assert list(messages._warned) == ["a warning"]
