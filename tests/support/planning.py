"""Plans for devices that aren't here."""

from dataclasses import dataclass

import dpsort
from dpsort.plans.facts import DeviceFacts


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


def specs_on(device, given, made):
    """`made` keeps a `Shaped` that is given twice one array."""
    if isinstance(given, tuple | list):
        return tuple(specs_on(device, each, made) for each in given)
    if isinstance(given, dict):
        return {name: specs_on(device, each, made) for name, each in given.items()}
    if isinstance(given, Shaped):
        return made.setdefault(id(given), dpsort.ArraySpec(given.shape, given.dtype, device))
    return given


def plan_on(facts, function, *args, **kwargs):
    """The plan of `function(*args, **kwargs)`, with `Shaped` for its arrays."""
    args, kwargs = specs_on(facts, (args, kwargs), {})
    return dpsort.explain(function, *args, **kwargs)
