"""The variables that Intel's CPU driver needs: who gets them, and when."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from dpsort.backends.sycl import cpu_driver

DRIVERS, OPTIONS = "OCL_ICD_FILENAMES", "CL_CONFIG_LLVM_OPTIONS"
OUR_OPTION = "-sycl-barrier-copy-instruction-threshold=0"
ANOTHER_LIBRARYS_SEARCH = """import ctypes, sys
names = ("intlc.so.5", "svml.so", "irng.so", "imf.so", "OpenCL.so.1")  # The loader, after what it needs.
[ctypes.CDLL(f"{sys.prefix}/lib/lib{name}") for name in names][-1].clGetPlatformIDs(0, None, (ctypes.c_uint * 1)())"""


def changes_by(script, **own):
    """The variables that a new process sets, of which the driver's are unset at first but for `own`."""
    whole = f"""import json, os
before = dict(os.environ)
{script}
print(json.dumps(dict(os.environ.items() - before.items())))"""
    environment = {name: value for name, value in os.environ.items() if name not in (DRIVERS, OPTIONS)}
    return json.loads(subprocess.check_output([sys.executable, "-c", whole], env=environment | own))


def test_the_import_alone_changes_no_variable():
    assert changes_by("import dpsort") == {}


@pytest.mark.only("cuda")
def test_nor_does_a_sort_on_an_nvidia_gpu(device):
    changes = changes_by("import dpsort, numpy; dpsort.argsort(numpy.array([3, 1, 2], 'float32'))", DPSORT_DEVICE="")
    assert not {DRIVERS, OPTIONS} & set(changes)


@pytest.mark.only("sycl")
@pytest.mark.parametrize(
    "start",
    [
        "import dpnp, dpsort",
        "import dpsort, dpnp",
        f"import dpsort, dpctl; {ANOTHER_LIBRARYS_SEARCH}",
        "import dpsort; from dpctl.memory import MemoryUSMDevice",
        "import dpsort; dpsort.explain(dpsort.sort, dpsort.ArraySpec((9,), 'int32', device='cpu'))",
    ],
)
def test_a_program_with_sycl_finds_the_cpu_in_any_order_of_imports(device, start):
    changes = changes_by(f"{start}; import dpctl; dpctl.SyclQueue('opencl:cpu')")
    assert (Path(changes[DRIVERS]).name, changes[OPTIONS]) == ("libintelocl.so", OUR_OPTION)


@pytest.mark.only("sycl")
@pytest.mark.parametrize("imports", ["dpsort, torch", "torch, dpsort"])
@pytest.mark.parametrize("has_sycl", [False, True])
def test_pytorch_counts_as_sycl_only_if_it_loads_the_runtime(device, imports, has_sycl, tmp_path):
    mapped = (line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines())
    runtime = next(path for path in mapped if "/libsycl.so" in path)
    (tmp_path / "torch.py").write_text(f"import ctypes; ctypes.CDLL({runtime!r})" * has_sycl)
    changes = changes_by(f"import sys; sys.path.insert(0, {str(tmp_path)!r}); import {imports}")
    assert set(changes) == ({DRIVERS, OPTIONS} if has_sycl else set())


@pytest.mark.only("sycl")
def test_the_users_own_settings_stay_and_ours_are_added_once(device):
    script = "import dpsort, dpctl; dpctl.SyclQueue('opencl:cpu')"
    both = changes_by(script, **{DRIVERS: "/no/such.so", OPTIONS: "-disable-branch-fold"})
    assert both[DRIVERS].startswith("/no/such.so:/")
    assert both[OPTIONS] == f"-disable-branch-fold {OUR_OPTION}"
    assert changes_by(script, **both) == {}


def gets_our_option(driver, monkeypatch):
    monkeypatch.setenv(DRIVERS, str(driver))
    monkeypatch.setenv(OPTIONS, "")
    cpu_driver.prepare()
    return os.environ[OPTIONS] == OUR_OPTION


@pytest.mark.parametrize("named", ["itself", "a link", "a copy", "a bare name"])
@pytest.mark.parametrize(
    ("release", "built"), [("2022.1", 2022), ("2025.3", 2026), ("2026.0", 2026), ("2026.3", 2027), ("2027.0", 2026)]
)
def test_only_drivers_of_release_2026_get_our_option_whenever_built(release, built, named, tmp_path, monkeypatch):
    driver, plain = tmp_path / f"libintelocl.so.{built}.22", tmp_path / "libintelocl.so"
    driver.write_text(f"\0Intel.oneAPI.DPCPP.Compiler_{release}.0\0")
    plain.symlink_to(driver) if named == "a link" else plain.write_text(driver.read_text())
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    entry = {"itself": driver, "a bare name": plain.name}.get(named, plain)
    assert gets_our_option(entry, monkeypatch) == release.startswith("2026.")


@pytest.mark.parametrize("contents", [None, "", "no release"])
def test_a_file_that_names_no_release_gets_no_option(contents, tmp_path, monkeypatch):
    driver = tmp_path / "libintelocl.so.2026.22"
    if contents is not None:
        driver.write_text(contents)
    assert not gets_our_option(driver, monkeypatch)
