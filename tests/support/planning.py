"""Plans for devices that aren't here."""

from dataclasses import dataclass

from dpsort import dtypes
from dpsort.backends.source import Entry
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.facts import DeviceFacts
from dpsort.plans.layout import Operand, dense_strides
from dpsort.plans.plan import Address


def _nvidia(name, architecture, units, l2_megabytes, local_kilobytes, unit_threads):
    family = {90: "hopper", 100: "blackwell"}.get(architecture, "cuda")
    sizes = (units, l2_megabytes << 20, local_kilobytes << 10, 1024)
    return architecture, DeviceFacts(name, "cuda", family, *sizes, unit_threads=unit_threads)


NVIDIA = dict(
    [
        _nvidia("A100", 80, 108, 40, 163, 2048),
        _nvidia("RTX 4090", 89, 128, 72, 99, 1536),
        _nvidia("H100", 90, 132, 50, 227, 2048),
        _nvidia("B200", 100, 148, 126, 227, 2048),
        _nvidia("RTX 5090", 120, 170, 96, 99, 1536),
    ]
)
H100, RTX_4090 = NVIDIA[90], NVIDIA[89]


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
