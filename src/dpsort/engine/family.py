"""A family is the calls that differ only in their sizes: the arrays' shapes and strides, and the scalars."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dpsort import dtypes, messages, settings
from dpsort.arrays.library import ArrayKind, Library
from dpsort.arrays.numpy import as_numbers
from dpsort.engine import footprint
from dpsort.engine.blueprint import Blueprint, Prepared
from dpsort.engine.definition import Arguments, Definition, Result
from dpsort.engine.outputs import check_form, check_output, leaves, map_leaves, output_names
from dpsort.engine.overlap import overlaps_itself
from dpsort.engine.replay_check import REPORT, check_replay
from dpsort.engine.size_classes import SizeClasses
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.layout import Operand, dense_strides
from dpsort.plans.plan import SCRATCH_SLOT, Address, Choice, Plan
from dpsort.plans.variables import Halves, Tape

_size_classes: dict[Hashable, SizeClasses] = {}


class Given(NamedTuple):
    """An array of a call."""

    slot: int
    name: str
    kind: ArrayKind
    ndim: int


def array_names(definition: Definition, arguments: Arguments) -> list[str]:
    """By slot."""
    outputs = [] if arguments["out"] is None else output_names(len(leaves(arguments["out"])))
    return ["workspace", *definition.arrays(arguments), *outputs]


def forget_plans() -> None:
    _size_classes.clear()
    footprint.PLANS.taken = 0


class Family:
    """Its sizes are a list: each array's shape and strides in bytes, by slot, then the values of `scalars`."""

    def __init__(
        self,
        definition: Definition,
        arguments: Arguments,
        scalars: Sequence[str],
        library: Library,
        layouts: Sequence[tuple[int, Hashable, int]],
        options_key: Hashable,
    ) -> None:
        """`layouts` has each array's slot, kind and number of dimensions. `options_key` is None if there is none."""
        names = array_names(definition, arguments)
        self.definition, self.library, self._scalars = definition, library, scalars
        self.given = [Given(slot, names[slot], library.describe(kind), ndim) for slot, kind, ndim in layouts]
        self._inputs = len(definition.arrays(arguments))
        self._out = None if arguments["out"] is None else map_leaves(type, arguments["out"])
        self._arguments = definition.without_arrays(arguments) | {"out": None, "workspace": None}
        self._first = next(each for each in self.given if each.slot != SCRATCH_SLOT)
        self.place = self._first.kind.place
        for _, name, kind, _ in self.given:
            if kind.objection:
                raise TypeError(f"{name} {kind.objection}")
        for _, name, kind, _ in self.given:
            if kind.place != self.place:
                raise ValueError(f"{name} is on {kind.place}, but must be with {self._first.name} on {self.place}")

        self.device, self._is_on_host = library.device(self.place), library.is_on_host(self.place)
        self._dtypes = [dtypes.describe(each.kind.dtype) for each in self.given]
        self.item_sizes = [dtype.size for dtype in self._dtypes]
        self.stride_units = [size if library.counts_strides_in_items else 1 for size in self.item_sizes]
        self.allocators: tuple[Callable[..., Any], ...] | None = None
        # Plans don't depend on the library, so that `warmup` can make them from descriptions.
        arrays = [(each.slot, each.ndim, each.kind.misalignment, each.kind.writable) for each in self.given]
        self.is_traced = settings.switch("DPSORT_TRACE", default=False)
        self._key = options_key and (options_key, self.device, self._is_on_host, *arrays, *self._dtypes)
        self._classes: dict[frozenset[int], SizeClasses] = {}
        listed = sum(len(each) for each in self._arguments.values() if isinstance(each, tuple | list))
        self.key_bytes = footprint.of_key(len(self.given), listed)
        footprint.PLANS.taken += self.key_bytes

    def check_items(self, inputs: Sequence[np.ndarray]) -> None:
        """Of a call on the host, given NumPy's views of its inputs."""
        for slot, name, _, _ in self.given:
            if check := self.definition.item_checks.get(name):
                check(name, as_numbers(np.atleast_1d(inputs[slot - 1])))

    def operands(self, sizes: Sequence[Any]) -> list[Operand]:
        operands, start, has_float64 = [], 0, self.device.facts.has_float64
        for (slot, name, kind, ndim), dtype in zip(self.given, self._dtypes, strict=True):
            shape, strides = tuple(sizes[start : start + ndim]), tuple(sizes[start + ndim : start + 2 * ndim])
            operands.append(Operand(name, Address(slot), dtype, shape, strides, kind.misalignment, has_float64))
            start += 2 * ndim
        return operands

    def prepare(self, sizes: Sequence[Any], overwritten: frozenset[int]) -> Prepared:
        """Checks the call and plans it."""
        given = {each.address.slot: each for each in self.operands(sizes)}
        # Host arrays reach the device as dense copies, which overlap nothing.
        seen = {slot: each.packed(each.address) if self._is_on_host else each for slot, each in given.items()}
        arguments = self.definition.with_arrays(self._arguments, [seen[1 + each] for each in range(self._inputs)])
        arguments.update(self._scalar_arguments(sizes[len(sizes) - len(self._scalars) :]))
        planner, form = self.definition.check(arguments), self.definition.results(**arguments)
        results = dict(enumerate(leaves(form), 1 + self._inputs))
        if self._out is None:
            outputs = [_new_output(slot, result) for slot, result in results.items()]
        else:
            check_form(self._out, form)
            for slot, result in results.items():
                check_output(given[slot], result)
                self._check_writable(given[slot])
            outputs = [seen[slot] for slot in results]

        builder = PlanBuilder(self.device.facts, frozenset() if self._is_on_host else overwritten)
        has_work = any(output.size for output in outputs)
        plan = builder.finish(*planner(builder, outputs) if has_work else Choice("none", "the result is empty"))
        if SCRATCH_SLOT in given:
            _check_workspace(given[SCRATCH_SLOT], plan)
            self._check_writable(given[SCRATCH_SLOT])
        return Prepared(plan, form)

    def blueprint(self, sizes: list[Any], overwritten: frozenset[int]) -> tuple[Blueprint, bytes]:
        """The plan of these sizes' class, and the registers that complete it."""
        found = self._replay(sizes, overwritten)
        if self.is_traced:
            self._checked_plan(sizes, overwritten, found)
        return found

    def explain(self, sizes: list[Any], overwritten: frozenset[int]) -> Plan:
        """The plan that a call with these sizes runs, with true numbers."""
        return self._checked_plan(sizes, overwritten, self._replay(sizes, overwritten))

    def make_allocators(self, results: Sequence[Result]) -> None:
        def native(result: Result) -> Any:
            pairs = zip(self.given, self._dtypes, strict=True)
            alike = [each.kind.dtype for each, dtype in pairs if dtype == result.dtype]
            return alike[0] if alike else self.library.dtype_named(result.dtype.name)

        self.allocators = tuple(self.library.allocator(self._first.kind, native(each)) for each in results)

    def _scalar_arguments(self, values: Sequence[Any]) -> Arguments:
        """A sequence's name comes once for each of its numbers, and a seed's twice."""
        by_name: dict[str, list[Any]] = {}
        for name, value in zip(self._scalars, values, strict=True):
            by_name.setdefault(name, []).append(value)
        found: Arguments = {}
        for name, numbers in by_name.items():
            if isinstance(given := self._arguments[name], tuple | list):
                found[name] = tuple(numbers) if isinstance(given, tuple) else numbers
            else:
                found[name] = Halves(*numbers) if len(numbers) == 2 else numbers[0]
        return found

    def _replay(self, sizes: list[Any], overwritten: frozenset[int]) -> tuple[Blueprint, bytes]:
        classes = self._classes.get(overwritten)
        if classes is None:
            classes = self._classes[overwritten] = self._shared_classes(overwritten)
        return classes.find(sizes) or self._make_blueprint(classes, sizes, overwritten)

    def _checked_plan(self, sizes: list[Any], overwritten: frozenset[int], found: tuple[Blueprint, bytes]) -> Plan:
        """A size class has no text for its sizes, so that comes from a fresh plan, which must equal the replay."""
        fresh = self.prepare(sizes, overwritten)
        check_replay(*found, fresh)
        for line in fresh.plan.trace if self.is_traced else ():
            messages.trace(line)
        return fresh.plan

    def _shared_classes(self, overwritten: frozenset[int]) -> SizeClasses:
        return _size_classes.setdefault((self._key, overwritten), SizeClasses()) if self._key else SizeClasses()

    def _make_blueprint(
        self, classes: SizeClasses, sizes: list[Any], overwritten: frozenset[int]
    ) -> tuple[Blueprint, bytes]:
        tape = Tape()
        try:
            prepared = self.prepare([*map(tape.variable, sizes)], overwritten)
        except Exception as error:
            try:
                self.prepare(sizes, overwritten)
            except Exception as with_numbers:  # Its message has the sizes, where the first has placeholders.
                raise with_numbers from with_numbers.__cause__
            raise RuntimeError(f"a plan for a size class failed where one for its sizes didn't; {REPORT}") from error
        self._add_class(classes, prepared, tape)
        if found := classes.find(sizes):
            return found
        # A number has outgrown the tape: a class of one.
        alone = SizeClasses()
        self._add_class(alone, self.prepare(sizes, overwritten), Tape())
        return alone.find([])  # type: ignore[return-value]

    def _add_class(self, classes: SizeClasses, prepared: Prepared, tape: Tape) -> None:
        blueprint = Blueprint(self.device, prepared, tape)
        footprint.PLANS.taken += footprint.of_plan(prepared.plan) + blueprint.program_bytes
        classes.add(tape.close(), blueprint)

    def _check_writable(self, operand: Operand) -> None:
        if not next(each.kind.writable for each in self.given if each.slot == operand.address.slot):
            raise ValueError(f"{operand.name} is read-only, immutable or requires gradients; it must be writable")
        if overlaps_itself(operand):
            raise ValueError(f"{operand.name} has strides {operand.strides}, by which its items share memory")


def _new_output(slot: int, result: Result) -> Operand:
    strides = dense_strides(result.shape, result.dtype, result.innermost)
    return Operand("out", Address(slot), result.dtype, result.shape, strides)


def _check_workspace(workspace: Operand, plan: Plan) -> None:
    if workspace.dtype.name not in ("uint8", "int8"):
        raise TypeError(f"workspace has dtype {workspace.dtype.name}; it must be uint8 or int8")
    if workspace.size and not workspace.has_unit_stride(None):
        raise ValueError(f"workspace has strides {workspace.strides}; it must be contiguous")
    if workspace.size < plan.scratch_bytes:
        raise ValueError(f"workspace has {workspace.size} bytes; this call needs {plan.scratch_bytes}")
