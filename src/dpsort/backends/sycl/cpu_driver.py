"""Makes the CPU device of the intel-opencl-rt wheel visible. Its own .icd file names a path that isn't there."""

import importlib.util
import os
from pathlib import Path

_VARIABLE = "OCL_ICD_FILENAMES"
_DRIVER = "libintelocl.so"


def register_cpu_driver() -> None:
    """Adds the driver to the user's own entries. It takes effect if no device has been asked for yet."""
    try:
        dpctl = importlib.util.find_spec("dpctl")
    except (ImportError, ValueError):
        return
    entries = [entry for entry in os.environ.get(_VARIABLE, "").split(os.pathsep) if entry]
    if dpctl is None or dpctl.origin is None or any(Path(entry).name.startswith(_DRIVER) for entry in entries):
        return
    # Intel's wheels put their libraries in the lib/ above site-packages, where dpctl looks for them too.
    for folder in Path(dpctl.origin).parents[:4]:
        if (folder / _DRIVER).exists():
            os.environ[_VARIABLE] = os.pathsep.join([*entries, str(folder / _DRIVER)])
            return
