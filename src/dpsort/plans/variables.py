"""Plans for many sizes at once.

A planner is ordinary code on numbers. Given `Variable`s in their place, it runs as usual, while a tape records the
arithmetic that it does on them and the outcome of each decision that it takes by them. For any other sizes that give
the same outcomes, it would have made the same plan but for the recorded numbers, so replaying the tape is enough.
engine/size_classes.pyx does that. PyTorch's symbolic shapes and their guards rest on the same idea.

Whatever needs a true number, such as `int`, `range`, a dict's key or a kernel's parameter, settles the variable: the
plan then holds for that value alone. That is never wrong, only slow. Text can't follow a size, so a variable's text is
a placeholder, which no kernel's name accepts. Messages come from planning again with true numbers.
"""

import math
import operator
import struct
from collections.abc import Callable, Sequence
from enum import IntEnum
from numbers import Integral, Real
from typing import Any, NamedTuple

EXACT_BELOW = 2**53
"""A tape is replayed in doubles, which hold no larger integers exactly."""
PLACEHOLDER = "<a size>"


class Operator(IntEnum):
    """Mirrors Operator in engine/tape.hpp."""

    INPUT = 0
    CONSTANT = 1
    COPY = 2
    ADD = 3
    SUBTRACT = 4
    MULTIPLY = 5
    DIVIDE = 6
    FLOOR_DIVIDE = 7
    REMAINDER = 8
    POWER = 9
    FLOOR = 10
    BIT_LENGTH = 11
    FLOAT32_BITS = 12
    LESS = 13
    LESS_OR_EQUAL = 14
    EQUAL = 15
    SORT = 16
    """Puts the registers from `left` up to its own in ascending order."""


class Step(NamedTuple):
    """Its result goes to the register with its own number."""

    operator: Operator
    left: int
    right: int
    is_integer: bool
    is_decision: bool
    value: float
    """A constant's value, or the outcome that a decision must have."""


class Halves(NamedTuple):
    """A 64-bit integer in two's complement, as two numbers that a tape holds exactly."""

    high: int
    low: int

    @staticmethod
    def of(number: int) -> "Halves":
        return Halves((number >> 32) % 2**32, number % 2**32)


class Float64Bits(NamedTuple):
    """A launch's word that takes a variable's bits. No register could hold them as an integer."""

    variable: "Variable"


def float64_bits(value: float) -> Any:
    if isinstance(value, Variable):
        return Float64Bits(value)
    return int.from_bytes(struct.pack("<d", value), "little")


def float32_bits(value: float) -> Any:
    if isinstance(value, Variable):
        return value.apply(Operator.FLOAT32_BITS)
    return int.from_bytes(struct.pack("<f", value), "little")


_ARITHMETIC: dict[Operator, Callable[[Any, Any], Any]] = {
    Operator.COPY: lambda value, _: value,
    Operator.ADD: operator.add,
    Operator.SUBTRACT: operator.sub,
    Operator.MULTIPLY: operator.mul,
    Operator.DIVIDE: operator.truediv,
    Operator.FLOOR_DIVIDE: operator.floordiv,
    Operator.REMAINDER: operator.mod,
    Operator.POWER: operator.pow,
    Operator.FLOOR: lambda value, _: math.floor(value),
    Operator.BIT_LENGTH: lambda value, _: value.bit_length(),
    Operator.FLOAT32_BITS: lambda value, _: float32_bits(value),
    Operator.LESS: operator.lt,
    Operator.LESS_OR_EQUAL: operator.le,
    Operator.EQUAL: operator.eq,
}


class Tape:
    def __init__(self) -> None:
        self._steps: list[Step] = []
        self._registers: dict[Step, int] = {}

    def __len__(self) -> int:
        return len(self._steps)

    def variable(self, value: float) -> Any:
        """The next input."""
        step = Step(Operator.INPUT, len(self._steps), 0, isinstance(value, int), False, 0)
        return Variable(self, self.record(step), value)

    def register_of(self, number: Any) -> int:
        if isinstance(number, Variable):
            return number.register
        return self.record(Step(Operator.CONSTANT, 0, 0, False, False, number))

    def record(self, step: Step) -> int:
        register = self._registers.setdefault(step, len(self._steps))
        if register == len(self._steps):
            self._steps.append(step)
        return register

    def sort(self, variables: Sequence["Variable"]) -> list[Any]:
        """Copies them to new registers in a row, and sorts those."""
        first = len(self._steps)
        self._steps += [Step(Operator.COPY, each.register, 0, isinstance(each, int), False, 0) for each in variables]
        self._steps.append(Step(Operator.SORT, first, 0, False, False, 0))
        values = sorted(each.value for each in variables)
        return [Variable(self, register, value) for register, value in enumerate(values, first)]

    def close(self) -> list[Step]:
        """Any later use of its variables raises, since a replay would miss it."""
        steps = self._steps
        del self._steps, self._registers
        return steps


