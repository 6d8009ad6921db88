"""dpctl and the extension module, imported in the order that lets the latter find the SYCL runtime."""

import importlib

try:
    import dpctl
    import dpctl.memory
    import dpctl.utils
except ImportError as error:
    raise ImportError("the SYCL backend needs dpctl: on x86-64, install dpsort from its top folder") from error

try:
    runtime = importlib.import_module("dpsort.backends.sycl._runtime")
except ImportError as error:
    raise ImportError(f"dpsort was built without the SYCL runtime at hand: install it again ({error})") from error

__all__ = ["dpctl", "runtime"]
