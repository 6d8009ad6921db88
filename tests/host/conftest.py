"""Fixtures that make small arrays take the ways of large ones."""

import pytest

from dpsort.backends import host_copies, link, staging
from dpsort.backends.discovery import device_for_host_arrays, selector_for_host_arrays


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
