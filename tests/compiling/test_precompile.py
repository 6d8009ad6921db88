"""After `python -m dpsort precompile`, the calls that it names compile nothing."""

import logging
import os
import subprocess
import sys

import numpy as np
import pytest

import dpsort
from dpsort import ArraySpec
from dpsort.__main__ import main
from dpsort.backends.compiling.scheduler import compile_kernels
from dpsort.backends.discovery import device_for_host_arrays
from dpsort.backends.source import entries_of
from dpsort.cli import precompile as command
from dpsort.cli.everyday_calls import EverydayCalls
from tests.intel import devices, tools
from tests.support.planning import H100, Shaped, plan_on

LOGIT_TYPES = ("float32", "float16", "bfloat16")
KEY_TYPES = (*LOGIT_TYPES, "float64", "int32", "uint32", "int64", "uint64")


@pytest.fixture
def precompile(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["dpsort", "precompile", *arguments])
        assert main() == 0
        return capsys.readouterr().out

    return run


def refusal(precompile, capsys, *arguments):
    with pytest.raises(SystemExit, match="2"):
        precompile(*arguments)
    return capsys.readouterr().err


@pytest.mark.parametrize("gpu", ["h100", "arc-b580"])
@pytest.mark.exhaustive_for("arc-b580")
def test_it_fills_the_cache_for_an_absent_gpu(gpu, precompile, folder, capsys, caplog):
    if gpu == "h100":
        facts, compiler = H100, pytest.importorskip("dpsort.backends.cuda.compiler").Nvrtc(90)
    else:
        device = tools.cpu_queue().sycl_device
        from dpsort.backends.sycl.compiler import Dpcpp

        facts, compiler = devices.ARC_B, Dpcpp(device, for_cpu=False)
    calls = ("dpsort.top_k(float32[1:999, 20:20], 4)", "top_k(float32[9, 33:64], k=1)")
    assert "one range of sizes" in refusal(precompile, capsys, gpu, *calls)
    assert not list(folder.glob("*.kernel"))

    assert precompile(gpu, "dpsort.top_k(float32[99, 20:33], k=4, axis=-1)").startswith("2 kernels for ")
    with caplog.at_level(logging.INFO, "dpsort"):
        for length, is_cached in ((20, True), (33, True), (65, False)):
            compile_kernels(compiler, entries_of(plan_on(facts, dpsort.top_k, Shaped((99, length), "float32"), 4)))
            assert ("compiled" not in caplog.text) == is_cached


def test_with_no_arguments_it_fills_a_cache_for_this_machine_that_works_read_only(precompile, folder, monkeypatch):
    monkeypatch.setattr(command, "everyday_calls", lambda: [EverydayCalls("argsort", ("uint8",), most_items=9)])
    report = precompile()
    assert f"kernels for {device_for_host_arrays('').facts.name} are in {folder}\n" in report
    assert precompile("argsort(uint8[1:9])") == report

    script = """if True:
        import os, sys, dpsort, numpy

        def refuse(event, arguments):  # Permissions wouldn't stop root.
            writes = event in ("os.utime", "os.mkdir", "os.remove") or event == "open" and arguments[2] & os.O_CREAT
            if writes and str(arguments[0]).startswith(os.environ["DPSORT_CACHE_DIR"]):
                raise OSError(30, "Read-only file system")
            assert event != "subprocess.Popen" or "worker_main" not in str(arguments)

        sys.addaudithook(refuse)
        print(dpsort.argsort(numpy.array([3, 1, 2], "uint8")))"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=os.environ)
    assert (done.stdout, "dpsort:" in done.stderr) == ("[1 2 0]\n", False), done.stderr


def test_with_no_device_it_asks_for_a_name(precompile, capsys, monkeypatch):
    none = command.survey_cuda()._replace(selectors=())
    for survey in ("survey_cuda", "survey_sycl"):
        monkeypatch.setattr(command, survey, lambda: none)
    assert "there is no device here, so name a GPU" in refusal(precompile, capsys)


def everyday_call(random, facts):
    length = int(2 ** random.uniform(0, 28))
    shape = (length,) if random.random() < 0.3 else (int(2 ** random.uniform(0, 28 - np.log2(length))), length)
    keys, logits = (ArraySpec(shape, str(random.choice(types)), facts) for types in (KEY_TYPES, LOGIT_TYPES))
    k, q = int(2 ** random.uniform(0, np.log2(length))), random.random(random.integers(1, 9)).tolist()
    calls = [
        ((dpsort.sort, keys), {}),
        ((dpsort.argsort, keys), {"descending": True}),
        ((dpsort.sort_with_indices, keys), {}),
        ((dpsort.sort_by_key, keys, ArraySpec(shape, "float32", facts)), {}),
        ((dpsort.top_k, keys, k), {"sorted": bool(random.integers(2))}),
        ((dpsort.median, keys), {}),
        ((dpsort.quantile, keys, q), {"axis": -1}),
        ((dpsort.unique, keys), {"return_counts": True}),
        ((dpsort.sampling.sample, logits), {"top_k": min(k, 50), "top_p": 0.9, "seed": k}),
    ]
    return calls[random.integers(len(calls))]


@pytest.mark.exhaustive
def test_the_everyday_kernels_serve_calls_drawn_at_random():
    random, compiled, missing = np.random.default_rng(0), set(command.everyday_kernels(H100)), {}
    for _ in range(3000):
        arguments, options = everyday_call(random, H100)
        for entry in set(entries_of(dpsort.explain(*arguments, **options))) - compiled:
            missing[entry.kernel.type_name] = (arguments[0].__name__, arguments[1].shape, arguments[2:], options)
    assert missing == {}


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
def test_it_says_what_is_wrong(gpu, call, message, precompile, capsys):
    tools.cpu_queue()
    assert message in refusal(precompile, capsys, gpu, call)
