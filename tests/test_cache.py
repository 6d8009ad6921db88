"""The kernel cache is disposable."""

import os
import subprocess
import sys

import pytest

from dpsort.backends.cache import cache_folder, cached

SORT = "import dpsort, numpy; print(dpsort.top_k(numpy.array([3, 1, 2], 'uint8'), 2).values)"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("DPSORT_CACHE_DIR", str(tmp_path))
    return tmp_path


def test_each_key_is_built_once():
    assert cached(["source", "-O2"], lambda: b"first") == b"first"
    assert cached(["source", "-O2"], lambda: b"second") == b"first"
    assert cached(["source", "-O3"], lambda: b"third") == b"third"


@pytest.mark.parametrize("damage", [lambda old: b"", lambda old: old[:-1], lambda old: old[:-1] + b"?"])
def test_a_damaged_entry_is_rebuilt(folder, damage):
    cached(["key"], lambda: b"binary")
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cached(["key"], lambda: b"rebuilt") == b"rebuilt"
    assert cached(["key"], lambda: b"again") == b"rebuilt"


def test_a_home_that_cannot_be_written(folder, monkeypatch):
    (folder / "home").write_text("a file stops even root from making a folder here")
    monkeypatch.setenv("HOME", str(folder / "home"))
    for name in ("DPSORT_CACHE_DIR", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    assert cache_folder() == folder / "home/.cache/dpsort"
    assert subprocess.check_output([sys.executable, "-c", SORT]) == b"[3 2]\n"


def test_concurrent_processes_then_a_warm_one(folder):
    children = [subprocess.Popen([sys.executable, "-c", SORT], stdout=subprocess.PIPE) for _ in range(3)]
    assert [child.communicate()[0] for child in children] == [b"[3 2]\n"] * 3
    written = {path: os.stat(path).st_ino for path in folder.iterdir()}
    assert written
    assert all(path.suffix == ".kernel" for path in written)
    assert subprocess.check_output([sys.executable, "-c", SORT]) == b"[3 2]\n"
    assert {path: os.stat(path).st_ino for path in folder.iterdir()} == written


def test_nvrtc_leaves_the_signal_handlers_to_python():
    script = """if True:
        import ctypes, signal, threading, dpsort
        from dpsort.backends.cuda import compiler
        from tests.support.planning import H100, Shaped, entries_of, plan_on

        def handler_and_flags():
            action = (ctypes.c_uint64 * 32)()
            ctypes.CDLL(None).sigaction(signal.SIGINT, None, action)
            return action[0], action[17] & 0xFFFFFFFF

        seen = {handler_and_flags()}
        compiler._start_nvrtc()
        (entry,) = entries_of(plan_on(H100, dpsort.sort, Shaped((9,), "uint32")))
        worker = threading.Thread(target=compiler.compile_cubin, args=(entry, 90))
        worker.start()
        while worker.is_alive():
            seen.add(handler_and_flags())
        print(len(seen))"""
    assert subprocess.check_output([sys.executable, "-c", script]) == b"1\n"
