"""The launch that copies one strided view to another."""

import math
from typing import Any

from dpsort.plans.arguments import i64, u64
from dpsort.plans.layout import ItemMover, Operand, merge_dimensions
from dpsort.plans.plan import Kernel, divide_up

_THREADS = 256
_PATCH_BITS = 12
_SQUARE_PATCH_BITS = 5


def strided_copy(source: Operand, target: Operand) -> tuple[Kernel, int, dict[str, Any]]:
    """The kernel, its number of patches, and its arguments."""
    dimensions = _fastest_first(source, target)
    (across, source_across, _), (down, source_down, _) = dimensions[:2]
    transposes = down > 1 and abs(source_down) < abs(source_across)
    height_bits = min((down - 1).bit_length(), _SQUARE_PATCH_BITS) if transposes else 0
    width_bits = min((across - 1).bit_length(), _PATCH_BITS - height_bits)
    patches = divide_up(across, 1 << width_bits) * divide_up(down, 1 << (_PATCH_BITS - width_bits))
    patches *= math.prod(size for size, _, _ in dimensions[2:])
    arguments = {
        "source": source.address,
        "target": target.address,
        "items": ItemMover(source.dtype.size, min(source.access_unit, target.access_unit)),
        "patch_width_bits": width_bits,
        "patches": u64(patches),
        "dimensions": [
            {"size": u64(size), "source_stride": i64(source_stride), "target_stride": i64(target_stride)}
            for size, source_stride, target_stride in dimensions
        ],
    }
    kernel = Kernel("layout/copy.hpp", "StridedCopy", (len(dimensions), _THREADS, 1 << _PATCH_BITS), _THREADS)
    return kernel, patches, arguments


def _fastest_first(source: Operand, target: Operand) -> list[tuple[int, ...]]:
    """The target's fastest dimension, the source's, then the rest, padded to a power of two to share kernels."""
    by_target = sorted(zip(source.shape, source.strides, target.strides, strict=True), key=lambda each: -abs(each[2]))
    dimensions = merge_dimensions(by_target)[::-1]
    dimensions[1:] = sorted(dimensions[1:], key=lambda each: abs(each[1]))
    padded = max(2, 1 << (len(dimensions) - 1).bit_length())
    return dimensions + [(1, 0, 0)] * (padded - len(dimensions))
