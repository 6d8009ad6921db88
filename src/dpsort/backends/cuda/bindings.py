"""cuda-bindings, with every status checked."""

from collections.abc import Callable
from typing import Any

try:
    from cuda.bindings import driver, nvrtc
except ImportError as error:
    raise ImportError("the CUDA backend needs an extra: pip install '.[cuda13]', or '.[cuda12]' for CUDA 12") from error

__all__ = ["address_of", "call", "driver", "nvrtc", "raise_error", "raise_launch_error", "raise_status"]

_DRIVER_ABI = 12000


def call(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls the driver or NVRTC, and returns the result without its status."""
    status, *results = function(*arguments)
    if status != 0:
        raise_error(function.__name__, status)
    return results[0] if len(results) == 1 else tuple(results)


def address_of(symbol: str) -> int:
    """Of one of the driver's functions, for compiled code."""
    legacy_stream = driver.CUdriverProcAddress_flags.CU_GET_PROC_ADDRESS_LEGACY_STREAM
    address, _ = call(driver.cuGetProcAddress, symbol.encode(), _DRIVER_ABI, int(legacy_stream))
    if not address:
        raise RuntimeError(f"the NVIDIA driver has no {symbol}; dpsort needs a driver for CUDA 12 or later")
    return int(address)


def raise_launch_error(status: int) -> None:
    raise_status("cuLaunchKernelEx", status)


def raise_status(function: str, status: int) -> None:
    raise_error(function, driver.CUresult(status))


def raise_error(function: str, status: Any) -> None:
    error = MemoryError if status.name.endswith("OUT_OF_MEMORY") else RuntimeError
    raise error(f"{function} failed with {status.name}")
