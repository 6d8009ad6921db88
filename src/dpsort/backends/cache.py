"""The disk cache of compiled kernels. It is disposable: whatever can't be read or written is compiled again."""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

_DIGEST_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    if chosen := os.environ.get("DPSORT_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "dpsort"


def cached(key: Iterable[str], build: Callable[[], bytes]) -> bytes:
    """The bytes stored under `key`, built and stored if they are missing or damaged."""
    name = hashlib.sha256("\0".join(key).encode()).hexdigest()
    path = cache_folder() / f"{name}.kernel"
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if stored[:_DIGEST_BYTES] == _digest(name, stored[_DIGEST_BYTES:]):
            return stored[_DIGEST_BYTES:]
    binary = build()
    with contextlib.suppress(OSError):
        _write_atomically(path, _digest(name, binary) + binary)
    return binary


def _digest(name: str, binary: bytes) -> bytes:
    return hashlib.sha256(name.encode() + binary).digest()


def _write_atomically(path: Path, contents: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder) / path.name
        draft.write_bytes(contents)
        draft.replace(path)