def _method(which: Operator, *, swapped: bool = False) -> Callable[["Variable", Any], Any]:
    def method(self: "Variable", other: Any) -> Any:
        if not isinstance(other, Variable | int | float):
            return NotImplemented
        return self.apply(which, *((other, self) if swapped else (self, other)), decides=which >= Operator.LESS)

    return method


def _settling(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: function(*map(settled, operands))


class Variable:
    """An int or a float that may differ from call to call."""

    __slots__ = ("register", "tape", "value")

    def __init__(self, tape: Tape, register: int, value: float) -> None:
        self.tape, self.register, self.value = tape, register, value

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So `isinstance` answers as it would for the number, whose type is the same throughout a size class."""
        return type(self.value)

    def apply(self, which: Operator, left: Any = None, right: Any = None, *, decides: bool = False) -> Any:
        """A decision gives a true number. The operands are this variable unless named."""
        left, right = (self, self) if left is None else (left, right)
        values = _first_value(left), _first_value(right)
        is_huge = any(type(each) is int and abs(each) >= EXACT_BELOW for each in (left, right))
        divides_floats = which in (Operator.FLOOR_DIVIDE, Operator.REMAINDER) and float in map(type, values)
        if (is_huge and which < Operator.LESS) or divides_floats:  # A replay could differ from Python.
            return _ARITHMETIC[which](settled(left), settled(right))
        result, tape = _ARITHMETIC[which](*values), self.tape
        operands = tape.register_of(left), tape.register_of(right)
        register = tape.record(Step(which, *operands, isinstance(result, int), decides, result if decides else 0))
        return result if decides else Variable(tape, register, result)

    __add__, __radd__ = _method(Operator.ADD), _method(Operator.ADD, swapped=True)
    __sub__, __rsub__ = _method(Operator.SUBTRACT), _method(Operator.SUBTRACT, swapped=True)
    __mul__, __rmul__ = _method(Operator.MULTIPLY), _method(Operator.MULTIPLY, swapped=True)
    __truediv__, __rtruediv__ = _method(Operator.DIVIDE), _method(Operator.DIVIDE, swapped=True)
    __floordiv__, __rfloordiv__ = _method(Operator.FLOOR_DIVIDE), _method(Operator.FLOOR_DIVIDE, swapped=True)
    __mod__, __rmod__ = _method(Operator.REMAINDER), _method(Operator.REMAINDER, swapped=True)
    __pow__, __eq__ = _method(Operator.POWER), _method(Operator.EQUAL)
    __lt__, __gt__ = _method(Operator.LESS), _method(Operator.LESS, swapped=True)
    __le__, __ge__ = _method(Operator.LESS_OR_EQUAL), _method(Operator.LESS_OR_EQUAL, swapped=True)

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> Any:
        return -self if self < 0 else self

    def __lshift__(self, bits: int) -> Any:
        return self * (1 << bits)

    def __rshift__(self, bits: int) -> Any:
        return self // (1 << bits)

    def __divmod__(self, divisor: int) -> tuple[Any, Any]:
        return self // divisor, self % divisor

    __and__, __rand__ = _settling(operator.and_), _settling(operator.and_)
    __or__, __ror__ = _settling(operator.or_), _settling(operator.or_)
    __xor__, __rxor__ = _settling(operator.xor), _settling(operator.xor)
    __rlshift__ = _settling(lambda bits, number: number << bits)
    __rrshift__ = _settling(lambda bits, number: number >> bits)
    __rpow__ = _settling(lambda exponent, base: base**exponent)
    __rdivmod__ = _settling(lambda divisor, dividend: divmod(dividend, divisor))
    __invert__, __round__ = _settling(operator.invert), _settling(round)

    def __floor__(self) -> Any:
        return self.apply(Operator.FLOOR)

    def bit_length(self) -> int:
        return int(self.apply(Operator.BIT_LENGTH, decides=True))

    def __bool__(self) -> bool:
        return not self == 0  # noqa: SIM201  (`!=` would come back here)

    def __index__(self) -> int:
        return operator.index(settled(self))

    def __int__(self) -> int:
        return int(settled(self))

    def __float__(self) -> float:
        return float(settled(self))

    def __hash__(self) -> int:
        return hash(settled(self))

    def __repr__(self) -> str:
        return PLACEHOLDER

    def __format__(self, spec: str) -> str:
        return PLACEHOLDER


def _first_value(number: Any) -> Any:
    """A plan that depended on it would be wrong for other sizes."""
    return number.value if isinstance(number, Variable) else number


def settled(number: Any) -> Any:
    return number.apply(Operator.COPY, decides=True) if isinstance(number, Variable) else number


def ascending(integers: Sequence[int]) -> list[int]:
    """Unlike `sorted`, it takes no decision by variables, so their order doesn't divide a size class."""
    variables: list[Any] = [each for each in integers if isinstance(each, Variable)]
    if 1 < len(variables) == len(integers):
        return variables[0].tape.sort(variables)  # type: ignore[no-any-return]
    return sorted(integers)


def is_integer(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def is_real(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
