"""The disk cache of compiled kernels. It is disposable: whatever can't be read or written is compiled again."""

import contextlib
import hashlib
import os
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from dpsort import messages
from dpsort.backends.forks import holding_off_forks

_DIGEST_BYTES = hashlib.sha256().digest_size
_LONGEST_WAIT_SECONDS = 120  # For another process, which may have been stopped.


def cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "dpsort"
    return Path(os.path.expanduser(os.environ.get("DPSORT_CACHE_DIR") or usual))


def why_unwritable() -> str:
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache_folder()).close()
    except OSError as error:
        return _advice(error)
    return ""


def cached(key: Iterable[str], build: Callable[[], bytes], title: str) -> bytes:
    """The bytes stored under `key`. If they are missing or damaged, one of the processes that ask builds them."""
    path = cache_folder() / f"{hashlib.sha256(chr(0).join(key).encode()).hexdigest()}.kernel"
    if binary := _read(path):
        return binary
    with holding_off_forks():
        import filelock  # It is slow to import, and a warm cache doesn't need it.

    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError, NotImplementedError):  # Without the lock, work is merely done twice.
            held.enter_context(filelock.FileLock(path.parent / "locks" / path.stem, timeout=_LONGEST_WAIT_SECONDS))
        if binary := _read(path):
            return binary
        start = time.perf_counter()
        with holding_off_forks():
            binary = build()
        messages.inform(f"compiled {title} in {time.perf_counter() - start:.1f} s")
        try:
            _write_atomically(path, _digest(path, binary) + binary)
        except OSError as error:
            messages.warn_once(_advice(error))
    return binary


def _advice(error: OSError) -> str:
    return (
        f"{cache_folder()} can't be written ({error.strerror}), so each process compiles its kernels again; "
        "set DPSORT_CACHE_DIR to a folder that can"
    )


def _read(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    return stored[_DIGEST_BYTES:] if stored[:_DIGEST_BYTES] == _digest(path, stored[_DIGEST_BYTES:]) else None


def _digest(path: Path, binary: bytes) -> bytes:
    return hashlib.sha256(path.stem.encode() + binary).digest()


def _write_atomically(path: Path, contents: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder) / path.name
        draft.write_bytes(contents)
        draft.replace(path)
