"""NVIDIA GPUs by name, to compile for where there is none. Importing this needs no CUDA package."""

from typing import NamedTuple

from dpsort.plans.facts import DeviceFacts

_FAMILIES = {90: "hopper", 100: "blackwell", 103: "blackwell"}  # Those with 227 KB of local memory for a group.


class Card(NamedTuple):
    architecture: int
    facts: DeviceFacts


def family_of(architecture: int) -> str:
    return _FAMILIES.get(architecture, "cuda")


def _card(name: str, architecture: int, units: int, l2_megabytes: int) -> tuple[str, Card]:
    local_kilobytes, unit_threads = {80: (163, 2048), 90: (227, 2048), 100: (227, 2048)}.get(architecture, (99, 1536))
    sizes = (units, l2_megabytes << 20, local_kilobytes << 10, 1024)
    return name, Card(
        architecture, DeviceFacts(name, "cuda", family_of(architecture), *sizes, unit_threads=unit_threads)
    )


# A card that differs from these may need a few other kernels, which it then compiles on first use.
CARDS = dict(
    [
        _card("A100", 80, 108, 40),
        _card("L4", 89, 58, 48),
        _card("L40S", 89, 142, 96),
        _card("RTX 4090", 89, 128, 72),
        _card("H100", 90, 132, 50),
        _card("H100 PCIe", 90, 114, 50),
        _card("H200", 90, 132, 60),
        _card("B200", 100, 148, 126),
        _card("RTX 5090", 120, 170, 96),
    ]
)
