"""Prepares Intel's OpenCL driver for CPUs, through the variables that it reads as it starts."""

import importlib.util
import mmap
import os
import re
from pathlib import Path

from dpsort.backends.libraries import loaded_libraries

_DRIVERS = "OCL_ICD_FILENAMES"
_DRIVER = "libintelocl.so"
_COMPILER_OPTIONS = "CL_CONFIG_LLVM_OPTIONS"
_COPY_LIMIT = "-sycl-barrier-copy-instruction-threshold"
_RELEASE = re.compile(rb"Intel\.oneAPI\.DPCPP\.Compiler_(\d+)\.")


def prepare() -> None:
    """Keeps the user's own settings. It takes effect if no device has been asked for yet."""
    entries = [entry for entry in os.environ.get(_DRIVERS, "").split(os.pathsep) if entry]
    own = next((entry for entry in entries if Path(entry).name.startswith(_DRIVER)), None)
    driver = _named_by(own) if own else _first_with(_DRIVER, _folders_above_dpctl())
    if driver and not own:  # The wheel's .icd file names a path that isn't there.
        os.environ[_DRIVERS] = os.pathsep.join([*entries, str(driver)])
    if driver and _release_of(driver) == 2026:  # An option that a driver doesn't know would end the process.
        _stop_copies_across_barriers()


def prepare_if_sycl_is_loaded() -> None:
    """PyTorch's XPU builds load the SYCL runtime, and may have it look for devices before dpctl is imported."""
    if loaded_libraries("libsycl.so"):
        prepare()


def _named_by(entry: str) -> Path | None:
    if os.sep in entry:
        return Path(entry)
    searched = [Path(folder) for folder in os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep) if folder]
    return _first_with(entry, searched + _folders_above_dpctl())


def _first_with(name: str, folders: list[Path]) -> Path | None:
    return next((folder / name for folder in folders if (folder / name).exists()), None)


def _folders_above_dpctl() -> list[Path]:
    """Intel's wheels put their libraries in the lib/ above site-packages, where dpctl looks for them too."""
    try:
        dpctl = importlib.util.find_spec("dpctl")
    except (ImportError, ValueError):
        return []
    return list(Path(dpctl.origin).parents[:4]) if dpctl and dpctl.origin else []


def _release_of(driver: Path) -> int | None:
    """The first number of the release that the driver's compiler names. The file's name has the year of the build."""
    try:
        with driver.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as contents:
            found = _RELEASE.search(contents)
            return int(found[1]) if found else None
    except (OSError, ValueError):  # A missing or empty file is no driver.
        return None


def _stop_copies_across_barriers() -> None:
    """The step that recomputes values after a barrier writes to freed memory, in some kernels with many barriers."""
    options = os.environ.get(_COMPILER_OPTIONS, "")
    if _COPY_LIMIT not in options:
        os.environ[_COMPILER_OPTIONS] = f"{options} {_COPY_LIMIT}=0".strip()
