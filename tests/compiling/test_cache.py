"""The kernel cache is disposable, and bounded."""

import errno
import fcntl
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from benchmarks.cached import cached
from dpsort.backends.cache import cache_folder, kernel_sizes, sparing_used_kernels
from dpsort.backends.compiling.scheduler import compile_kernels
from dpsort.cli.info import print_info
from tests.compiling.fake import kernels

SORT = "import dpsort, numpy; print(dpsort.top_k(numpy.array([3, 1, 2], 'uint8'), 2).values)"


def use(key, size=1000):
    """Whether that had to be built. Its file takes `size` bytes, and all others become a minute older first."""
    for path in cache_folder().glob("*.kernel"):
        os.utime(path, (0, path.stat().st_mtime - 60))
    built = []
    assert cached([key], lambda: built.append(key) or bytes(size - 32)) == bytes(size - 32)
    return bool(built)


def files_in(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def test_each_key_is_built_once():
    assert cached(["source", "-O2"], lambda: b"first") == b"first"
    assert cached(["source", "-O2"], lambda: b"second") == b"first"
    assert cached(["source", "-O3"], lambda: b"third") == b"third"


@pytest.mark.parametrize("damage", [lambda old: b"", lambda old: old[:-1], lambda old: old[:-1] + b"?"])
def test_a_damaged_entry_is_rebuilt(folder, damage):
    cached(["key"], lambda: b"binary")
    (entry,) = folder.glob("*.kernel")
    entry.write_bytes(damage(entry.read_bytes()))
    assert cached(["key"], lambda: b"rebuilt") == b"rebuilt"
    assert cached(["key"], lambda: b"again") == b"rebuilt"


def test_the_least_recently_used_kernels_go(monkeypatch):
    monkeypatch.setenv("DPSORT_CACHE_BYTES", "3000")
    assert [key for key in "abcad" if use(key)] == [*"abcd"]
    assert kernel_sizes() == [1000] * 3
    assert [key for key in "cadb" if use(key)] == ["b"]
    assert use("large", 2000)
    assert (sorted(kernel_sizes()), use("b")) == ([1000, 2000], False)


@pytest.mark.parametrize(("limit", "kept"), [(0, []), (3000, [1000])])
def test_a_kernel_beyond_the_limit_is_served_and_not_kept(limit, kept, monkeypatch):
    monkeypatch.setenv("DPSORT_CACHE_BYTES", str(limit))
    assert [use("small"), use("huge", 3001), use("huge", 3001)] == [True] * 3
    assert kernel_sizes() == kept


def test_the_limit_is_2_gib_unless_set(folder, monkeypatch):
    old = folder / f"{'0' * 64}.kernel"
    old.touch()
    os.truncate(old, 2**31 - 1000)  # It is sparse.
    assert (use("a"), old.exists(), use("b"), old.exists()) == (True, True, True, False)
    monkeypatch.setenv("DPSORT_CACHE_BYTES", "1G")
    with pytest.raises(ValueError, match="DPSORT_CACHE_BYTES must be a whole number"):
        cached(["c"], pytest.fail)


def test_what_killed_processes_left_goes_and_the_users_files_stay(folder, monkeypatch):
    monkeypatch.setenv("DPSORT_CACHE_BYTES", "0")
    (folder / "locks").mkdir()
    abandoned, in_use = ({folder / f"{digit * 64}.draft", folder / "locks" / (digit * 64)} for digit in "01")
    users = {folder / name for name in ("my.kernel", "my.draft", "locks/mine", "2" * 64)}
    for path in abandoned | in_use | users:
        path.write_text("contents")
        os.utime(path, (0, time.time() - (60 if path in in_use else 7200)))
    use("key")
    assert files_in(folder) == in_use | users


def test_a_failed_compilation_or_write_leaves_no_file(folder, monkeypatch):
    with pytest.raises(ZeroDivisionError):
        cached(["key"], lambda: 1 / 0)
    monkeypatch.setattr(Path, "replace", refuse)
    assert use("key")
    assert files_in(folder) == set()


def refuse(*_, **__):
    raise OSError(errno.EROFS, os.strerror(errno.EROFS))


def test_a_read_only_cache_serves_what_it_has_even_beyond_the_limit(compiler, monkeypatch, caplog):
    compile_kernels(compiler, kernels("old"))
    monkeypatch.setenv("DPSORT_CACHE_BYTES", "1")
    for owner, name in ((os, "utime"), (Path, "mkdir"), (Path, "unlink"), (Path, "write_bytes")):
        monkeypatch.setattr(owner, name, refuse)  # Permissions wouldn't stop root.
    for _ in range(2):
        assert compile_kernels(compiler, kernels("new", "old")) == [b"new", b"old"]
    assert compiler.names() == ["old", "new", "new"]
    assert "can't be written (Read-only file system)" in caplog.text


def test_a_warm_start_lists_no_folder_and_takes_no_lock(compiler):
    compile_kernels(compiler, kernels("a"))
    with pytest.MonkeyPatch.context() as patch:
        for owner, name in ((os, "listdir"), (os, "scandir"), (fcntl, "flock"), (subprocess, "Popen")):
            patch.setattr(owner, name, lambda *_: pytest.fail("it did"))
        assert compile_kernels(compiler, kernels("a")) == [b"a"]


def test_spared_kernels_displace_all_others_until_the_next_compilation(monkeypatch):
    monkeypatch.setenv("DPSORT_CACHE_BYTES", "2000")
    use("a"), use("other")
    with sparing_used_kernels():
        assert [key for key in "abcabc" if use(key)] == [*"bc"]
    assert kernel_sizes() == [1000] * 3
    assert use("other")
    assert kernel_sizes() == [1000] * 2


def test_precompile_keeps_all_its_output(monkeypatch):
    pytest.importorskip("dpsort.backends.cuda.compiler")
    use("older")
    monkeypatch.setenv("DPSORT_CACHE_BYTES", "1000")
    command = [sys.executable, "-m", "dpsort", "precompile", "H100", "top_k(float32[99, 20:33], 4)"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.startswith("2 kernels for ")
    assert [size > 1000 for size in kernel_sizes()] == [True, True]
    assert done.stderr.count("these kernels take more than DPSORT_CACHE_BYTES (1000)") == 1


def test_processes_that_remove_each_others_kernels_get_the_right_ones(folder, monkeypatch):
    monkeypatch.setenv("DPSORT_CACHE_BYTES", "5000")
    script = """if True:
        import os, random
        from benchmarks.cached import cached

        for _ in range(2):
            os.fork()
        for key in random.choices("abcdefghijkl", k=200):
            assert cached([key], lambda: key.encode() * 968) == key.encode() * 968
        os.write(1, b".")"""
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", script]  # NumPy has threads at the fork.
    done = subprocess.run(command, capture_output=True, check=True)  # It waits for all four.
    assert (done.stdout, done.stderr) == (b"....", b"")
    assert 0 < sum(path.stat().st_size for path in files_in(folder)) <= 5000
    assert {path.suffix for path in files_in(folder)} == {".kernel"}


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


def test_concurrent_processes_then_a_warm_one(folder):
    command = [sys.executable, "-c", f"import logging; logging.basicConfig(level=logging.INFO); {SORT}"]
    children = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) for _ in range(8)]
    outputs, logs = zip(*(child.communicate() for child in children), strict=True)
    assert outputs == (b"[3 2]\n",) * 8, logs
    written = {path: os.stat(path).st_ino for path in folder.glob("*.kernel")}
    assert b"".join(logs).count(b"dpsort: compiled ") == len(written) > 0
    assert files_in(folder) == {*written}
    assert subprocess.check_output([sys.executable, "-c", SORT]) == b"[3 2]\n"
    assert {path: os.stat(path).st_ino for path in folder.glob("*.kernel")} == written


@pytest.mark.only("sycl")
@pytest.mark.exhaustive
def test_code_built_under_other_settings_of_the_cpu_driver_is_kept_apart(device, folder):
    counts = []
    for factor in ("1", "2", "1"):
        settings = {"DPSORT_DEVICE": "cpu", "DPSORT_COMPILE_JOBS": "1", "CL_CONFIG_CPU_RT_LOOP_UNROLL_FACTOR": factor}
        subprocess.run([sys.executable, "-c", SORT], env=os.environ | settings, check=True)
        counts.append(len(list(folder.glob("*.kernel"))))
    assert 2 * counts[0] == counts[1] == counts[2] > 0
