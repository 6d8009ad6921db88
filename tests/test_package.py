"""Importing, the command line, and the docstrings' examples."""

import doctest
import os
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import dpsort
from dpsort.backends import notice
from dpsort.backends.discovery import survey_cuda, survey_sycl
from dpsort.cli import self_check


def python(*arguments, **environment):
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, env=os.environ | environment)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_import_loads_no_array_library():
    script = "import dpsort, sys; print({'torch', 'cupy', 'jax', 'dpnp', 'dpctl', 'cuda'} & set(sys.modules))"
    assert python("-c", script) == "set()\n"


def test_each_backend_works_without_the_others_packages(device):
    blocked = ["dpctl", "dpnp"] if device.backend == "cuda" else ["cuda", "cuda.bindings"]
    script = f"""if True:
        import sys
        sys.modules.update(dict.fromkeys({blocked}))
        import dpsort, numpy, dpsort.cli.info
        print(dpsort.sort(numpy.array([3, 1, 2], "float32")))
        dpsort.cli.info.print_info()"""
    output = python("-c", script)
    assert output.startswith("[1. 2. 3.]\n")
    assert ("SYCL backend needs dpctl" if device.backend == "cuda" else "pip install '.[cuda]'") in output


@pytest.mark.only("sycl")
def test_the_cpu_driver_joins_the_users_own(device):
    script = "import dpnp, dpsort, os; print(dpnp.zeros(1).sycl_device.name, os.environ['OCL_ICD_FILENAMES'])"
    assert re.search(r" /no/such\.so:/.*libintelocl\.so\n", python("-c", script, OCL_ICD_FILENAMES="/no/such.so"))


def test_the_main_command_checks_every_device():
    output = python("-m", "dpsort")
    assert output.count(" exact ") == 3 * len(survey_cuda().selectors + survey_sycl().selectors) > 0


def test_the_main_command_notices_a_wrong_result(monkeypatch, capsys):
    monkeypatch.setattr(self_check, "_KEYS", 1 << 17)
    monkeypatch.setattr(dpsort, "sort", lambda x: x)
    assert not self_check.check_all_devices()
    assert "WRONG" in capsys.readouterr().out


def test_info_lists_every_device():
    output = python("-m", "dpsort", "info")
    assert all(f"  {selector}: " in output for selector in survey_cuda().selectors + survey_sycl().selectors)
    assert "kernel cache: " in output


@pytest.mark.only("sycl")
def test_info_says_why_a_device_is_passed_over(device):
    script = """if True:
        import dpsort.cli.info, dpsort.backends.sycl.facts as facts
        facts._LANES = 3
        dpsort.cli.info.print_info()"""
    output = python("-c", script)
    assert "no SYCL device was found; install intel-opencl-rt" in output
    assert re.search(r"not usable: .*lanes, and 3 are needed", output)


@pytest.mark.parametrize(("is_terminal", "notices"), [(True, 1), (False, 0)])
def test_a_slow_compilation_says_so_once_on_a_terminal(monkeypatch, capsys, is_terminal, notices):
    monkeypatch.setattr(notice, "_told", threading.Event())
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    with notice.notice_if_slow():
        pass
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(notice, "PATIENCE_SECONDS", 0)
    for _ in range(2):
        with notice.notice_if_slow():
            notice._told.wait(10 if is_terminal else 0.1)
    assert notice._told.is_set() == is_terminal
    time.sleep(0.1)
    assert capsys.readouterr().err.count("compiling kernels") == notices


@pytest.mark.parametrize("module", ["sorting", "lexical_sorting", "selection", "attention", "introspection"])
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(getattr(dpsort, module))
    assert (failed, attempted > 0) == (0, True)


@pytest.mark.only("dpnp")
def test_the_readme_example(place):
    example = re.search(r"```python\n(.*?)```", (Path(__file__).parents[1] / "README.md").read_text(), re.DOTALL)[1]
    names = {}
    exec(example, names)
    assert place.get(names["values"]).tolist() == sorted(place.get(names["x"]).tolist(), reverse=True)[:10]
