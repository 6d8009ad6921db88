"""The disk cache of compiled kernels. It is disposable: whatever can't be read or written is compiled again.

A file's time of modification is that of its last use. Whoever adds a file removes the oldest ones beyond the limit.
That takes no lock, since a reader that loses its file just compiles it.
"""

import contextlib
import hashlib
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from dpsort import messages, settings
from dpsort.backends.forks import holding_off_forks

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


def cached(key: Iterable[str], build: Callable[[], bytes], title: str) -> bytes:
    """The bytes stored under `key`. If they are missing or damaged, one of the processes that ask builds them."""
    path = cache_folder() / f"{hashlib.sha256(chr(0).join(key).encode()).hexdigest()}.kernel"
    if _spared is not None:
        _spared.add(path.name)
    if binary := _read(path):
        return binary
    limit = settings.count("DPSORT_CACHE_BYTES", default=2 << 30)
    with _locked(path.parent / "locks" / path.stem):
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
    _remove_abandoned(path.parent)
    _remove_oldest(path.parent, limit)
    return binary


def _advice(error: OSError) -> str:
    return (
        f"{cache_folder()} can't be written ({error.strerror}), so each process compiles its kernels again; "
        "set DPSORT_CACHE_DIR to a folder that can"
    )


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The holder removes the lock's file as it leaves. Two processes may then get in at once, and find the kernel."""
    with holding_off_forks():
        import filelock  # It is slow to import, and a warm cache doesn't need it.

    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError, NotImplementedError):  # Without the lock, work is merely done twice.
            held.enter_context(filelock.FileLock(path, timeout=_LONGEST_WAIT_SECONDS))
            held.callback(_remove, path)
        yield


def _read(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    return stored[_DIGEST_BYTES:] if stored[:_DIGEST_BYTES] == _digest(path, stored[_DIGEST_BYTES:]) else None


def _digest(path: Path, binary: bytes) -> bytes:
    return hashlib.sha256(path.stem.encode() + binary).digest()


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


def _remove_oldest(folder: Path, limit: int) -> None:
    """Keeps each kernel, from the newest on, that still fits. So one that exceeds the limit displaces no other."""
    kernels = _own_files(folder, ".kernel")
    room = limit - sum(kernels.pop(name).st_size for name in list(_spared or ()) if name in kernels)
    if room < 0:
        messages.warn_once(
            f"these kernels take more than DPSORT_CACHE_BYTES ({limit}); raise it, or a later compilation removes some"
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
