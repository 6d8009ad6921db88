"""The way of every call: look at its arguments, find its plan, allocate the results, launch.

It is compiled because small calls cost the host more than the device. Sizes that recur find their `Call` in a dict.
Others find their family in another, and get their plan from its size classes. No planner runs for either.
"""

cimport cython
from cpython.object cimport PyObject_TypeCheck, PyTypeObject
from libc.math cimport signbit
from libc.stdint cimport int64_t
from libc.stdlib cimport getenv
from libcpp.vector cimport vector

from numpy import ndarray

from dpsort import arrays, settings
from dpsort.backends.link import DeviceMemoryError
from dpsort.engine import footprint, outputs as forms
from dpsort.engine.definition import plain, plain_fraction, plain_number
from dpsort.engine.family import Family, array_names, forget_plans
from dpsort.engine.other_sizes import other_sizes
from dpsort.engine.overlap import overwritten_inputs
from dpsort.plans.tuning import forced_rows
from dpsort.plans.variables import EXACT_BELOW, Halves, is_integer, is_real


cdef enum Role:
    OPTION, SCALAR, ARRAY, ARRAY_OR_SCALAR, ARRAY_OR_SEED, ARRAY_OR_FRACTIONS, ARRAY_OR_TUPLE, ARRAY_OR_SEQUENCE, OUT, WORKSPACE

cdef frozenset NOTHING_OVERWRITTEN = frozenset()
cdef object NDARRAY = ndarray, PLANS = footprint.PLANS, CALLS = footprint.CALLS
cdef object NOT_GIVEN = object(), NEGATIVE_ZERO = object(), LARGEST_SIZE = EXACT_BELOW - 1
cdef object LOWEST_SEED = -0x8000_0000_0000_0000, HIGHEST_SEED = 0xFFFF_FFFF_FFFF_FFFF
cdef tuple PLANNING_VARIABLES = tuple([name.encode() for name in settings.READ_BY_PLANNERS])
cdef dict calls = {}, families = {}
cdef object run_in_parts = None
cdef vector[size_t] hashes_seen = vector[size_t](16384)


def set_run_in_parts(function):
    global run_in_parts
    run_in_parts = function


def forget():
    forget_calls()
    hashes_seen.assign(hashes_seen.size(), 0)
    families.clear()
    forget_plans()


cdef forget_calls():
    calls.clear()
    CALLS.taken = 0


cdef make_room():
    """Runs before a call is made, not after, so that one which fills a cache by itself is still kept."""
    if PLANS.taken > PLANS.limit:
        forget_calls()  # They hold on to their plans.
        families.clear()
        forget_plans()
    elif CALLS.taken > CALLS.limit:
        forget_calls()


@cython.final
cdef class Caller:
    cdef readonly object definition
    cdef vector[int] roles
    cdef vector[char] are_required, are_differentiable
    cdef dict keywords
    cdef Py_ssize_t positional

    def __init__(self, definition):
        names = [each.name for each in definition.parameters]
        self.definition, self.positional = definition, len(definition.positional)
        self.roles = [each.role for each in definition.parameters]
        self.are_required = [each.is_required for each in definition.parameters]
        self.are_differentiable = [name in definition.differentiable for name in names]
        self.keywords = {name: names.index(name) for name in definition.keywords}

    def run(self, tuple args, dict kwargs):
        cdef Request request = Request.of(self, args, kwargs)
        if request.library.frontend is not None and request.library.defers(request.differentiable):
            return NotImplemented
        return request.execute()

    def run_and_count(self, tuple args, dict kwargs):
        """As `run`, but it waits for the last result, which is a count, and gives that as an int."""
        cdef Request request = Request.of(self, args, kwargs)
        if request.library.frontend is not None and request.library.defers(request.differentiable):
            return NotImplemented
        return request.execute(True)

    def execute(self, tuple args, dict kwargs):
        return Request.of(self, args, kwargs).execute()

    def resolve(self, tuple args, dict kwargs):
        return Request.of(self, args, kwargs).find_call([])

    def library(self, tuple args, dict kwargs):
        return Request.of(self, args, kwargs).library

    cdef list bind(self, tuple args, dict kwargs):
        cdef list values = list(args)
        cdef Py_ssize_t index, given = len(args)
        cdef bint is_valid = given <= self.positional
        for index in range(given, <Py_ssize_t>self.roles.size()):
            values.append(NOT_GIVEN)
        for name, value in kwargs.items():
            index = self.keywords.get(name, -1)
            is_valid = is_valid and index >= given
            values[index] = value
        for index in range(given, <Py_ssize_t>self.roles.size()):
            is_valid = is_valid and not (self.are_required[index] and values[index] is NOT_GIVEN)
        if not is_valid:
            self.definition.bind(args, kwargs)  # Raises.
        return values


