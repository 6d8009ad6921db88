"""Tells which shared libraries this process has loaded."""

from pathlib import Path


def loaded_libraries(*prefixes: str) -> list[Path]:
    """Those whose file names start with one of `prefixes`."""
    mapped = {line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text(errors="replace").splitlines()}
    return sorted(Path(path) for path in mapped if path.rpartition("/")[2].startswith(prefixes))
