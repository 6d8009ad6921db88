"""Worker processes under crashes, signals and forks, and where none can start."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from dpsort.backends.compiling import limits
from dpsort.backends.compiling.scheduler import compile_kernels
from tests.compiling.fake import is_running, kernels, wait_until

ROOT = Path(__file__).parents[2]
PRELUDE = f"""
import atexit, os, signal, sys
sys.path.append({str(ROOT)!r})
from dpsort.backends.compiling.scheduler import compile_kernels
from tests.compiling.fake import FakeCompiler, is_running, kernels
compiler = FakeCompiler(sys.argv[1])
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with none.
"""


def start(compiler, script):
    """A user's script with no `__main__` guard, in a process group of its own, as a shell starts it."""
    path = compiler.folder / "script.py"
    path.write_text(PRELUDE + script)
    command = [sys.executable, path, compiler.folder]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, process_group=0)


@pytest.mark.parametrize(
    ("step", "message"), [("fail", "a syntax error"), ("crash", r"ended by signal 9 \(Killed\); if memory ran out")]
)
def test_a_compiler_that_fails_or_crashes_gives_an_error_and_leaves_nothing(step, message, compiler, folder):
    with pytest.raises(RuntimeError, match=f"could not compile a after:b {step}<>: .*{message}"):
        compile_kernels(compiler, kernels(f"a after:b {step}", "b sleep:600"))
    assert len(compiler.processes()) == 2
    assert not any(map(is_running, compiler.processes()))
    assert [path for path in folder.rglob("*") if path.is_file()] == []
    assert compile_kernels(compiler, kernels("c")) == [b"c"]


def test_a_worker_that_cannot_even_start_python_gives_an_error(compiler, monkeypatch):
    monkeypatch.setenv("PYTHONHOME", "/nowhere")
    with pytest.raises(RuntimeError, match="ended with status 1"):
        compile_kernels(compiler, kernels("a"))


def test_ctrl_c_ends_the_workers_and_the_next_call_works(compiler):
    script = """
try:
    compile_kernels(compiler, kernels("a sleep:600"))
except KeyboardInterrupt:
    print(any(map(is_running, compiler.processes())), compile_kernels(compiler, kernels("b")))"""
    program = start(compiler, script)
    wait_until(compiler.names)
    os.killpg(program.pid, signal.SIGINT)
    output, errors = program.communicate()
    assert (output, "Traceback" in errors) == ("False [b'b']\n", False)


def test_a_program_that_handles_ctrl_c_gets_its_kernels(compiler):
    script = """
signal.signal(signal.SIGINT, lambda *_: (compiler.folder / "jobs").write_text("0 handled\\n"))
print(compile_kernels(compiler, kernels("a after:handled")))"""
    program = start(compiler, script)
    wait_until(compiler.names)
    os.killpg(program.pid, signal.SIGINT)
    assert program.communicate()[0] == "[b'a']\n"


def test_workers_die_with_a_program_that_is_killed(compiler):
    program = start(compiler, "compile_kernels(compiler, kernels('a sleep:600'))")
    wait_until(compiler.names)
    (worker,) = compiler.processes()
    assert Path(f"/proc/{worker}/oom_score_adj").read_text() == "1000\n"
    program.kill()
    program.communicate(timeout=60)  # The worker holds its standard error.
    assert compile_kernels(compiler, kernels("b")) == [b"b"]


def test_a_script_runs_once_and_may_compile_as_it_exits_with_its_children_ignored(compiler):
    script = """
print("once")
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
atexit.register(lambda: print(compile_kernels(compiler, kernels("a", "b"))))"""
    assert start(compiler, script).communicate()[0] == "once\n[b'a', b'b']\n"


def test_a_fork_does_not_wait_and_the_child_neither_keeps_cores_nor_disturbs_the_parent(compiler, cores):
    del cores[1:]
    reading, writing = os.pipe()
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(compile_kernels, compiler, kernels("a after:b"))
        wait_until(compiler.names)
        if (child := os.fork()) == 0:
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


def test_with_no_interpreter_the_process_compiles_by_itself_and_says_so(compiler, monkeypatch, caplog):
    monkeypatch.setattr(sys, "executable", None)
    monkeypatch.setattr(sys, "exec_prefix", "/nowhere")
    assert compile_kernels(compiler, kernels("a", "b")) == [b"a", b"b"]
    assert compiler.processes() == {os.getpid()}
    assert caplog.text.count("kernels are compiled in this process") == 1
    with pytest.raises(RuntimeError, match=r"could not compile c fail<>: a syntax error"):
        compile_kernels(compiler, kernels("c fail"))
