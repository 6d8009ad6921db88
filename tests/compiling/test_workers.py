"""Worker processes under crashes, signals and forks, and where none can start."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from dpsort.backends.cache import CacheFile
from dpsort.backends.compiling import limits
from dpsort.backends.compiling.scheduler import OtherSizes, compile_kernels
from tests.compiling.fake import is_running, kernels, wait_until

ROOT = Path(__file__).parents[2]
PRELUDE = f"""
import atexit
sys.path.append({str(ROOT)!r})
from dpsort.backends.compiling.scheduler import compile_kernels
from tests.compiling.fake import FakeCompiler, is_running, kernels
compiler = FakeCompiler(sys.argv[1])
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with none.
"""


def start(compiler, script, setting=""):
    """A user's script with no `__main__` guard, in a process group of its own, as a shell starts it."""
    path = compiler.folder / "script.py"
    path.write_text(f"import os, signal, sys\n{setting}{PRELUDE}{script}")
    command = [sys.executable, path, compiler.folder]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, process_group=0)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("fail", "a syntax error"),
        ("crash", r"ended by signal 9 \(Killed\); if memory ran out"),
        ("exit", "ended with status 1"),
    ],
)
def test_a_compiler_that_fails_or_crashes_gives_an_error_and_leaves_nothing(step, message, compiler, folder):
    with pytest.raises(RuntimeError, match=f"could not compile a after:b {step}<>: .*{message}"):
        compile_kernels(compiler, kernels(f"a after:b {step}", "b sleep:600"))
    assert len(compiler.processes()) == 2
    assert not any(map(is_running, compiler.processes()))
    assert [path for path in folder.rglob("*") if path.is_file()] == []
    assert compile_kernels(compiler, kernels("c")) == [b"c"]


def test_an_idle_worker_that_has_died_is_replaced(compiler, cores):
    del cores[1:]
    real_job = compiler.job

    def job_after_a_death(entries):
        for process in compiler.processes():
            os.kill(process, signal.SIGKILL)
            wait_until(lambda: ") Z " in Path(f"/proc/{process}/stat").read_text())  # noqa: B023
        return real_job(entries)

    compiler.job = job_after_a_death
    assert compile_kernels(compiler, kernels("a", "b")) == [b"a", b"b"]
    assert len(compiler.processes() - {os.getpid()}) == 2


def test_ctrl_c_ends_the_workers_and_the_next_call_works(compiler):
    script = """
try:
    compile_kernels(compiler, kernels("a sleep:600"))
except KeyboardInterrupt:
    print(any(map(is_running, compiler.processes())), compile_kernels(compiler, kernels("b")))"""
    program = start(compiler, script)
    wait_until(compiler.names)
    os.killpg(program.pid, signal.SIGINT)
    output, errors = program.communicate(timeout=60)
    assert (output, "Traceback" in errors) == ("False [b'b']\n", False)


def test_a_program_that_handles_ctrl_c_gets_its_kernels(compiler):
    script = """
signal.signal(signal.SIGINT, lambda *_: (compiler.folder / "jobs").write_text("0 handled\\n"))
print(compile_kernels(compiler, kernels("a after:handled")))"""
    program = start(compiler, script)
    wait_until(compiler.names)
    os.killpg(program.pid, signal.SIGINT)
    assert program.communicate(timeout=60)[0] == "[b'a']\n"


def test_workers_die_with_a_program_that_is_killed(compiler):
    program = start(compiler, "compile_kernels(compiler, kernels('a sleep:600'))")
    wait_until(compiler.names)
    (worker,) = compiler.processes()
    assert Path(f"/proc/{worker}/oom_score_adj").read_text() == "1000\n"
    program.kill()
    program.communicate(timeout=60)  # The worker holds its standard error.
    with ExitStack() as locks:
        assert CacheFile(["a sleep:600"]).may_compile(locks)


def test_a_script_runs_once_and_may_compile_as_it_exits_with_its_children_ignored(compiler):
    script = """
print("once")
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
atexit.register(lambda: print(compile_kernels(compiler, kernels("a", "b"))))"""
    output, errors = start(compiler, script).communicate(timeout=60)
    assert output == "once\n[b'a', b'b']\n", errors


def test_a_fork_does_not_wait_and_the_child_neither_keeps_cores_nor_disturbs_the_parent(compiler, cores):
    del cores[1:]
    reading, writing = os.pipe()
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(compile_kernels, compiler, kernels("a after:b"))
        wait_until(compiler.names)
        if (child := os.fork()) == 0:
            is_sound = False
            try:
                is_sound = compile_kernels(compiler, kernels("a after:b", "b")) == [b"a", b"b"]
                os.read(reading, 1)
            finally:
                os._exit(not is_sound)
        assert waiting.result() == [b"a"]
    wait_until(lambda: limits.claim_core(cores[0]))
    os.write(writing, b".")
    assert os.waitpid(child, 0)[1] == 0
    assert compiler.names() == ["a", "b"]


def test_an_embedded_python_finds_its_interpreter(compiler, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/usr/bin/uwsgi")
    assert compile_kernels(compiler, kernels("a")) == [b"a"]
    assert os.getpid() not in compiler.processes()


@pytest.mark.parametrize("fault", ["no interpreter", "a broken one", "no device"])
def test_where_no_worker_can_do_it_the_process_compiles_just_what_it_needs(fault, compiler, monkeypatch, caplog):
    if fault == "no interpreter":
        monkeypatch.setattr(sys, "executable", None)
        monkeypatch.setattr(sys, "exec_prefix", "/nowhere")
    elif fault == "a broken one":
        monkeypatch.setenv("PYTHONHOME", "/nowhere")
    needs = f"needs:{os.getpid()}"
    for name in "ab":
        others = OtherSizes(compiler, kernels(*(f"{name}{number} {needs}" for number in range(40))))
        assert compile_kernels(compiler, kernels(f"{name} {needs}"), others) == [name.encode()]
    assert [names for process, names in compiler.jobs() if process == os.getpid()] == [["a"], ["b"]]
    assert caplog.text.count("kernels are compiled in this process") == 1
    with pytest.raises(RuntimeError, match=r"could not compile c .*: a syntax error"):
        compile_kernels(compiler, kernels(f"c {needs} fail"))


@pytest.mark.parametrize(
    "setting",
    [
        "os.closerange(0, 3)",
        "import socket; socket.setdefaulttimeout(1e-6)",
        "sys.path.append(None)",
        "signal.signal(signal.SIGPIPE, signal.SIG_DFL); os.environ['PYTHONHOME'] = '/nowhere'",
        "import gevent.monkey; gevent.monkey.patch_all()",
    ],
)
def test_a_programs_odd_settings(setting, compiler):
    if "gevent" in setting:
        pytest.importorskip("gevent")
    script = """
from dpsort.backends import progress
progress.PATIENCE_SECONDS = 0
names = ["a" * 1_000_000, "b"]
found = compile_kernels(compiler, kernels(*names))
os._exit(found != [name.encode() for name in names])"""
    program = start(compiler, script, setting)
    assert (program.communicate(timeout=60)[0], program.returncode) == ("", 0)
    assert (program.pid in compiler.processes()) == ("PYTHONHOME" in setting)
