"""The launch that copies one strided view to another: see sycl/layout/copy.hpp."""

import math
from typing import Any, NamedTuple

from dpsort.plans.arguments import i64, u64
from dpsort.plans.facts import DeviceFacts
from dpsort.plans.layout import Operand, merge_dimensions
from dpsort.plans.plan import Kernel, bits_type, divide_up
from dpsort.plans.tuning import row_for
from dpsort.plans.tuning.copy import TABLE, CopyTuning
from dpsort.plans.tuning.sort import TileShape

_FEWEST_DIMENSIONS = 4


class _Dimension(NamedTuple):
    size: int
    source_stride: int
    target_stride: int

    @property
    def arguments(self) -> dict[str, Any]:
        strides = {"source_stride": i64(self.source_stride), "target_stride": i64(self.target_stride)}
        return {"size": u64(self.size), **strides}


def strided_copy(facts: DeviceFacts, source: Operand, target: Operand) -> tuple[Kernel, int, dict[str, Any]]:
    """The kernel, its number of groups, and its arguments."""
    tuning, unit = row_for(TABLE, facts), min(source.access_unit, target.access_unit)
    tile = next(tile for most, tile in tuning.patches.items() if unit <= most)
    along, *others = _fastest_first(source, target)
    lines = math.prod(each.size for each in others)
    transposes = others[0].size > 1 and abs(others[0].source_stride) < abs(along.source_stride)
    reads_across = transposes or (1 < tile.threads < along.size and lines < tile.items)
    width, height = _patch_sides(tuning, tile, along.size, lines, reads_across)
    patches = divide_up(along.size, width) * divide_up(lines, height)
    arguments = {
        "source": source.address,
        "target": target.address,
        "item_size": source.dtype.size,
        "along": along,
        "others": others,
        "lines": u64(lines),
        "width": width,
        "height": height,
        "reads_across": reads_across,
        "patches": u64(patches),
    }
    parameters = (bits_type(unit), 1 + len(others), tile.threads, tile.items)
    groups = min(patches, facts.compute_units * tuning.groups_per_unit)
    return tile.kernel("layout/copy.hpp", "StridedCopy", parameters), groups, arguments


def _patch_sides(tuning: CopyTuning, tile: TileShape, length: int, lines: int, reads_across: bool) -> tuple[int, int]:
    """The width and the height. Short lines are taken whole, and where lines are few, a patch takes more of each."""
    threads, items, usual_width = tile.threads, tile.items, tuning.transposed_width
    if threads == 1:
        width = min(length, max(items // lines, usual_width) if reads_across else items)
        return width, items // width
    if not reads_across:
        width = min(length, threads)
        return width, min(threads // width * items, threads)
    if length <= 2 * usual_width:
        return length, threads // divide_up(length, items)
    height = min(lines, tile.size // usual_width)
    return threads // height * items, height


def _fastest_first(source: Operand, target: Operand) -> list[_Dimension]:
    """The target's fastest dimension, then the rest by the source's strides, padded so that copies share kernels."""
    by_target = sorted(zip(source.shape, source.strides, target.strides, strict=True), key=lambda each: -abs(each[2]))
    dimensions = [_Dimension(*each) for each in reversed(merge_dimensions(by_target))]
    dimensions[1:] = sorted(dimensions[1:], key=lambda each: abs(each.source_stride))
    padded = max(_FEWEST_DIMENSIONS, 1 << (len(dimensions) - 1).bit_length())
    return dimensions + [_Dimension(1, 0, 0)] * (padded - len(dimensions))