@cython.final
@cython.freelist(8)
cdef class Request:
    """A call's arguments, sorted by their roles, with nothing checked yet."""

    cdef Caller caller
    cdef tuple args
    cdef dict kwargs
    cdef list options, scalars, scalar_indices, inputs, differentiable, outputs
    cdef object workspace, library

    @staticmethod
    cdef Request of(Caller caller, tuple args, dict kwargs):
        cdef Request self = Request.__new__(Request)
        cdef list values = caller.bind(args, kwargs)
        cdef Py_ssize_t index
        self.caller, self.args, self.kwargs = caller, args, kwargs
        self.options, self.scalars, self.scalar_indices = [caller, forced_rows.get()], [], []
        self.inputs, self.differentiable = [], []
        for index in range(len(values)):
            if values[index] is not NOT_GIVEN:
                self.take(index, values[index])
        if not self.inputs:
            caller.definition.check(caller.definition.bind(args, kwargs))  # Raises.
        self.library = arrays.library_of(self.inputs[0])
        if self.library is None:
            arrays.refuse(self.inputs[0], self.names()[1])
        return self

    cdef int take(self, Py_ssize_t index, value) except -1:
        cdef int role = self.caller.roles[index]
        if (role <= SCALAR or role == ARRAY_OR_FRACTIONS) and is_range_or_ndarray(value):
            value = plain(self.caller.definition.parameters[index], value, self.args[0])
        if role == ARRAY_OR_SEED and is_64_bits(value):
            self.options += [index, Halves]
            self.scalars += Halves.of(int(value))
            self.scalar_indices += [index, index]
            return 0
        if role == SCALAR and isinstance(value, (tuple, list)):
            return self.take_numbers(index, value, as_counts(value))
        if role == ARRAY_OR_FRACTIONS:
            if isinstance(value, (tuple, list)):
                return self.take_numbers(index, value, as_fractions(value))
            role = SCALAR if is_number(value) else ARRAY
            if role == SCALAR:
                value = as_fraction(value)
        elif role == ARRAY_OR_SCALAR or role == ARRAY_OR_SEED:
            role = SCALAR if is_number(value) else ARRAY
        if role >= ARRAY and value is None and not self.caller.are_required[index]:
            return 0
        self.options.append(index)
        if role == SCALAR and type(value) is not int and type(value) is not float:
            value = plain_number(value)
        if role == SCALAR and (type(value) is float or (type(value) is int and abs(value) <= LARGEST_SIZE)):
            self.options.append(type_of(value))
            self.scalars.append(value)
            self.scalar_indices.append(index)
        elif role <= SCALAR:
            self.options.append(typed(value))
        elif role == WORKSPACE:
            self.workspace = value
        elif role == OUT:
            self.outputs = []
            self.options.append(flatten(value, self.outputs))
        elif isinstance(value, tuple) and role >= ARRAY_OR_TUPLE or isinstance(value, list) and role == ARRAY_OR_SEQUENCE:
            self.options.append(-1 - len(value))
            self.inputs.extend(value)
            if self.caller.are_differentiable[index]:
                self.differentiable.extend(value)
        else:
            self.inputs.append(value)
            if self.caller.are_differentiable[index]:
                self.differentiable.append(value)
        return 0

    cdef int take_numbers(self, Py_ssize_t index, value, list numbers) except -1:
        """`numbers` is None if a tape can't hold the sequence's. It is then an option, which its check may refuse."""
        cdef object boxed_index = index
        self.options.append(boxed_index)
        if not numbers:
            self.options.append(typed(value))
            return 0
        self.options.append(<object>type(value))
        self.options.append(len(numbers))
        for number in numbers:
            self.scalars.append(number)
            self.scalar_indices.append(boxed_index)
        return 0

    cdef execute(self, bint reads_count=False):
        cdef list pointers = [], outputs = self.outputs
        cdef Call call = self.find_call(pointers)
        library = self.library
        if call.blueprint is None:
            call.bind()
        if outputs is None:
            outputs = call.allocate()
            pointer_of = library.pointer
            for output in outputs:
                pointers.append(pointer_of(output))
        else:
            library.note_overwritten(outputs)
        if call.has_launches:
            if pointers.count(0) > (self.workspace is None):
                call.refuse_null_pointers(pointers)
            self.launch(call, outputs, pointers, reads_count)
        return call.pack(outputs)

    cdef launch(self, Call call, list outputs, list pointers, bint reads_count):
        try:
            if reads_count:
                outputs[-1] = self.library.run_and_count(call, self.inputs, outputs, self.workspace, pointers)
            else:
                self.library.run(call, self.inputs, outputs, self.workspace, pointers)
            return
        except DeviceMemoryError:
            pass  # Left first, so that an error of the parts doesn't come with this one as its context.
        definition = self.caller.definition
        run_in_parts(definition, definition.bind(self.args, self.kwargs), self.library, call, outputs)

    cdef Call find_call(self, list pointers):
        """Also appends the addresses of the workspace (or 0), the inputs and the given outputs."""
        cdef list layouts = []
        cdef Call call
        inspect, first = self.library.inspect, self.inputs[0]
        for array in [self.workspace] + self.inputs + (self.outputs or []):
            if array is None and not pointers:
                pointer, layout = 0, None
            else:
                if type(array) is not type(first) and arrays.library_of(array) is not self.library:
                    names = self.names()
                    arrays.refuse(array, names[len(pointers)], (self.library, names[1]))
                pointer, layout = inspect(array)
            pointers.append(pointer)
            layouts.append(layout)

        key = (self.library, tuple(self.options), tuple(layouts), tuple(self.scalars))
        try:
            call = calls.get(key)
        except TypeError:  # An option can't be hashed. Its check gets to say what is wrong with it.
            call = Call.of(self.new_family(layouts, None), layouts, self.scalars)
        if call is None:
            make_room()
            call = Call.of(self.find_family(key[1], layouts), layouts, self.scalars)
            if recurs(key) or call.family.is_traced:
                calls[key] = call.keep()
        if self.outputs is not None or self.workspace is not None:
            return call.for_overlaps(len(self.inputs), pointers)
        return call

    cdef find_family(self, tuple options, list layouts):
        cdef list key = [self.library]
        cdef const char* setting
        for name in PLANNING_VARIABLES:
            setting = getenv(<bytes>name)
            options += (<bytes>setting if setting != NULL else None,)
        key.append(options)
        for layout in layouts:
            key.append(None if layout is None else ((<tuple>layout)[0], len((<tuple>layout)[1])))
        return families.get(tuple(key)) or families.setdefault(tuple(key), self.new_family(layouts, options))

    cdef new_family(self, list layouts, tuple options):
        definition = self.caller.definition
        scalars = [definition.parameters[index].name for index in self.scalar_indices]
        kinds = [(slot, layout[0], len(layout[1])) for slot, layout in enumerate(layouts) if layout is not None]
        return Family(definition, definition.bind(self.args, self.kwargs), scalars, self.library, kinds, options)

    cdef list names(self):
        return array_names(self.caller.definition, self.caller.definition.bind(self.args, self.kwargs))


