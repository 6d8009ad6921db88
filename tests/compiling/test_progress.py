"""What a wait for kernels shows."""

import io
import logging
import multiprocessing
import sys
import threading

import pytest

from dpsort.backends import progress
from dpsort.backends.compiling.scheduler import compile_kernels
from tests.compiling.fake import kernels
from tests.support.planning import H100
from tests.support.recording_gpu import RecordingGpu


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


def _closed():
    stream = Terminal()
    stream.close()
    stream.isatty = lambda: io.StringIO.isatty(stream)
    return stream


@pytest.fixture
def wait(compiler, cores, monkeypatch):
    del cores[1:]

    def shown_on(stream, patience=0):
        monkeypatch.setattr(progress, "PATIENCE_SECONDS", patience)
        monkeypatch.setattr(sys, "stderr", stream)
        assert compile_kernels(compiler, kernels("a", "b after:a sleep:0.3")) == [b"a", b"b"]
        return stream

    return shown_on


@pytest.mark.parametrize("kind", [Terminal, Notebook])
def test_a_bar_where_somebody_watches(kind, wait, caplog):
    before = threading.active_count(), multiprocessing.active_children()
    text = wait(kind()).getvalue()
    assert "dpsort: compiling" in text
    assert "1/2" in text
    assert text.endswith(" \r"), "it is wiped at the end"
    assert caplog.messages == []
    assert (threading.active_count(), multiprocessing.active_children()) == before


@pytest.mark.parametrize("stream", [io.StringIO(), _closed(), None], ids=["file", "closed", "none"])
def test_a_line_in_the_log_elsewhere(stream, wait, caplog, folder):
    wait(stream)
    ((logger, level, message),) = caplog.record_tuples
    assert (logger, level) == ("dpsort", logging.WARNING)
    assert message.startswith("dpsort: compiling kernels, ")
    assert message.endswith(f"of 2 done; they are kept in {folder}")


def test_nothing_of_a_short_wait(wait, caplog):
    assert (wait(Terminal(), patience=60).getvalue(), caplog.messages) == ("", [])


def test_nothing_if_the_logger_is_turned_down(wait, caplog):
    caplog.set_level(logging.ERROR, "dpsort")
    assert (wait(Terminal()).getvalue(), caplog.messages) == ("", [])


def test_a_driver_that_is_slow_to_load_kernels_is_reported_too(monkeypatch, caplog):
    monkeypatch.setattr(progress, "PATIENCE_SECONDS", 0)
    RecordingGpu(H100).load_kernels(kernels("a", "b"))
    assert "compiling kernels, 1 of 2 done" in caplog.text
