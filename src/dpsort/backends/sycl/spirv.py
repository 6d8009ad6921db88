"""Reads what a SPIR-V module declares, and adds to that."""

import struct
from collections.abc import Iterator

_HEADER_WORDS = 5
_OP_ENTRY_POINT = 15
_OP_EXECUTION_MODE = 16
_OP_TYPE_INT = 21
_OP_FUNCTION = 54
_VEC_TYPE_HINT = 30
_FOUR_INTS = 4 << 16 | 2
_PLAIN_WIDTHS = {8, 16, 32, 64}


def declarations(module: bytes) -> Iterator[tuple[int, list[int]]]:
    """The opcode and operands of each instruction before the first function."""
    words, place = memoryview(module).cast("I"), _HEADER_WORDS
    while place < len(words) and (opcode := words[place] & 0xFFFF) != _OP_FUNCTION:
        end = place + (words[place] >> 16)
        yield opcode, list(words[place + 1 : end])
        place = end


def odd_integer_widths(module: bytes) -> list[int]:
    """DPC++ may narrow a remainder to a few bits, by an extension that Intel's GPU compiler takes and then dies of."""
    return sorted({operands[1] for opcode, operands in declarations(module) if opcode == _OP_TYPE_INT} - _PLAIN_WIDTHS)


def with_vector_hint(module: bytes) -> bytes:
    """As OpenCL C's `vec_type_hint(int4)` on each kernel, for which DPC++ has no property."""
    hints, place, after_entry_points = b"", _HEADER_WORDS, _HEADER_WORDS
    for opcode, operands in declarations(module):
        place += 1 + len(operands)
        if opcode == _OP_ENTRY_POINT:
            hints += struct.pack("4I", 4 << 16 | _OP_EXECUTION_MODE, operands[1], _VEC_TYPE_HINT, _FOUR_INTS)
            after_entry_points = place
    return module[: 4 * after_entry_points] + hints + module[4 * after_entry_points :]
