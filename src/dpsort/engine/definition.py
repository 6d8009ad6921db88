"""What the engine needs to know of an operation. It reads most of that from the signature."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Annotated, Any, NamedTuple

import numpy as np

from dpsort import arrays
from dpsort.dtypes import FLOAT_FORMATS, DType
from dpsort.engine.foreign_keywords import refuse_foreign_keywords
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.layout import Operand
from dpsort.plans.plan import Choice
from dpsort.plans.statistics.requested_ranks import as_written
from dpsort.plans.variables import is_real

Arguments = dict[str, Any]
"""Every parameter's value, by name."""
Planner = Callable[[PlanBuilder, Sequence[Operand]], Choice]
"""Adds the launches, given the arrays that take the results. Not called if all results are empty."""
ItemCheck = Callable[[str, np.ndarray], None]
"""Raises if a host array holds a bad item. It takes the parameter's name and the items."""

MOST_LISTED = 2**17
"""The numbers in one argument. They travel inside a plan's launches, so each costs time and memory on the host."""


class Role(IntEnum):
    """Mirrors Role in calls.pyx."""

    OPTION = 0
    SCALAR = 1
    ARRAY = 2
    ARRAY_OR_SCALAR = 3
    ARRAY_OR_SEED = 4
    ARRAY_OR_FRACTIONS = 5
    ARRAY_OR_TUPLE = 6
    ARRAY_OR_SEQUENCE = 7
    OUT = 8
    WORKSPACE = 9


Array = Annotated[Any, Role.ARRAY]
"""Optional if its default is None. The operation's own code gets an `Operand` for it."""
ArrayOrScalar = Annotated[Any, Role.ARRAY_OR_SCALAR]
ArrayOrTuple = Annotated[Any, Role.ARRAY_OR_TUPLE]
ArrayOrSequence = Annotated[Any, Role.ARRAY_OR_SEQUENCE]
Count = Annotated[int, Role.SCALAR]
"""Like a length, and unlike an option, a new value of a `Count` or a `Number` needs no new plan."""
OptionalCount = Annotated[int | None, Role.SCALAR]
Counts = Annotated[int | Sequence[int], Role.SCALAR]
"""Only a sequence of another length needs a new plan."""
Number = Annotated[float, Role.SCALAR]
CountOrArray = Annotated[Any, Role.ARRAY_OR_SCALAR, int]
NumberOrArray = Annotated[Any, Role.ARRAY_OR_SCALAR, float]
SeedOrArray = Annotated[Any, Role.ARRAY_OR_SEED, int]
"""An integer of up to 64 bits may reach the operation's own code as `Halves`."""
NumbersOrArray = Annotated[Any, Role.ARRAY_OR_FRACTIONS, float]
"""Fractions, which keep all 64 bits. As with `Counts`, a plan depends on how many they are."""

Axes = int | Sequence[int] | None

_SCALAR_ROLES = (Role.SCALAR, Role.ARRAY_OR_SCALAR, Role.ARRAY_OR_SEED, Role.ARRAY_OR_FRACTIONS)
_NAMED_ROLES = {"out": Role.OUT, "workspace": Role.WORKSPACE}


class Parameter(NamedTuple):
    name: str
    role: Role
    is_required: bool
    default: Any
    annotation: Any

    @property
    def may_be_number(self) -> bool:
        """In place of an array."""
        return Role.ARRAY_OR_SCALAR <= self.role <= Role.ARRAY_OR_FRACTIONS


@dataclass(frozen=True)
class Result:
    shape: tuple[int, ...]
    dtype: DType
    along: tuple[Operand, int] | None = None
    """An input and an axis. If that has unit stride, so does the result's, to spare a layout copy."""

    @property
    def innermost(self) -> int | None:
        if self.along is None:
            return None
        model, axis = self.along
        return axis if model.shape[axis] > 1 and model.has_unit_stride(axis) else None


