"""The program of a worker process. Its standard input is a socket, which brings jobs and takes their results.

It is run by its path, so it never imports the user's script, and it imports no more of dpsort than a job needs.
"""

import contextlib
import ctypes
import os
import signal
import sys
import types
from multiprocessing.connection import Connection
from pathlib import Path

_PR_SET_PDEATHSIG = 1


def main() -> None:
    parent, libraries = int(sys.argv[1]), sys.argv[2:]
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != parent:
        return
    with contextlib.suppress(OSError):  # If memory runs out, Linux should kill a worker and not the user's program.
        Path("/proc/self/oom_score_adj").write_text("1000")
    for library in libraries:
        with contextlib.suppress(OSError):
            ctypes.CDLL(library)

    connection = Connection(0)
    sys.path[:] = connection.recv()
    sys.modules["dpsort"] = package = types.ModuleType("dpsort")
    package.__path__ = [str(Path(__file__).parents[2])]
    while True:
        function, arguments = connection.recv()
        try:
            result = function(*arguments)
        except Exception as error:
            result = str(error) or repr(error)
        connection.send(result)


if __name__ == "__main__":
    with contextlib.suppress(EOFError, ConnectionError):
        main()
    os._exit(0)
