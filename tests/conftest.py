"""`place` runs a test on every array library present; `device` on one library per backend."""

import os

import hypothesis
import pytest

import dpsort  # noqa: F401  (it must come before dpctl looks for devices)
from dpsort.backends.discovery import survey_cuda, survey_sycl
from tests.intel import driver
from tests.support.places import all_places, one_place_per_backend

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Or each worker's JAX would take most of the GPU.
os.environ.setdefault("DPSORT_COMPILE_JOBS", "1")  # Other tests keep the other cores busy.

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")

pytest_plugins = [
    "tests.support.debug",
    "tests.support.garbage",
    "tests.support.other_cards",
    "tests.support.replays",
    "tests.support.together",
]

SURVEYS = {"cuda": survey_cuda, "sycl": survey_sycl}
SLOW_FOLDERS = ("intel", "stress", "sort", "select")


def pytest_addoption(parser):
    parser.addoption("--require", action="append", default=[], choices=SURVEYS, help="fail without such a device")
    parser.addoption("--exhaustive", action="store_true", help="add more types and tiles, and compile for other GPUs")


def pytest_configure(config):
    config.addinivalue_line("markers", "only(*names): run on these backends or array libraries alone")
    config.addinivalue_line("markers", "exhaustive: run only with --exhaustive")
    config.addinivalue_line("markers", "exhaustive_for(*ids): so do the cases with one of these among their parameters")
    for backend in config.getoption("--require"):
        if not SURVEYS[backend]().selectors:
            raise pytest.UsageError(f"--require={backend}: {SURVEYS[backend]().advice}")


def pytest_xdist_auto_num_workers():
    """One more than the cores, since a worker idles while another compiles a kernel that both need."""
    return len(os.sched_getaffinity(0)) + 1


def pytest_report_header():
    return [f"Intel's GPU driver: {driver.version()}"] if os.environ.get(driver.VARIABLE) else []


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    # Most of the time goes into compiling. A file's tests for one GPU share kernels, so one worker takes them all.
    for item in items:
        slow = item.get_closest_marker("exhaustive_for")
        if slow and any(f"-{each}-" in f"-{item.callspec.id}-" for each in slow.args):
            item.add_marker(pytest.mark.exhaustive)
        if not item.get_closest_marker("xdist_group"):
            parameters = getattr(getattr(item, "callspec", None), "params", {})
            gpu = "".join(str(parameters.get(name, "")) for name in ("target", "card", "architecture"))
            item.add_marker(pytest.mark.xdist_group(f"{item.path.parent.name}.{item.path.stem}{gpu}"))
    items.sort(key=lambda item: item.path.parent.name not in SLOW_FOLDERS)  # So that no core idles at the end.
    if not config.getoption("--exhaustive"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("exhaustive")])
        items[:] = [item for item in items if not item.get_closest_marker("exhaustive")]


def pytest_generate_tests(metafunc):
    only = metafunc.definition.get_closest_marker("only")
    for fixture, places in (("place", all_places), ("device", one_place_per_backend)):
        if fixture in metafunc.fixturenames:
            chosen = [each for each in places() if not only or {each.name, each.backend} & set(only.args)]
            skipped = pytest.param(
                None, marks=pytest.mark.skip(f"needs {' or '.join(only.args) if only else 'a device'}")
            )
            metafunc.parametrize(fixture, chosen or [skipped], ids=repr)
