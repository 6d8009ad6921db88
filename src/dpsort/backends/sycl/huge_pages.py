"""A CPU device's memory is the host's. Touching it first in small pages can take as long as the sort."""

import ctypes
import mmap

_LEAST_BYTES = 4 << 20
_madvise = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int)(
    ("madvise", ctypes.CDLL(None))
)


def ask_for_huge_pages(address: int, size: int) -> None:
    """As NumPy does for its arrays. It is only advice, so a refusal doesn't matter."""
    if size >= _LEAST_BYTES:
        skipped = -address % mmap.PAGESIZE
        _madvise(address + skipped, size - skipped, mmap.MADV_HUGEPAGE)
