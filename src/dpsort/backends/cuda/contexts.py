"""The state of a thread that calls the CUDA driver."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dpsort.backends.cuda.bindings import call, driver


@contextmanager
def on_device(device: int, primary_context: Any) -> Iterator[None]:
    """In the caller's context if that is on the device, and otherwise in the primary one."""
    status, current = driver.cuCtxGetDevice()
    if status == 0 and int(current) == device:
        yield
    else:
        with in_context(primary_context):
            yield


@contextmanager
def in_context(context: Any) -> Iterator[None]:
    call(driver.cuCtxPushCurrent, context)
    try:
        yield
    finally:
        call(driver.cuCtxPopCurrent)


@contextmanager
def beside_captures() -> Iterator[None]:
    """By default a thread that allocates or waits fails, and spoils the graph that any thread is capturing."""
    relaxed = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
    usual = call(driver.cuThreadExchangeStreamCaptureMode, relaxed)
    try:
        yield
    finally:
        call(driver.cuThreadExchangeStreamCaptureMode, usual)
