"""What a worker process does with DPC++ and with a device's driver."""

import functools
from typing import Any

from dpsort.backends.sycl.bindings import dpctl, runtime
from dpsort.backends.sycl.spirv import odd_integer_widths

DeviceName = tuple[str, str]


def name_of(device: Any) -> DeviceName:
    """By this a worker finds a device of the same kind."""
    return device.backend.name, device.name


def to_spirv(device: DeviceName, source: str, options: list[str], symbols: list[str], for_cpu: bool) -> list[bytes]:
    modules = runtime.spirv_of(_queue(device), source, options)
    return [_module_of(symbol, modules, for_cpu) for symbol in symbols]


def to_machine_code(device: DeviceName, spirv: bytes, symbol: str) -> list[bytes]:
    return [runtime.machine_code_of(_queue(device), spirv, symbol)]


def show_to_driver(device: DeviceName, spirv: bytes, symbol: str, options: list[str]) -> list[bytes]:
    runtime.load_kernel(_queue(device), spirv, symbol, False, options, False, "weakly_parallel")
    return [spirv]


def _module_of(symbol: str, modules: list[bytes], for_cpu: bool) -> bytes:
    module = next((each for each in modules if f"__sycl_kernel_{symbol}".encode() in each), None)
    if module is None:
        raise RuntimeError(f"DPC++ gave no module of {symbol} that this device can run")
    if not for_cpu and (widths := odd_integer_widths(module)):
        raise RuntimeError(
            f"DPC++ put integers of {widths} bits into {symbol}, which would crash Intel's GPU driver; "
            "please report this with the output of `python -m dpsort info`"
        )
    return module


@functools.cache
def _queue(name: DeviceName) -> Any:
    backend, _ = name
    for device in dpctl.get_devices(backend=backend):
        if name_of(device) == name:
            return dpctl.SyclQueue(device)
    raise LookupError(name)  # The program may have changed the runtime's variables since it found the device.
