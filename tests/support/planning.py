"""Plans for devices that aren't here."""

from dataclasses import dataclass, replace

import dpsort
from dpsort.backends.cuda.cards import CARDS
from dpsort.plans.builder import PlanBuilder

NVIDIA = dict(CARDS[name] for name in ("T4", "A100", "RTX 4090", "H100", "B200", "RTX 5090"))
"""A card's facts for each architecture."""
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


def with_compute_units(monkeypatch, units):
    """Plans are made as if the device had so many."""
    start = PlanBuilder.__init__
    monkeypatch.setattr(
        PlanBuilder, "__init__", lambda self, facts, *rest: start(self, replace(facts, compute_units=units), *rest)
    )
