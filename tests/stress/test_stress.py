"""The short form of `python -m tests.stress`."""

import os
import subprocess
import sys

import pytest

from tests.stress.__main__ import SCENARIOS


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.exhaustive_for("calls", "interruptions", "threads")
def test_short_stress(device, scenario):
    command = [sys.executable, "-m", "tests.stress", scenario, "--backend", device.backend, "--limit", "500"]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"DPSORT_COMPILE_JOBS": ""})
    assert result.returncode == 0, result.stderr
    assert f"{scenario} on {device.backend}: " in result.stdout
