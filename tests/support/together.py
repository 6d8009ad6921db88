"""`@pytest.mark.compiled_together`: a file's marked tests get their first calls' kernels from one run of the compiler.

Starting DPC++ costs more than a small kernel does, and a test over many types would start it for each. So before the
first marked test, each one is run as far as its first launch. It may take no fixture but its parameters.
"""

from contextlib import suppress
from unittest import mock

import pytest

from dpsort.engine.blueprint import Blueprint, load_all
from dpsort.plans.tuning import forced

_waiting = {}


class _Launching(BaseException):
    pass


def pytest_configure(config):
    config.addinivalue_line("markers", "compiled_together: a file's such tests share a run of the compiler")


def pytest_collection_finish(session):
    for item in session.items:
        if item.get_closest_marker("compiled_together"):
            place = item.callspec.params.get("device") or item.callspec.params.get("place")
            if place and place.backend == "sycl":
                _waiting.setdefault(item.path, []).append(item)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item):
    if item not in _waiting.get(item.path, ()):
        return
    blueprints = {}

    def note(blueprint, others=None):
        blueprints.setdefault(blueprint.device, []).append(blueprint)
        raise _Launching

    # Under a new row no call finds a plan that is loaded already.
    with mock.patch.object(Blueprint, "load", note), forced(object()):
        for each in _waiting.pop(item.path):
            with suppress(_Launching, Exception, pytest.skip.Exception):  # Its own run reports what is wrong.
                each.function(**each.callspec.params)
    for of_one_device in blueprints.values():
        load_all(of_one_device)
