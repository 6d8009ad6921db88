"""The program of a worker process. Its standard input is a socket, which brings jobs and takes their results.

It is run by its path, so it never imports the user's script.
"""

import contextlib
import ctypes
import os
import pickle
import signal
import socket
import sys
import types
from pathlib import Path

_PR_SET_PDEATHSIG = 1


def main() -> None:
    parent, libraries = int(sys.argv[1]), sys.argv[2:]
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != parent:  # It has ended already.
        return
    with contextlib.suppress(OSError):  # If memory runs out, Linux should kill a worker and not the user's program.
        Path("/proc/self/oom_score_adj").write_text("1000")
    for library in libraries:
        with contextlib.suppress(OSError):
            ctypes.CDLL(library)

    connection = socket.socket(fileno=0)
    connection.setblocking(True)
    messages = connection.makefile("rb")
    sys.path[:] = pickle.load(messages)
    # The real package's `__init__` would import all of dpsort, which takes longer than some kernels do.
    sys.modules["dpsort"] = package = types.ModuleType("dpsort")
    package.__path__ = [str(Path(__file__).parents[2])]
    while True:
        function, arguments = pickle.load(messages)
        connection.sendall(b".")  # From here on, a crash is the compiler's.
        try:
            outcome = function(*arguments)
        except LookupError:  # It lacks what the caller's process has.
            outcome = None
        except Exception as error:
            outcome = str(error) or repr(error)
        connection.sendall(pickle.dumps(outcome))


if __name__ == "__main__":
    with contextlib.suppress(EOFError, ConnectionError):
        main()
    os._exit(0)
