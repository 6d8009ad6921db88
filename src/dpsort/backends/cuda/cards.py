"""NVIDIA GPUs by name or architecture, to compile for where there is none. Importing this needs no CUDA package."""

from typing import NamedTuple

from dpsort.plans.facts import DeviceFacts

OLDEST_ARCHITECTURE = 75

_FAMILIES = {75: "turing", 90: "hopper", 100: "blackwell", 103: "blackwell"}
# A work-group's most local memory in KB, and a multiprocessor's threads.
_USUAL_LIMITS = (99, 1536)
_LIMITS = {
    75: (64, 1024),
    80: (163, 2048),
    87: (163, 1536),
    90: (227, 2048),
    100: (227, 2048),
    103: (227, 2048),
    110: (227, 1536),
}


class Card(NamedTuple):
    architecture: int
    facts: DeviceFacts


def family_of(architecture: int) -> str:
    return _FAMILIES.get(architecture, "cuda")


def _card(name: str, architecture: int, units: int, l2_megabytes: int) -> Card:
    local_kilobytes, unit_threads = _LIMITS.get(architecture, _USUAL_LIMITS)
    sizes = (units, l2_megabytes << 20, local_kilobytes << 10, 1024)
    return Card(architecture, DeviceFacts(name, "cuda", family_of(architecture), *sizes, unit_threads=unit_threads))


# A card that differs from these may need a few other kernels, which it then compiles on first use.
CARDS = {
    card.facts.name: card
    for card in (
        _card("T4", 75, 40, 4),
        _card("A100", 80, 108, 40),
        _card("A10", 86, 72, 6),
        _card("RTX 3090", 86, 82, 6),
        _card("Jetson AGX Orin", 87, 16, 4),
        _card("L4", 89, 58, 48),
        _card("L40S", 89, 142, 96),
        _card("RTX 4090", 89, 128, 72),
        _card("H100", 90, 132, 50),
        _card("H100 PCIe", 90, 114, 50),
        _card("H200", 90, 132, 60),
        _card("B200", 100, 148, 126),
        _card("B300", 103, 148, 126),
        _card("Jetson Thor", 110, 20, 32),
        _card("RTX 5090", 120, 170, 96),
        _card("DGX Spark", 121, 48, 24),
    )
}


def card_of(architecture: int, units: int | None = None) -> Card:
    """Sizes that aren't given are those of the first listed card of the nearest architecture."""
    like = min(CARDS.values(), key=lambda card: abs(card.architecture - architecture)).facts
    return _card(f"sm_{architecture}", architecture, units or like.compute_units, like.l2_bytes >> 20)
