"""Plans for devices that aren't here."""

from dataclasses import dataclass

from dpsort import dtypes
from dpsort.backends.source import Entry
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.facts import DeviceFacts
from dpsort.plans.layout import Operand, dense_strides
from dpsort.plans.plan import Address

H100 = DeviceFacts("H100", "cuda", "hopper", 132, 50 << 20, 232_448, 1024)
RTX_3090 = DeviceFacts("RTX 3090", "cuda", "cuda", 82, 6 << 20, 101_376, 1024)


@dataclass(frozen=True)
class Shaped:
    """Stands for a C-contiguous array."""

    shape: tuple[int, ...]
    dtype: str


def plan_on(facts, function, *args, **kwargs):
    """The plan of `function(*args, **kwargs)`, with `Shaped` for its arrays."""
    request = function.describe(*args, **kwargs)

    def operand(name, slot, shape, dtype, innermost=None):
        return Operand(name, Address(slot), dtype, shape, dense_strides(shape, dtype, innermost))

    inputs = [
        operand(name, slot, array.shape, dtypes.KEY_TYPES.get(array.dtype) or dtypes.parse(array.dtype))
        for slot, (name, array) in enumerate(zip(request.names, request.inputs, strict=True), 1)
    ]
    problem = request.state(inputs, *request.options)
    outputs = [operand("out", slot, *result) for slot, result in enumerate(problem.results, len(inputs) + 1)]
    return problem.plan(PlanBuilder(facts), outputs)


def entries_of(*plans):
    """The distinct kernels that the plans launch."""
    return list(dict.fromkeys(Entry(launch.kernel, launch.fields) for plan in plans for launch in plan.launches))
