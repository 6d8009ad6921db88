"""A plugin that compares every replay of a size class, in the tests' own process, with a fresh plan.

The exception is `warmup`, which tries up to a million sizes just to find their classes, and launches none. Of its
replays of a class, the first, second, fourth and so on are compared.
"""

import sys
import weakref

import pytest

from dpsort.engine import ranges
from dpsort.engine.family import Family
from dpsort.engine.replay_check import check_replay


def pytest_configure(config):
    replay, prepare = Family.blueprint, Family.prepare  # A test that counts plannings patches the latter afterwards.
    tried = weakref.WeakKeyDictionary()

    def checked(family, sizes, overwritten):
        found = replay(family, sizes, overwritten)
        if sys._getframe(1).f_globals is vars(ranges):
            count = tried[found[0]] = tried.get(found[0], 0) + 1
            if count.bit_count() > 1:
                return found
        try:
            check_replay(*found, prepare(family, sizes, overwritten))
        except (RuntimeError, ValueError) as error:  # A test may expect either, but can't swallow a failure.
            pytest.fail(f"the replay of {family.definition.name} for sizes {sizes} differs from a fresh plan: {error}")
        return found

    patches = pytest.MonkeyPatch()
    config.add_cleanup(patches.undo)
    patches.setattr(Family, "blueprint", checked)