class Definition:
    """`function` checks the arguments and returns the planner. `results` gives a `Result`, or a named tuple of them.

    Both take all arguments, with operands for arrays. `results` may get PyTorch's symbolic sizes and unchecked
    options, so it must take no decision by a size.
    """

    def __init__(
        self,
        function: Callable[..., Planner],
        results: Callable[..., Any],
        differentiable: tuple[str, ...] = (),
        may_overlap_out: tuple[str, ...] = (),
        item_checks: Mapping[str, ItemCheck] | None = None,
    ) -> None:
        self.name, self.function, self.results = function.__name__, function, results
        self.differentiable, self.item_checks = differentiable, item_checks or {}
        self.may_overlap_out = frozenset(may_overlap_out)
        """Inputs that may share memory with the outputs in any way. The others must be the same view, or apart."""
        declared = inspect.signature(function).parameters.values()
        self.parameters = tuple(map(_parameter, declared))
        self.names = frozenset(each.name for each in declared)
        self.positional = tuple(each.name for each in declared if each.kind <= each.POSITIONAL_OR_KEYWORD)
        self.keywords = tuple(each.name for each in declared if each.kind != each.POSITIONAL_ONLY)

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
        """`torch.compile` traces this and `map_arrays`, so they keep to plain Python."""
        given = dict(zip(self.positional, args, strict=False))
        is_valid = len(args) <= len(self.positional) and all(n in self.keywords and n not in given for n in kwargs)
        given.update(kwargs)
        if not is_valid or any(each.is_required and each.name not in given for each in self.parameters):
            refuse_foreign_keywords(self.name, self.keywords, kwargs)
            self.function(*args, **kwargs)  # Python says what is wrong.
        return {each.name: plain(each, given.get(each.name, each.default), args[0]) for each in self.parameters}

    def unbind(self, arguments: Arguments) -> tuple[tuple[Any, ...], dict[str, Any]]:
        args = tuple(arguments[name] for name in self.positional)
        return args, {name: value for name, value in arguments.items() if name not in self.positional}

    def map_arrays(self, arguments: Arguments, replace: Callable[[str, Any], Any]) -> Arguments:
        """Replaces each input, in order. `replace` takes its name, such as `values[1]`, and the array."""
        mapped = dict(arguments)
        for parameter in self.parameters:
            name, value = parameter.name, arguments[parameter.name]
            if _holds_several(parameter, value):
                mapped[name] = tuple([replace(f"{name}[{index}]", each) for index, each in enumerate(value)])
            elif _holds_one(parameter, value):
                mapped[name] = replace(name, value)
        return mapped

    def arrays(self, arguments: Arguments) -> dict[str, Any]:
        found: dict[str, Any] = {}
        self.map_arrays(arguments, lambda name, array: found.update({name: array}))
        return found

    def without_arrays(self, arguments: Arguments) -> Arguments:
        """Names take their places, so that keeping the call keeps no memory. `with_arrays` undoes it."""
        return self.map_arrays(arguments, lambda name, _: name)

    def with_arrays(self, arguments: Arguments, arrays: Sequence[Any]) -> Arguments:
        by_name = dict(zip(self.arrays(arguments), arrays, strict=True))
        return self.map_arrays(arguments, lambda name, _: by_name[name])

    def check(self, arguments: Arguments) -> Planner:
        args, kwargs = self.unbind(arguments)
        return self.function(*args, **kwargs)


def parameter_of(array_name: str) -> str:
    return array_name.partition("[")[0]


def _parameter(declared: inspect.Parameter) -> Parameter:
    role = _NAMED_ROLES.get(declared.name) or getattr(declared.annotation, "__metadata__", [Role.OPTION])[0]
    is_required = declared.default is declared.empty
    return Parameter(declared.name, role, is_required, None if is_required else declared.default, declared.annotation)


def plain(parameter: Parameter, value: Any, first: Any) -> Any:
    """Python's numbers and lists for NumPy's numbers, its arrays and ranges. `first` is the call's first argument.

    A list is copied, since plans are made from it long after the call.
    """
    takes_fractions = parameter.role == Role.ARRAY_OR_FRACTIONS
    if parameter.role <= Role.SCALAR or takes_fractions:
        if isinstance(value, np.ndarray) and arrays.library_of(value):
            if takes_fractions and isinstance(first, np.ndarray) and value.dtype.name in FLOAT_FORMATS:
                return value
            _check_count(parameter, value.size)
            is_narrow = takes_fractions and value.dtype.name in FLOAT_FORMATS
            return (as_written(value, value.dtype.name) if is_narrow else value).tolist()
        if isinstance(value, tuple | list | range):
            _check_count(parameter, len(value[: MOST_LISTED + 1]))  # A range may be too long for `len`.
            if takes_fractions:
                return [plain_fraction(each) for each in value]
            return value if isinstance(value, tuple) else list(value)
    if parameter.role in _SCALAR_ROLES and value is not None and type(value) not in (int, float):
        return plain_fraction(value) if takes_fractions else plain_number(value)
    return value


def _check_count(parameter: Parameter, count: int) -> None:
    if count > MOST_LISTED:
        way_out = "; pass more as an array of the keys' library" if parameter.role == Role.ARRAY_OR_FRACTIONS else ""
        raise ValueError(f"{parameter.name} has too many numbers: a sequence may hold up to {MOST_LISTED}{way_out}")


def plain_fraction(value: Any) -> Any:
    return _number_as_written(value) if isinstance(value, np.floating) else plain_number(value)


@functools.lru_cache(maxsize=1024, typed=True)
def _number_as_written(value: np.floating) -> Any:
    """NumPy takes longer over this than all the rest of a repeated call."""
    return as_written(value, value.dtype.name).item()


def plain_number(value: Any) -> Any:
    return int(value) if isinstance(value, np.integer) else float(value) if isinstance(value, np.floating) else value


def is_number(value: Any) -> bool:
    """PyTorch's symbolic numbers count too."""
    return isinstance(value, int | float) or is_real(value) or type(value).__name__ in ("SymInt", "SymFloat")


def _holds_several(parameter: Parameter, value: Any) -> bool:
    if parameter.role == Role.ARRAY_OR_SEQUENCE:
        return isinstance(value, tuple | list)
    return parameter.role == Role.ARRAY_OR_TUPLE and isinstance(value, tuple)


def _holds_one(parameter: Parameter, value: Any) -> bool:
    if parameter.role in _SCALAR_ROLES and is_number(value):
        return False
    if parameter.role == Role.ARRAY_OR_FRACTIONS and isinstance(value, tuple | list):
        return False
    return Role.ARRAY <= parameter.role <= Role.ARRAY_OR_SEQUENCE and (parameter.is_required or value is not None)
