"""After `warmup` or `precompile` of a range, no size in it compiles."""

import logging
import os
import subprocess
import sys

import numpy as np
import pytest

import dpsort
from dpsort import ArraySpec, moe
from dpsort.backends.cuda.cards import CARDS
from dpsort.backends.source import entries_of
from dpsort.engine.family import Family
from tests.intel import devices, tools
from tests.support.planning import H100, Shaped, plan_on
from tests.support.recording_gpu import RecordingGpu

CALLS = {
    "argsort": lambda n, on: (dpsort.argsort, ArraySpec((n,), "float32", on)),
    "sort_by_key": lambda n, on: (dpsort.sort_by_key, ArraySpec((n,), "int64", on), ArraySpec((n,), np.int32, on)),
    "rows": lambda n, on: (dpsort.top_k, ArraySpec((n, 70_688), "bfloat16", on), 2048),
    "k": lambda n, on: (dpsort.top_k, ArraySpec((3, 2**30), "float32", on), n),
    "route": lambda n, on: (moe.route, ArraySpec((n, 256), "float32", on), 8),
}


def assert_nothing_compiles(name, whole, sizes):
    gpu = RecordingGpu(H100)
    dpsort.warmup(*CALLS[name](whole, gpu))
    compiled = list(gpu.compiled)
    for size in sizes:
        dpsort.warmup(*CALLS[name](size, gpu))
    assert gpu.compiled == compiled != []


@pytest.mark.parametrize("name", CALLS)
def test_no_size_in_a_range_compiles(name):
    sizes = np.exp2(np.random.default_rng(0).uniform(0, 30, 10_000)).astype(int).tolist()
    assert_nothing_compiles(name, range(1, 2**30 + 1), [*range(1, 2000), *sizes, 2**30])


@pytest.mark.exhaustive
def test_nor_does_any_single_length_of_a_shorter_range():
    assert_nothing_compiles("argsort", range(1, 1_200_000), range(1, 1_200_000))


def test_a_description_prepares_for_real_arrays(place, monkeypatch, caplog):
    selector = "cuda" if place.backend == "cuda" else "cpu"
    dpsort.warmup(dpsort.top_k, ArraySpec((range(1, 40), 999), "float32", selector), 7)
    arrays = [place.put(np.zeros((rows, 999), np.float32)) for rows in (2, 17, 39)]
    monkeypatch.setattr("dpsort.backends.device.Device._compile_all", lambda *_: pytest.fail("compiled"))
    if place.name != "numpy":  # Host arrays are planned for as dense copies.
        monkeypatch.setattr(Family, "prepare", lambda *_: pytest.fail("planned"))
    for x in arrays:
        assert place.get(dpsort.top_k(x, 7).indices)[-1].tolist() == list(range(7))


def test_a_description_given_as_out_too_is_sorted_in_place():
    gpu = RecordingGpu(H100)
    keys, other = (ArraySpec((1 << 25,), "uint8", gpu) for _ in range(2))
    passes = [len(dpsort.explain(dpsort.sort, keys, out=out, method="onesweep").launches) for out in (other, keys)]
    assert passes[1] == passes[0] + 1


def test_bad_descriptions():
    spec = ArraySpec((range(1, 9),), "float32", H100)
    for action, error, message in [
        (lambda: ArraySpec(9, "float32"), TypeError, "shape must be a tuple of integers and ranges"),
        (lambda: ArraySpec((range(-1, 9),), "float32"), ValueError, "no negative size"),
        (lambda: ArraySpec((9,), "floaty"), TypeError, "dtype must name a type"),
        (lambda: ArraySpec((9,), "float32", 0), TypeError, "device must be a string"),
        (lambda: dpsort.explain(dpsort.sort, spec), TypeError, "only warmup takes a range"),
        (lambda: dpsort.sort(ArraySpec((9,), "float32", H100)), TypeError, "an ArraySpec has no contents"),
        (lambda: dpsort.sort(same := ArraySpec((9,), "float32", H100), out=same), TypeError, "has no contents"),
        (lambda: dpsort.warmup(dpsort.top_k, spec, range(2)), ValueError, "one range of sizes"),
        (lambda: dpsort.warmup(dpsort.top_k, spec, 2), ValueError, "k must be from 0 to 1"),
        (lambda: dpsort.warmup(dpsort.sort, ArraySpec((9,), "float32", "abacus")), ValueError, "names no device"),
    ]:
        with pytest.raises(error, match=message):
            action()


def precompile(folder, *arguments):
    command = [sys.executable, "-m", "dpsort", "precompile", *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | {"DPSORT_CACHE_DIR": str(folder)})


@pytest.mark.parametrize("gpu", ["h100", "arc-b580"])
@pytest.mark.exhaustive_for("arc-b580")
def test_precompile_fills_the_cache_for_an_absent_gpu(gpu, tmp_path, monkeypatch, caplog):
    if gpu == "h100":
        compiler = pytest.importorskip("dpsort.backends.cuda.compiler")
        facts, compile_kernel = H100, lambda entry: compiler.compile_cubin(entry, CARDS["H100"].architecture)
    else:
        queue = tools.cpu_queue()
        from dpsort.backends.sycl.compiler import compile_spirv

        facts, compile_kernel = devices.ARC_B, lambda entry: compile_spirv(entry, queue, for_cpu=False)
    result = precompile(tmp_path, gpu, "dpsort.top_k(float32[1:999, 20:20], 4)", "top_k(float32[9, 33:64], k=1)")
    assert "one range of sizes" in result.stderr
    assert not list(tmp_path.glob("*.kernel"))

    result = precompile(tmp_path, gpu, "dpsort.top_k(float32[99, 20:33], k=4, axis=-1)")
    assert result.stdout.startswith("2 kernels for "), result.stderr
    assert "2/2" in result.stderr
    monkeypatch.setenv("DPSORT_CACHE_DIR", str(tmp_path))
    with caplog.at_level(logging.INFO, "dpsort"):
        for length, is_cached in ((20, True), (33, True), (65, False)):
            compile_kernel(*entries_of(plan_on(facts, dpsort.top_k, Shaped((99, length), "float32"), 4)))
            assert ("compiled" not in caplog.text) == is_cached


@pytest.mark.parametrize(
    ("gpu", "call", "message"),
    [
        ("abacus", "sort(int8[9])", "the GPU must be one of T4, A100, "),
        ("iris-xe", "print(1)", "it must be a call of one of "),
        ("iris-xe", "sort(open('x'))", "open('x') is no array"),
        ("iris-xe", "sort(int8[9]", "was never closed"),
        ("iris-xe", "top_k(int8[9], 10)", "k must be from 0 to 9"),
    ],
)
def test_precompile_says_what_is_wrong(gpu, call, message, tmp_path):
    tools.cpu_queue()
    result = precompile(tmp_path, gpu, call)
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr
