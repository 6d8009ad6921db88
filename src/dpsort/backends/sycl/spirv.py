"""Reads what a SPIR-V module declares."""

from collections.abc import Iterator

_HEADER_WORDS = 5
_OP_TYPE_INT = 21
_OP_FUNCTION = 54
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
