"""Fixtures that make small arrays take the ways of large ones."""

import logging

import pytest

from dpsort.backends import host_copies, link, staging
from dpsort.backends.discovery import device_for_host_arrays, selector_for_host_arrays
from dpsort.out_of_core import job, splitters

LIMIT = 100_000


@pytest.fixture
def own_link():
    return device_for_host_arrays(selector_for_host_arrays()).link


@pytest.fixture
def small_buffers(monkeypatch, own_link):
    """An array of some KB then takes several batches, and several threads."""
    monkeypatch.setattr(link, "SMALL_BUFFER_BYTES", 2048)
    monkeypatch.setattr(link, "LARGE_BUFFER_BYTES", 8192)
    monkeypatch.setattr(staging, "LEAST_ASKED_BYTES", 1024)
    monkeypatch.setattr(host_copies, "BLOCK_BYTES", 1024)
    for name, value in {"_idle_small": [], "_idle_large": [], "_large": lambda: None}.items():
        monkeypatch.setattr(own_link, name, value)


@pytest.fixture(params=["the device's own way", "as on a SYCL GPU"])
def each_way(request, own_link, monkeypatch):
    """A CPU's queue copies just as a GPU's does."""
    if request.param == "as on a SYCL GPU":
        if not getattr(own_link, "shares_host_memory", False):
            pytest.skip("needs the SYCL CPU")
        monkeypatch.setattr(own_link, "shares_host_memory", False)


@pytest.fixture
def in_parts(monkeypatch, caplog):
    """Gives a function that makes a call under a memory limit. It checks that the call was cut, and kept the limit."""
    run_staged, taken = job.run_staged, []

    def watched(link, stream, program, inputs, outputs, report):
        taken.append(sum(program.scratch_parts) + sum(each.nbytes for each in (*inputs, *outputs)))
        run_staged(link, stream, program, inputs, outputs, report)

    monkeypatch.setattr(job, "run_staged", watched)
    monkeypatch.setattr(splitters, "USUAL_SAMPLES", 1)  # So that the windows take several steps to close.
    caplog.set_level(logging.INFO, "dpsort")

    def call(function, /, *arguments, limit=LIMIT, launches=True, **options):
        taken.clear()
        with monkeypatch.context() as patch:
            patch.setenv("DPSORT_MEMORY_LIMIT", str(limit))
            result = function(*arguments, **options)
        assert "is done in parts" in caplog.text
        assert (bool(taken), max(taken, default=0) <= limit) == (launches, True)
        caplog.clear()
        return result

    return call
