"""The disk cache of compiled kernels. It is disposable: whatever can't be read or written is compiled again.

A file's time of modification is that of its last use. Whoever adds files removes the oldest ones beyond the limit.
That takes no lock, since a reader that loses its file just compiles it.
"""

import contextlib
import fcntl
import hashlib
import os
import re
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from dpsort import messages, settings

_DIGEST_BYTES = hashlib.sha256().digest_size
_LONGEST_WAIT_SECONDS = 120  # For another process, which may have been stopped.
_ABANDONED_SECONDS = 3600  # A lock or a draft of this age is a killed process's.

_spared: set[str] | None = None


def cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "dpsort"
    return Path(os.path.expanduser(os.environ.get("DPSORT_CACHE_DIR") or usual))


def kernel_sizes() -> list[int]:
    return [status.st_size for status in _own_files(cache_folder(), ".kernel").values()]


def why_unwritable() -> str:
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache_folder()).close()
    except OSError as error:
        return _advice(error)
    return ""


@contextlib.contextmanager
def sparing_used_kernels() -> Iterator[None]:
    """Meanwhile, this process removes no kernel that it has asked for, whatever the limit."""
    global _spared
    _spared = set()
    try:
        yield
    finally:
        _spared = None


def limit() -> int:
    return settings.count("DPSORT_CACHE_BYTES", default=2 << 30)


def trim(most_bytes: int) -> None:
    _remove_abandoned(cache_folder())
    _remove_oldest(cache_folder(), most_bytes)


class CacheFile:
    """Where the binary with this key is kept. Those with one key are equal."""

    def __init__(self, key: Iterable[str]) -> None:
        self.path = cache_folder() / f"{hashlib.sha256(chr(0).join(key).encode()).hexdigest()}.kernel"
        self._held = contextlib.ExitStack()
        self._first_refusal: float | None = None
        if _spared is not None:
            _spared.add(self.path.name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CacheFile) and self.path == other.path

    def __hash__(self) -> int:
        return hash(self.path)

    def read(self) -> bytes:
        """Empty if it is missing or damaged."""
        try:
            stored = self.path.read_bytes()
        except OSError:
            return b""
        with contextlib.suppress(OSError):
            os.utime(self.path)
        binary = stored[_DIGEST_BYTES:]
        return binary if stored[:_DIGEST_BYTES] == self._digest(binary) else b""

    def write(self, binary: bytes) -> None:
        try:
            _write_atomically(self.path, self._digest(binary) + binary)
        except OSError as error:
            messages.warn_once(_advice(error))

    def may_compile(self, until: contextlib.ExitStack) -> bool:
        """Tries to take its lock, which ends with `unlock`, or at the latest with `until`.

        Without the lock, work is merely done twice. The holder removes the lock's file as it leaves. Two processes may
        then get in at once, and find the kernel.
        """
        path = self.path.parent / "locks" / self.path.stem
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            lock = self._held.enter_context(path.open("ab"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            self.unlock()
            self._first_refusal = self._first_refusal or time.monotonic()
            is_taken = isinstance(error, BlockingIOError)
            return not is_taken or time.monotonic() - self._first_refusal > _LONGEST_WAIT_SECONDS
        self._held.callback(fcntl.flock, lock, fcntl.LOCK_UN)  # Closing won't do, if a forked child has the file too.
        self._held.callback(_remove, path)
        until.push(self._held)
        return True

    def unlock(self) -> None:
        self._held.close()

    def _digest(self, binary: bytes) -> bytes:
        return hashlib.sha256(self.path.stem.encode() + binary).digest()


def _advice(error: OSError) -> str:
    return (
        f"{cache_folder()} can't be written ({error.strerror}), so each process compiles its kernels again; "
        "set DPSORT_CACHE_DIR to a folder that can"
    )


def _write_atomically(path: Path, contents: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{os.urandom(_DIGEST_BYTES).hex()}.draft")
    try:
        draft.write_bytes(contents)
        draft.replace(path)
    finally:
        _remove(draft)


def _remove_abandoned(folder: Path) -> None:
    for parent, suffix in ((folder, ".draft"), (folder / "locks", "")):
        for name, status in _own_files(parent, suffix).items():
            if time.time() - status.st_mtime > _ABANDONED_SECONDS:
                _remove(parent / name)


def _remove_oldest(folder: Path, most_bytes: int) -> None:
    """Keeps each kernel, from the newest on, that still fits. So one that exceeds the limit displaces no other."""
    kernels = _own_files(folder, ".kernel")
    room = most_bytes - sum(kernels.pop(name).st_size for name in list(_spared or ()) if name in kernels)
    if room < 0:
        messages.warn_once(
            f"these kernels take more than DPSORT_CACHE_BYTES ({most_bytes}); "
            "raise it, or a later compilation removes some"
        )
    for name in sorted(kernels, key=lambda name: -kernels[name].st_mtime_ns):
        if kernels[name].st_size <= room:
            room -= kernels[name].st_size
        else:
            _remove(folder / name)


def _own_files(folder: Path, suffix: str) -> dict[str, os.stat_result]:
    """The folder may hold the user's files too, and other processes may remove ours at any time."""
    is_own, found = re.compile(f"[0-9a-f]{{{2 * _DIGEST_BYTES}}}{re.escape(suffix)}").fullmatch, {}
    with contextlib.suppress(OSError):
        for name in filter(is_own, os.listdir(folder)):
            with contextlib.suppress(OSError):
                found[name] = os.stat(f"{folder}/{name}")
    return found


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()
