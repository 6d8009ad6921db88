"""dpnp's own tests of what `patch` replaces, run from its installed wheel."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

SUITES = {
    "tensor.test_usm_ndarray_sorting": "",
    "tensor.test_usm_ndarray_top_k": "",
    "tensor.test_usm_ndarray_searchsorted": "",
    "tensor.test_usm_ndarray_unique": "",
    "tensor.test_tensor_isin": "",
    "test_sort": "TestSort or TestArgsort or TestPartition or TestSearchSorted",
    "test_logic": "TestIsin",
    "test_manipulation": "TestUnique",
    "test_statistics": "TestMedian",
    "test_nanfunctions": "TestNanMedian",
}


@pytest.mark.only("dpnp")
@pytest.mark.parametrize("suite", SUITES)
@pytest.mark.exhaustive
def test_dpnps_own(place, suite, tmp_path):
    command = [sys.executable, "-m", "pytest", "-p", "tests.dpnp_suites.plugin", "-p", "no:cacheprovider", "-qrf"]
    command += ["--tb=line", "--pyargs", f"dpnp.tests.{suite}", "-k", SUITES[suite]]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2]), "COLUMNS": "300"}
    output = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout
    assert not re.search("failed|error", output.splitlines()[-1]), output
    passed, routed = (int(re.search(each, output)[1]) for each in (r"(\d+) passed", r"reached dpsort: (\d+)"))
    assert routed > passed / 4 > 4, output
