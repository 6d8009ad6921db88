"""Keeps what the benchmarks and tests build for themselves in the kernel cache."""

import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack

from dpsort.backends import cache

_POLL_SECONDS = 0.05


def cached(key: Iterable[str], build: Callable[[], bytes]) -> bytes:
    file = cache.CacheFile(key)
    if built := file.read():
        return built
    with ExitStack() as stack:
        stack.callback(cache.trim, cache.limit())
        while not file.may_compile(stack):
            time.sleep(_POLL_SECONDS)
        if not (built := file.read()):
            file.write(built := build())
    return built
