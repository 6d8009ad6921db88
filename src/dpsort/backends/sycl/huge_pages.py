"""A CPU device's memory is the host's. Touching it first in small pages can take as long as the sort."""

import ctypes
import mmap
from typing import Any

_LEAST_BYTES = 4 << 20
_madvise = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int)(
    ("madvise", ctypes.CDLL(None))
)


def ask_for_huge_pages(memory: Any) -> None:
    """As NumPy does for its arrays. It is only advice, so a refusal doesn't matter."""
    if memory.nbytes >= _LEAST_BYTES and memory.sycl_device.is_cpu:
        skipped = -memory._pointer % mmap.PAGESIZE
        _madvise(memory._pointer + skipped, memory.nbytes - skipped, mmap.MADV_HUGEPAGE)
