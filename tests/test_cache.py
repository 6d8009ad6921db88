"""The kernel cache is disposable."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from dpsort.backends import cache
from dpsort.backends.cache import cache_folder, cached
from dpsort.cli.info import print_info

SORT = "import dpsort, numpy; print(dpsort.top_k(numpy.array([3, 1, 2], 'uint8'), 2).values)"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("DPSORT_CACHE_DIR", str(tmp_path))
    return tmp_path


def test_each_key_is_built_once():
    assert cached(["source", "-O2"], lambda: b"first", "") == b"first"
    assert cached(["source", "-O2"], lambda: b"second", "") == b"first"
    assert cached(["source", "-O3"], lambda: b"third", "") == b"third"


@pytest.mark.parametrize("damage", [lambda old: b"", lambda old: old[:-1], lambda old: old[:-1] + b"?"])
def test_a_damaged_entry_is_rebuilt(folder, damage):
    cached(["key"], lambda: b"binary", "")
    (entry,) = folder.glob("*.kernel")
    entry.write_bytes(damage(entry.read_bytes()))
    assert cached(["key"], lambda: b"rebuilt", "") == b"rebuilt"
    assert cached(["key"], lambda: b"again", "") == b"rebuilt"


def test_a_home_that_cannot_be_written(folder, monkeypatch, capsys):
    (folder / "home").write_text("a file stops even root from making a folder here")
    monkeypatch.setenv("HOME", str(folder / "home"))
    for name in ("DPSORT_CACHE_DIR", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    assert cache_folder() == folder / "home/.cache/dpsort"
    done = subprocess.run([sys.executable, "-c", SORT], capture_output=True, check=True)
    assert (done.stdout, done.stderr.count(b"can't be written")) == (b"[3 2]\n", 1)
    print_info()
    assert "can't be written (Not a directory)" in capsys.readouterr().out


def test_a_tilde_is_the_home_folder(folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("DPSORT_CACHE_DIR", "~/x")
    assert cache_folder() == folder / "x"


def test_a_process_that_never_ends_its_compilation_is_not_waited_for(folder, monkeypatch):
    monkeypatch.setattr(cache, "_LONGEST_WAIT_SECONDS", 0.1)
    with ThreadPoolExecutor(1) as pool:
        assert cached(["key"], lambda: pool.submit(cached, ["key"], lambda: b"own", "").result(60), "") == b"own"


def test_concurrent_processes_then_a_warm_one(folder):
    command = [sys.executable, "-c", f"import logging; logging.basicConfig(level=logging.INFO); {SORT}"]
    children = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) for _ in range(8)]
    outputs, logs = zip(*(child.communicate() for child in children), strict=True)
    assert outputs == (b"[3 2]\n",) * 8, logs
    written = {path: os.stat(path).st_ino for path in folder.glob("*.kernel")}
    assert b"".join(logs).count(b"dpsort: compiled ") == len(written) > 0
    assert {*folder.iterdir()} == {*written, folder / "locks"}
    assert subprocess.check_output([sys.executable, "-c", SORT]) == b"[3 2]\n"
    assert {path: os.stat(path).st_ino for path in folder.glob("*.kernel")} == written


@pytest.mark.only("sycl")
@pytest.mark.exhaustive
def test_code_built_under_other_settings_of_the_cpu_driver_is_kept_apart(device, folder):
    counts = []
    for factor in ("1", "2", "1"):
        settings = {"DPSORT_DEVICE": "cpu", "CL_CONFIG_CPU_RT_LOOP_UNROLL_FACTOR": factor}
        subprocess.run([sys.executable, "-c", SORT], env=os.environ | settings, check=True)
        counts.append(len(list(folder.glob("*.kernel"))))
    assert 2 * counts[0] == counts[1] == counts[2] > 0


def test_nvrtc_leaves_the_signal_handlers_to_python():
    """After the first compilation, in which some versions swap them for an instant."""
    script = """if True:
        import ctypes, signal, threading, dpsort
        from dpsort.backends.cuda import compiler
        from dpsort.backends.source import entries_of
        from tests.support.planning import H100, Shaped, plan_on

        def handler_and_flags():
            action = (ctypes.c_uint64 * 32)()
            ctypes.CDLL(None).sigaction(signal.SIGINT, None, action)
            return action[0], action[17] & 0xFFFFFFFF

        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with none.
        seen = {handler_and_flags()}
        (entry,) = entries_of(plan_on(H100, dpsort.sort, Shaped((9,), "uint32")))
        compiler.compile_cubin(entry, 80)
        worker = threading.Thread(target=compiler.compile_cubin, args=(entry, 90))
        worker.start()
        while worker.is_alive():
            seen.add(handler_and_flags())
        print(len(seen))"""
    assert subprocess.check_output([sys.executable, "-c", script]) == b"1\n"
