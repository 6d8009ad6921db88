"""`place` runs a test on every array library present; `device` on one library per backend."""

import os

import hypothesis
import pytest

import dpsort  # noqa: F401  (it must come before dpctl looks for devices)
from dpsort.backends.discovery import survey_cuda, survey_sycl
from tests.support.places import all_places, one_place_per_backend

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Or each worker's JAX would take most of the GPU.

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")

SURVEYS = {"cuda": survey_cuda, "sycl": survey_sycl}


def pytest_addoption(parser):
    parser.addoption("--require", action="append", default=[], choices=SURVEYS, help="fail without such a device")


def pytest_configure(config):
    config.addinivalue_line("markers", "only(*names): run on these backends or array libraries alone")
    for backend in config.getoption("--require"):
        if not SURVEYS[backend]().selectors:
            raise pytest.UsageError(f"--require={backend}: {SURVEYS[backend]().advice}")


def pytest_generate_tests(metafunc):
    only = metafunc.definition.get_closest_marker("only")
    for fixture, places in (("place", all_places), ("device", one_place_per_backend)):
        if fixture in metafunc.fixturenames:
            chosen = [each for each in places() if not only or {each.name, each.backend} & set(only.args)]
            skipped = pytest.param(
                None, marks=pytest.mark.skip(f"needs {' or '.join(only.args) if only else 'a device'}")
            )
            metafunc.parametrize(fixture, chosen or [skipped], ids=repr)