cdef bint is_number(value) except -1:
    """Asks about an array first, since asking `numbers` takes a microsecond."""
    if isinstance(value, (int, float)):
        return True
    return value is not None and arrays.library_of(value) is None and is_real(value)


cdef inline bint is_range_or_ndarray(value) noexcept:
    return type(value) is range or PyObject_TypeCheck(value, <PyTypeObject*>NDARRAY)


cdef bint is_64_bits(value) except -1:
    return (type(value) is int or is_number(value) and is_integer(value)) and LOWEST_SEED <= value <= HIGHEST_SEED


cdef list as_counts(values):
    cdef list counts = []
    for value in values:
        if type(value) is not int:
            value = plain_number(value)
        if type(value) is not int or abs(value) > LARGEST_SIZE:
            return None
        counts.append(value)
    return counts


cdef list as_fractions(values):
    cdef list fractions = []
    for value in values:
        value = as_fraction(value)
        if type(value) is not float:
            return None
        fractions.append(value)
    return fractions


cdef as_fraction(value):
    """0, -0.0 and 1 become floats like any other. Other integers stay so, since their error shows them as given."""
    if not isinstance(value, float) and type(value) is not int:
        value = plain_fraction(value)
    if isinstance(value, float) or (type(value) is int and 0 <= value <= 1):
        return <double>value + 0.0
    return value


