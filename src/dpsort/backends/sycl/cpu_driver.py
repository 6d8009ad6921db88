"""Prepares Intel's OpenCL driver for CPUs, through the variables that it reads as it starts."""

import importlib.util
import os
from pathlib import Path

_DRIVERS = "OCL_ICD_FILENAMES"
_DRIVER = "libintelocl.so"
_COMPILER_OPTIONS = "CL_CONFIG_LLVM_OPTIONS"
_COPY_LIMIT = "-sycl-barrier-copy-instruction-threshold"


def prepare_cpu_driver() -> None:
    """Keeps the user's own settings. It takes effect if no device has been asked for yet."""
    entries = [entry for entry in os.environ.get(_DRIVERS, "").split(os.pathsep) if entry]
    driver = next((Path(entry) for entry in entries if Path(entry).name.startswith(_DRIVER)), None)
    if driver is None and (driver := _driver_beside_dpctl()):  # Its own .icd file names a path that isn't there.
        os.environ[_DRIVERS] = os.pathsep.join([*entries, str(driver)])
    # An option that a driver doesn't know would end the process.
    if driver and any(driver.parent.glob(f"{_DRIVER}.2026.*")):
        _stop_copies_across_barriers()


def _driver_beside_dpctl() -> Path | None:
    try:
        dpctl = importlib.util.find_spec("dpctl")
    except (ImportError, ValueError):
        return None
    if dpctl is None or dpctl.origin is None:
        return None
    # Intel's wheels put their libraries in the lib/ above site-packages, where dpctl looks for them too.
    return next((folder / _DRIVER for folder in Path(dpctl.origin).parents[:4] if (folder / _DRIVER).exists()), None)


def _stop_copies_across_barriers() -> None:
    """The step that recomputes values after a barrier writes to freed memory, in some kernels with many barriers."""
    options = os.environ.get(_COMPILER_OPTIONS, "")
    if _COPY_LIMIT not in options:
        os.environ[_COMPILER_OPTIONS] = f"{options} {_COPY_LIMIT}=0".strip()
