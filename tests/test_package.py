"""Importing, the command line, and the docstrings' examples."""

import doctest
import importlib
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement

import dpsort
from dpsort import attention, moe, sampling
from dpsort.backends.discovery import survey_cuda, survey_sycl
from dpsort.cli import self_check
from dpsort.cli.known_calls import known_calls
from tests.intel import devices
from tests.support import samples
from tests.support.planning import NVIDIA, Shaped, plan_on

ROOT = Path(__file__).parents[1]
PUBLIC = [each for module in (dpsort, attention, moe, sampling) for each in vars(module).values()]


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
    assert ("SYCL backend needs dpctl" if device.backend == "cuda" else "pip install '.[cuda13]'") in output


def test_the_main_command_checks_every_device():
    output = python("-m", "dpsort")
    assert output.count(" exact ") == len(known_calls()) * len(survey_cuda().selectors + survey_sycl().selectors) > 0


def test_the_main_command_notices_a_wrong_result(monkeypatch, capsys):
    wrong = known_calls()[5]._replace(options={"descending": True})
    monkeypatch.setattr(self_check, "known_calls", lambda: [wrong])
    assert not self_check.check_all_devices()
    assert "WRONG" in capsys.readouterr().out


def test_the_main_command_takes_each_path_that_everyday_calls_take():
    def shaped(each):
        return Shaped(each.shape, each.dtype.name) if isinstance(each, np.ndarray) else each

    calls = known_calls()
    for facts in (*NVIDIA.values(), devices.PVC, devices.ARC_A, devices.ARC_B):
        checked = [
            plan_on(
                facts, each.function, *map(shaped, each.arguments), **{k: shaped(v) for k, v in each.options.items()}
            )
            for each in calls
        ]
        everyday = [each.plan(facts) for dtype in ("float32", "uint8") for each in samples.plain_calls(dtype)]
        assert {plan.path for plan in everyday} <= {plan.path for plan in checked}, facts.name


def test_the_cuda_only_project_is_the_same_but_for_sycl():
    whole, lean = (
        tomllib.loads((ROOT / each / "pyproject.toml").read_text())["project"] for each in (".", "cuda-only")
    )
    assert lean["dependencies"] == [each for each in whole["dependencies"] if "platform_machine" not in each]
    assert lean["optional-dependencies"].items() <= whole["optional-dependencies"].items()
    assert (lean["name"], lean["requires-python"]) == (whole["name"], whole["requires-python"])


def test_on_arm_the_requirements_are_those_of_cuda_alone():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    listed = map(Requirement, project["project"]["dependencies"] + project["build-system"]["requires"])
    names = {each.name for each in listed if not each.marker or each.marker.evaluate({"platform_machine": "aarch64"})}
    assert names == {"numpy", "tqdm", "cuda-bindings", "nvidia-cuda-nvrtc", "setuptools", "Cython"}


def test_info_lists_every_device():
    output = python("-m", "dpsort", "info")
    assert all(f"  {selector}: " in output for selector in survey_cuda().selectors + survey_sycl().selectors)
    assert "kernel cache: " in output


@pytest.mark.only("sycl")
def test_info_says_why_a_device_is_passed_over(device):
    script = """if True:
        import dpsort.cli.info, dpsort.backends.sycl.facts as facts
        facts.LANES = 3
        dpsort.cli.info.print_info()"""
    output = python("-c", script)
    assert "no SYCL device was found; install intel-opencl-rt" in output
    assert re.search(r"not usable: .*lanes, and 3 are needed", output)


@pytest.mark.parametrize(
    "module",
    [
        *sorted({each.__module__ for each in PUBLIC if callable(each) and hasattr(each, "operation")}),
        "dpsort.introspection",
    ],
)
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(importlib.import_module(module))
    assert (failed, attempted > 0) == (0, True)


@pytest.mark.only("dpnp")
def test_the_readme_example(place):
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    names = {}
    exec(example, names)
    assert place.get(names["values"]).tolist() == sorted(place.get(names["x"]).tolist(), reverse=True)[:10]


def test_a_call_while_pytorch_is_half_imported(device):
    script = """if True:
        import sys, types, dpsort, numpy
        sys.modules["torch"] = types.ModuleType("torch")
        print(dpsort.argsort(numpy.array([3, 1, 2], "float32")))"""
    assert python("-c", script) == "[1 2 0]\n"
