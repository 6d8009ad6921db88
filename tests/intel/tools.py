"""Finds the outside tools. CI must have them all; elsewhere a missing one skips its tests."""

import os
import shutil
import subprocess

import pytest


def missing(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def find(name, advice):
    return shutil.which(name) or missing(f"{name} was not found: {advice}")


def cpu_queue():
    dpctl = pytest.importorskip("dpctl")
    try:
        return dpctl.SyclQueue("opencl:cpu")
    except dpctl.SyclQueueCreationError:
        return missing("there is no OpenCL CPU device: install intel-opencl-rt")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, f"{command[0]} ended with {done.returncode}:\n{(done.stdout + done.stderr)[-4000:]}"
    return done.stdout + done.stderr
