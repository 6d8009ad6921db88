"""Estimates of the host memory that cached plans and calls take. calls.pyx drops either kind at its limit.

Entries can't just be counted, since a list of q or a `lexsort` of many keys makes one a thousand times the usual size.
The estimates are up to twice what CPython 3.11 was measured to take.
"""

from dataclasses import dataclass

from dpsort.plans.plan import Plan


@dataclass
class Footprint:
    """The bytes added since the cache was last emptied."""

    limit: int
    taken: int = 0


PLANS, CALLS = Footprint(64 << 20), Footprint(32 << 20)


def of_key(arrays: int, listed_numbers: int) -> int:
    """Of a family or a call, with its key."""
    return 2048 + 1024 * arrays + 128 * listed_numbers


def of_plan(plan: Plan) -> int:
    return 2048 + sum(640 + 80 * len(launch.words) for launch in plan.launches)


def of_program(plan: Plan, tape_steps: int) -> int:
    """Of the launches in compiled form, with the tape or its registers."""
    return 32 * tape_steps + sum(128 + 32 * len(launch.words) for launch in plan.launches)
