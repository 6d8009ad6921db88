"""A launch's arguments, each with the C++ type of its field in the kernel's `Params`.

Plans are made with no compiler at hand, so an argument states its type. Its value is checked against that type here,
and the type against the field's when the kernel is compiled (sycl/core/arguments.hpp).

| argument                                                   | field                                    |
|------------------------------------------------------------|------------------------------------------|
| `int`                                                      | `u32`, or an enum of 32 bits             |
| `u64(n)`, `i64(n)`, `unsigned(size, n)`, `signed(size, n)` | that integer type                        |
| `bool`, `float`                                            | the same                                 |
| `Address`, `NULL`                                          | a pointer, or a `u64`                    |
| a dict, a named tuple, or an object with `arguments`       | a struct                                 |
| a list                                                     | an array                                 |
| `UNUSED`                                                   | any of these, left as a compiled-in zero |
"""

from collections.abc import Iterator
from enum import Enum
from typing import Any, NamedTuple

from dpsort.plans.plan import Address

INTEGER_RANGES = {
    **{f"u{bits}": (0, 2**bits - 1) for bits in (8, 16, 32, 64)},
    **{f"i{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32, 64)},
}


class Argument(NamedTuple):
    type_name: str
    value: Any


class Unused(Enum):
    UNUSED = 0

    def __bool__(self) -> bool:
        return False


class Null(int):
    """Unlike `UNUSED`, it is passed at run time, so one kernel serves launches with and without the address."""


UNUSED, NULL = Unused.UNUSED, Null()
Pointer = Address | Null


def unused(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, UNUSED)


def unsigned(size: int, value: int) -> Argument:
    """For a field of `size` bytes."""
    return Argument(f"u{8 * size}", value)


def signed(size: int, value: int) -> Argument:
    return Argument(f"i{8 * size}", value)


def u64(value: int) -> Argument:
    return Argument("u64", value)


def i64(value: int) -> Argument:
    return Argument("i64", value)


def flattened(name: str, value: Any) -> Iterator[tuple[str, Argument | Unused]]:
    """The scalars and the unused parts of a field, by their names in C++."""
    if isinstance(value, Argument | Unused):
        yield name, value
    elif isinstance(value, Address | Null):
        yield name, Argument("Address", value)
    elif isinstance(value, int):
        yield name, Argument("bool" if isinstance(value, bool) else "u32", value)
    elif isinstance(value, float):
        yield name, Argument("float", value)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from flattened(f"{name}[{index}]", item)
    else:
        for field, item in _fields_of(name, value).items():
            yield from flattened(f"{name}.{field}", item)


def _fields_of(name: str, value: Any) -> Any:
    if isinstance(value, dict):
        return value
    if fields := getattr(value, "arguments", None):
        return fields
    if hasattr(value, "_asdict"):
        return value._asdict()
    raise TypeError(f"the kernel argument {name} is {value!r}; plans/arguments.py lists what it may be")
