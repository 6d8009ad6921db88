"""Intel's real GPU driver with no card: it builds, loads and submits kernels, but executes none.

.ci/intel-tools unpacks the driver. `no_card/` stands in for the part of it that lives in Linux. `on_card` runs a
function in a process that has both.
"""

import contextlib
import functools
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from subprocess import PIPE

from benchmarks.cached import cached
from dpsort.backends.cache import cache_folder
from tests.intel import tools

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
VARIABLE = "DPSORT_INTEL_DRIVER"


def folder():
    return Path(os.environ.get(VARIABLE) or tools.missing(f"{VARIABLE} names no driver: source .ci/intel-tools"))


def version():
    return (folder() / "version").read_text().strip()


class CardProcess:
    """A process whose one SYCL device is a card of no_card/cards.hpp. It calls functions until it is closed."""

    def __init__(self, card, backend="level_zero"):
        self._folder = tempfile.TemporaryDirectory()
        self._lock = threading.Lock()
        work = Path(self._folder.name)
        (work / "no_card.so").write_bytes(_stand_in())
        (work / "launches").touch()
        (cache_folder() / "driver").mkdir(parents=True, exist_ok=True)
        environment = os.environ | {
            "NO_CARD": card,
            "NO_CARD_LOG": str(work / "launches"),
            "ONEAPI_DEVICE_SELECTOR": f"{backend}:gpu",
            "ZE_ENABLE_ALT_DRIVERS": str(_libraries() / "libze_intel_gpu.so.1"),
            "OCL_ICD_FILENAMES": str(_libraries() / "intel-opencl/libigdrcl.so"),
            "NEO_CACHE_DIR": str(cache_folder() / "driver"),
            "NEOReadDebugKeys": "1",
            # The driver would otherwise keep one batch running, and feed it behind the stand-in's back.
            "EnableDirectSubmission": "0",
            "DumpZEBin": "1",  # It writes each binary that it loads into the current folder.
        }
        self._log = work / "log"
        with self._log.open("w") as log:
            command = [*python_with_a_card(work), "-X", "faulthandler", "-m", __name__, work]
            self._process = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=log, cwd=ROOT, env=environment)

    def call(self, function, *arguments):
        """Returns `function(*arguments)`, or raises what it raised."""
        with self._lock:
            pickle.dump((function, arguments), self._process.stdin)
            self._process.stdin.flush()
            assert self._process.stdout.peek(1), f"ended with {self._process.wait()}:\n{self._log.read_text()[-4000:]}"
            result, error = pickle.load(self._process.stdout)
        if error:
            raise error
        return result

    def close(self):
        with self._folder, self._process:
            self._process.kill()  # After a launch that it refused, the runtime would wait for that launch for ever.


def on_card(card, function, *arguments, backend="level_zero"):
    """Returns `function(*arguments)`, from a new `CardProcess`."""
    with contextlib.closing(CardProcess(card, backend)) as process:
        return process.call(function, *arguments)


def python_with_a_card(work):
    return [*_loader(), "--preload", work / "no_card.so", "--argv0", sys.executable, sys.executable]


def launched_groups():
    """Within `on_card`: the number of groups in each launch that has reached the card."""
    return [int(line) for line in Path(os.environ["NO_CARD_LOG"]).read_text().split()]


def ocloc(*arguments, **options):
    """The driver's offline compiler, which also disassembles."""
    return tools.run(*_loader(), max((folder() / "usr/bin").glob("ocloc*")), *arguments, **options)


def _libraries():
    return folder() / "usr/lib/x86_64-linux-gnu"


def _loader():
    """The driver needs a newer C library than the system may have, and so its own dynamic loader."""
    return _libraries() / "ld-linux-x86-64.so.2", "--library-path", f"{sys.prefix}/lib:{_libraries()}"


@functools.cache
def _stand_in():
    def build():
        compiler = tools.find("g++", "install it")
        with tempfile.TemporaryDirectory() as work:
            flags = ("-std=c++20", "-O1", "-U_FORTIFY_SOURCE", "-shared", "-fPIC", f"-I{folder()}/usr/include")
            tools.run(compiler, *flags, HERE / "no_card/no_card.cpp", "-o", f"{work}/no_card.so")
            return Path(work, "no_card.so").read_bytes()

    return cached([version(), *map(Path.read_text, sorted(HERE.glob("no_card/*")))], build)