cdef inline type_of(value):
    """With it, numbers that are equal have the same effect too: 1, 1.0 and True differ, and so do the two zeros."""
    if isinstance(value, float) and <double>value == 0 and signbit(<double>value):
        return NEGATIVE_ZERO
    return <object>type(value)


cdef typed(value):
    if isinstance(value, (tuple, list)):
        return <object>type(value), tuple([typed(each) for each in value])
    return type_of(value), value


cdef flatten(out, list arrays):
    """Returns its form."""
    if isinstance(out, (tuple, list)):
        return tuple([flatten(each, arrays) for each in out])
    arrays.append(out)


cdef bint recurs(tuple key) except -1:
    """Keeping a call that never comes again takes new memory, which costs more than making the call did."""
    cdef size_t code = <size_t><Py_ssize_t>hash(key), half = hashes_seen.size() // 2
    cdef size_t one = code % half, other = half + code // half % half  # So that no two calls keep hiding each other.
    cdef bint was_seen = code in (hashes_seen[one], hashes_seen[other])
    hashes_seen[one] = hashes_seen[other] = code
    return was_seen


cdef struct Span:
    Py_ssize_t slot
    int64_t low
    int64_t high


@cython.final
cdef class Call:
    """A family with its sizes. All else is worked out on first need."""

    cdef readonly object family, blueprint, place, device, scratch_bytes
    cdef list sizes, allocations, _operands
    cdef readonly frozenset overwritten
    cdef dict in_place
    cdef bytes registers
    cdef bint has_launches, is_flat, is_kept
    cdef vector[Span] spans
    cdef object form, program, _plan

    @staticmethod
    cdef Call of(family, list layouts, list scalars):
        cdef list sizes = [], units = family.stride_units
        cdef Py_ssize_t number = 0
        for layout in layouts:
            if layout is not None:
                sizes.extend(layout[1])
                for stride in (<tuple>layout)[2]:
                    sizes.append(stride * units[number])
                number += 1
        return Call.sized(family, sizes + scalars, NOTHING_OVERWRITTEN)

    @staticmethod
    cdef Call sized(family, list sizes, frozenset overwritten):
        cdef Call self = Call.__new__(Call)
        self.family, self.sizes, self.overwritten = family, sizes, overwritten
        self.place, self.device = family.place, family.device
        return self

    cdef Call keep(self):
        """From now on, what it holds counts towards the limit on cached calls."""
        self.is_kept = True
        CALLS.taken += self.family.key_bytes
        return self

    @property
    def plan(self):
        if self._plan is None:
            self._plan = self.family.explain(self.sizes, self.overwritten)
            CALLS.taken += self.is_kept * footprint.of_plan(self._plan)
        return self._plan

    cpdef bind(self):
        blueprint, registers = self.family.blueprint(self.sizes, self.overwritten)
        cdef const double* values = <const double*><const char*><bytes>registers
        cdef list allocations = []
        for sizes, axes in <list>blueprint.allocations:
            shape = tuple([<int64_t>values[<size_t>register] for register in <tuple>sizes])
            allocations.append((shape, dense_steps(shape), axes))
        self.allocations, self.registers, self.form = allocations, registers, blueprint.form
        self.scratch_bytes, self.has_launches = <int64_t>values[<size_t>blueprint.scratch_bytes], blueprint.has_launches
        self.is_flat = blueprint.is_flat
        self.blueprint = blueprint
        if self.is_kept:
            CALLS.taken += blueprint.program_bytes
        return blueprint

    def check_items(self, inputs):
        self.family.check_items(inputs)

    def load(self):
        if self.program is None:
            blueprint = self.blueprint or self.bind()
            if blueprint.program is None:
                blueprint.load(other_sizes(self.family, self.sizes, self.overwritten))
            self.program = blueprint.program.sized(self.registers)
        return self.program

    cdef list allocate(self):
        cdef list outputs = []
        family = self.family
        if family.allocators is None:
            family.make_allocators(self.blueprint.results)
        cdef tuple allocators = family.allocators
        for shape, steps, axes in self.allocations:
            output = allocators[len(outputs)](shape, steps)
            outputs.append(output if axes is None else family.library.permute(output, axes))
        return outputs

    cdef pack(self, list outputs):
        if not isinstance(self.form, tuple):
            return outputs[0]
        if self.is_flat:  # A named tuple's own constructor is Python code.
            return tuple.__new__(type(self.form), outputs)
        return forms.in_form(self.form, outputs)

    cdef list operands(self):
        if self._operands is None:
            self._operands = self.family.operands(self.sizes)
        return self._operands

    cdef int refuse_null_pointers(self, list pointers) except -1:
        shapes = [(each.address.slot, each.name, each.shape) for each in self.operands()]
        first_output = len(pointers) - len(self.allocations)
        shapes += [(slot, "out", each[0]) for slot, each in enumerate(self.allocations, first_output)]
        for slot, name, shape in shapes:
            if all(shape) and not pointers[slot]:
                raise TypeError(
                    f"{name} has no memory: its storage was freed, or it stands for an array while tracing. "
                    "Pass an array with contents, or trace with torch.compile or torch.export"
                )
        return 0

    cdef Call for_overlaps(self, Py_ssize_t inputs, list pointers):
        """This call, or the one whose plan knows which inputs are overwritten."""
        if not self.may_overlap(inputs, pointers):
            return self
        spans = {span.slot: (span.low, span.high) for span in self.spans}
        may_overlap_out = self.family.definition.may_overlap_out
        try:
            overwritten = overwritten_inputs(self.operands(), spans, may_overlap_out, inputs, pointers)
        except ValueError:
            self.plan  # An `out` of the wrong form or shape is the likelier mistake, so it is named first.
            raise
        if not overwritten:
            return self
        if self.in_place is None:
            self.in_place = {}
        if overwritten not in self.in_place:
            call = Call.sized(self.family, self.sizes, overwritten)
            self.in_place[overwritten] = call.keep() if self.is_kept else call
        return self.in_place[overwritten]

    cdef bint may_overlap(self, Py_ssize_t inputs, list pointers) except -1:
        cdef Span one, other
        cdef object distance
        if self.spans.empty():
            self.spans = spans_of(self.family, self.sizes)
        for one in self.spans:
            for other in self.spans:
                if one.slot < other.slot and (one.slot == 0 or other.slot > inputs):
                    distance = pointers[other.slot] - pointers[one.slot]
                    if one.low - other.high < distance < one.high - other.low:
                        return True
        return False


cdef vector[Span] spans_of(family, list sizes) except *:
    """The bytes that each array with items touches, as a half-open range around its first."""
    cdef vector[Span] spans
    cdef Span span
    cdef Py_ssize_t start = 0, ndim, axis
    cdef int64_t size, reach
    cdef bint has_items
    for (slot, _, _, ndim), item_size in zip(family.given, family.item_sizes):
        span, has_items = Span(slot, 0, item_size), True
        for axis in range(start, start + ndim):
            size = sizes[axis]
            reach = (size - 1) * <int64_t>sizes[axis + ndim] if size > 1 else 0
            span.low += min(reach, 0)
            span.high += max(reach, 0)
            has_items = has_items and size > 0
        if has_items:
            spans.push_back(span)
        start += 2 * ndim
    return spans


cdef tuple dense_steps(tuple shape):
    cdef list steps = []
    cdef int64_t step = 1
    for size in reversed(shape):
        steps.append(step)
        step *= max(<int64_t>size, 1)
    steps.reverse()
    return tuple(steps)
