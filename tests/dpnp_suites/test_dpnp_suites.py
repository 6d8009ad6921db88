"""dpnp's own tests of sorting and top-k, run from its installed wheel against dpsort."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

SUITES = {
    "tensor.test_usm_ndarray_sorting": "",
    "tensor.test_usm_ndarray_top_k": "",
    "test_sort": "TestSort or TestArgsort",
}
_KIND = "checks the spelling of `kind`, which names one of dpnp's own algorithms and changes no result"
ONLY_DPNPS_ARGUMENTS = {
    "test_sort_validation_kind": _KIND,
    "test_argsort_validation_kind": _KIND,
    "TestSort::test_error": _KIND,
    **{
        f"{name}::test_basic[{dtype}-radixsort]": "expects dpnp's radix sort to refuse complex keys, which ours sorts"
        for name in ("TestSort", "TestArgsort")
        for dtype in ("complex64", "complex128")
    },
}


@pytest.mark.only("dpnp")
@pytest.mark.parametrize("suite", SUITES)
def test_dpnps_own(place, suite, tmp_path):
    command = [sys.executable, "-m", "pytest", "-p", "tests.dpnp_suites.plugin", "-p", "no:cacheprovider", "-qrf"]
    command += ["--tb=line", "--pyargs", f"dpnp.tests.{suite}", "-k", SUITES[suite]]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2]), "COLUMNS": "300"}
    output = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout
    failed = set(re.findall(r"^FAILED [^:]*::(\S+)", output, re.MULTILINE))
    summary = output.splitlines()[-1]
    assert failed <= ONLY_DPNPS_ARGUMENTS.keys(), output
    assert "error" not in summary, output
    passed, routed = (int(re.search(each, output)[1]) for each in (r"(\d+) passed", r"routed to dpsort: (\d+)"))
    assert routed > passed / 2 > 10, output
