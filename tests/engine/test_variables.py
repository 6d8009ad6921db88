"""A tape's replay gives Python's own numbers, or says that it can't."""

import gc
import math
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dpsort.engine.size_classes import SizeClasses
from dpsort.plans.variables import Tape, float32_bits

FORMULAS = {
    "sums": lambda a, b: 3 - a + b * 7 - -a,
    "floor division": lambda a, b: a // (abs(b) + 1) + 1000 // (abs(a) + 1) + a // -3,
    "remainders": lambda a, b: a % (abs(b) + 1) + a % -7,
    "shifts": lambda a, b: (a >> 3) + (b % 1000 << 5) + (1 << b % 5),
    "bit lengths": lambda a, b: a.bit_length() + b,
    "floats": lambda a, b: math.floor(0.37 * a + (abs(b) + 1) ** 0.5 / 3),
    "division of floats": lambda a, b: a % 9 // 0.1 + b % 9 * 0.7 % 2,
    "float32": lambda a, b: float32_bits(a / 7),
    "decisions": lambda a, b: min(a, b) + (5 if a == b else 9 if a >= 2 * b else bool(b % 2)),
    "settling": lambda a, b: len(range(a % 4)) + b + (a % 2**64 & 1),
    "operators that tapes lack": lambda a, b: (
        (a & 5 | 2 ** (b % 3) ^ ~b) + (64 >> a % 4) + sum(divmod(a, 3)) + round(a / 2)
    ),
    "overflow": lambda a, b: a * b % 1000,
}
NUMBERS = st.one_of(st.integers(-9, 9), st.integers(-(2**31), 2**31), st.integers(-(2**54), 2**54))


@pytest.mark.parametrize("name", FORMULAS)
@given(st.lists(st.tuples(NUMBERS, NUMBERS), min_size=1, max_size=30))
def test_a_replay_is_right_or_absent(name, pairs):
    classes, formula = SizeClasses(), FORMULAS[name]
    for pair in pairs:
        if classes.find(list(pair)) is None:
            tape = Tape()
            register = tape.register_of(formula(*map(tape.variable, pair)))
            classes.add(tape.close(), register)
        if found := classes.find(list(pair)):
            assert struct.unpack_from("d", found[1], 8 * found[0]) == (formula(*pair),)
        else:
            assert max(map(abs, pair)) > 2**20 or formula(*pair) > 2**53


def test_a_variable_that_outlives_its_tape_raises():
    tape = Tape()
    size = tape.variable(5)
    tape.close()
    with pytest.raises(AttributeError):
        min(size, 3)


def test_a_search_that_another_interrupts_keeps_its_own_sizes():
    """A garbage collection, and so another thread, may run wherever Python allocates."""
    classes = SizeClasses()
    for size in (1, 700):
        tape = Tape()
        register = tape.register_of(max(tape.variable(size), 5))
        classes.add(tape.close(), register)
    thresholds, kept = gc.get_threshold(), []
    gc.callbacks.append(lambda *_: classes.find([900]))
    gc.set_threshold(1)
    try:
        for _ in range(5000):
            kept.append((classes.find([700]), len(kept)))
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.pop()
    assert {struct.unpack_from("d", registers, 8 * number) for (number, registers), _ in kept} == {(700,)}
