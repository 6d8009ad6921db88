"""cuda-bindings, with every status checked."""

from collections.abc import Callable
from typing import Any

try:
    from cuda.bindings import driver, nvrtc
except ImportError as error:
    raise ImportError("the CUDA backend needs an extra: pip install '.[cuda13]', or '.[cuda12]' for CUDA 12") from error

__all__ = ["call", "driver", "nvrtc", "raise_error", "raise_launch_error"]


def call(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls the driver or NVRTC, and returns the result without its status."""
    status, *results = function(*arguments)
    if status != 0:
        raise_error(function.__name__, status)
    return results[0] if len(results) == 1 else tuple(results)


def raise_launch_error(status: int) -> None:
    raise_error("cuLaunchKernelEx", driver.CUresult(status))


def raise_error(function: str, status: Any) -> None:
    error = MemoryError if status.name.endswith("OUT_OF_MEMORY") else RuntimeError
    raise error(f"{function} failed with {status.name}")
