"""Runs test_calls.py with no NVIDIA GPU."""

import importlib.util
import re
import sys
from pathlib import Path

import pytest

from tests.intel import tools


def test_the_calls_on_a_stand_in():
    pytest.importorskip("cuda.bindings")
    tools.cpu_queue()
    plugin, calls = f"{__package__}.stand_in", Path(__file__).with_name("test_calls.py")
    output = tools.run(sys.executable, "-m", "pytest", "-q", "-n0", "-p", plugin, calls, cwd=calls.parents[2])
    assert re.search(r"^\d+ passed", output, re.MULTILINE)
    expected_skips = [] if importlib.util.find_spec("mpi4py") else ["1"]  # The distributed sort's.
    assert re.findall(r"(\d+) skipped", output) == expected_skips
