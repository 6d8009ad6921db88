"""Which kernels are compiled, by how many workers, and in what order."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from dpsort.backends import cache
from dpsort.backends.compiling import limits
from dpsort.backends.compiling.scheduler import OtherSizes, compile_kernels
from tests.compiling.fake import FakeCompiler, is_running, kernels, wait_until


class Family:
    pass


def never_read():
    pytest.fail("other sizes were planned")
    yield


def is_cached(script):
    return bool(cache.CacheFile([script]).read())


def test_kernels_compile_side_by_side_in_processes_that_end_with_the_call(compiler):
    scripts = ("a after:c", "b after:a", "c after:b", "d", "a after:c")
    assert compile_kernels(compiler, kernels(*scripts)) == [b"a", b"b", b"c", b"d", b"a"]
    assert sorted(compiler.names()) == [*"abcd"]
    assert len(compiler.processes() - {os.getpid()}) == 3
    assert not any(map(is_running, compiler.processes()))


def test_a_call_whose_kernels_are_cached_starts_nothing(compiler):
    compile_kernels(compiler, kernels("a"))
    assert compile_kernels(compiler, kernels("a"), OtherSizes(Family(), never_read())) == [b"a"]
    assert compiler.names() == ["a"]


def test_batches_are_spread_over_the_cores_and_hold_kernels_of_one_kind(compiler, cores):
    del cores[2:]
    compiler.largest_batch = 3
    assert compile_kernels(compiler, kernels(*"aBcd")) == [b"a", b"B", b"c", b"d"]
    assert sorted(names for _, names in compiler.jobs()) == [["B"], ["a", "c"], ["d"]]
    del cores[1:]
    compile_kernels(compiler, kernels(*"efgh"))
    assert [names for _, names in compiler.jobs()[3:]] == [["e", "f", "g"], ["h"]]


def test_second_steps_start_with_the_costliest(compiler, cores):
    del cores[1:]
    compiler = FakeCompiler(compiler.folder, largest_batch=2, has_two_steps=True)
    assert compile_kernels(compiler, kernels("bb", "ccc", "a")) == [b"bb!", b"ccc!", b"a!"]
    assert compiler.names() == ["bb", "ccc", "a", "ccc!", "bb!", "a!"]


def test_idle_cores_compile_other_sizes_until_the_first_wait_ends(compiler, folder):
    others = ("quick", "broken fail", "deadly crash", "slow sleep:600", "last sleep:600", "unreached")
    assert compile_kernels(compiler, kernels("a after:last"), OtherSizes(Family(), kernels(*others))) == [b"a"]
    assert [script for script in others if is_cached(script)] == ["quick"]
    assert "unreached" not in compiler.names()
    assert not any(map(is_running, compiler.processes()))
    assert list((folder / "locks").iterdir()) == []


def test_a_second_wait_sees_three_kernels_for_each_other_core_through(compiler):
    family, nearest = Family(), [f"{name} after:large" for name in "cdefg"]
    compile_kernels(compiler, kernels("a"), OtherSizes(family, []))
    others = [*kernels("a", "b", *nearest), *kernels("large", local_bytes=1), *kernels("far sleep:600")]
    assert compile_kernels(compiler, kernels("b"), OtherSizes(family, others)) == [b"b"]
    assert all(map(is_cached, (*nearest, "large")))
    assert not any(map(is_running, compiler.processes()))


@pytest.mark.parametrize("cause", ["setting", "claims", "small cache", "unwritable cache"])
def test_nothing_is_speculated_with_no_idle_core_or_nowhere_to_keep_it(cause, compiler, cores, folder, monkeypatch):
    family = Family()
    with ExitStack() as other_processes:
        if cause == "setting":
            monkeypatch.setenv("DPSORT_COMPILE_JOBS", "1")
        elif cause == "small cache":
            monkeypatch.setenv("DPSORT_CACHE_BYTES", "1000000")
        elif cause == "claims":
            for core in cores:
                other_processes.enter_context(limits.claim_core(core))
        else:
            (folder / "file").touch()
            monkeypatch.setenv("DPSORT_CACHE_DIR", str(folder / "file/cache"))
        for names in ("ab", "cd"):
            binaries = compile_kernels(compiler, kernels(*names), OtherSizes(family, never_read()))
            assert b"".join(binaries) == names.encode()
    assert len(compiler.processes()) == (4 if "cache" in cause else 2)
    for core in cores:
        limits.claim_core(core).close()


def test_threads_that_miss_the_same_kernels_share_the_work(compiler):
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(compile_kernels, [compiler] * 4, [kernels(*"abcdef")] * 4))
    assert found == [[name.encode() for name in "abcdef"]] * 4
    assert sorted(compiler.names()) == [*"abcdef"]


def test_a_kernel_that_another_gives_up_is_taken_over_and_a_speculative_one_is_left_to_it(compiler, cores):
    with ThreadPoolExecutor(1) as pool, ExitStack() as locks:
        files = [cache.CacheFile([script]) for script in ("a after:y", "x")]
        assert all(file.may_compile(locks) for file in files)
        others = OtherSizes(Family(), kernels("x", "y"))
        waiting = pool.submit(compile_kernels, compiler, kernels("a after:y", "b"), others)
        wait_until(lambda: is_cached("b"))
        for core in cores:  # While it only waits, it leaves them to the process that it waits for.
            wait_until(lambda: limits.claim_core(core))  # noqa: B023
        assert compiler.names() == ["b"]
        files[0].unlock()
        assert waiting.result() == [b"a", b"b"]
    assert sorted(compiler.names()) == [*"aby"]


def test_a_process_that_never_ends_its_compilation_is_not_waited_for(compiler, monkeypatch):
    monkeypatch.setattr(cache, "_LONGEST_WAIT_SECONDS", 0.1)
    with ExitStack() as locks:
        assert cache.CacheFile(["a"]).may_compile(locks)
        assert compile_kernels(compiler, kernels("a")) == [b"a"]


def test_the_cache_is_trimmed_and_a_bad_setting_is_refused_before_any_work(compiler, monkeypatch):
    for name in ("DPSORT_CACHE_BYTES", "DPSORT_COMPILE_JOBS"):
        monkeypatch.setenv(name, "many")
        with pytest.raises(ValueError, match=f"{name} must be a whole number"):
            compile_kernels(compiler, kernels("a"))
        monkeypatch.delenv(name)
    assert compiler.names() == []
    monkeypatch.setenv("DPSORT_CACHE_BYTES", "70")
    assert compile_kernels(compiler, kernels(*"abc")) == [b"a", b"b", b"c"]
    assert cache.kernel_sizes() == [33, 33]
