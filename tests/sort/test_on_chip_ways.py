"""Which keys need which step of the on-chip sort. With a step knocked out, just those rows must come out wrong."""

from dataclasses import replace

import numpy as np
import pytest

import dpsort
from dpsort.plans.tuning import forced
from dpsort.plans.tuning.sort import TileShape
from tests.sort.checks import SMALL_GPU, check_argsort
from tests.support.altered import altered

LENGTH = 3000
ONE_TILE = replace(SMALL_GPU, on_chip_tiles=(TileShape(256, 12),))


def rows():
    random = np.random.default_rng(0)
    even = random.integers(0, 2**63, LENGTH, np.uint64)

    def with_share(share):
        return np.where(random.random(LENGTH) < share, even[0], even)

    return {
        "even": even,
        "half equal": with_share(0.5),
        "nearly all equal": with_share(0.99),
        "power law": even[random.zipf(1.3, LENGTH) % LENGTH],
        "close pairs": even[np.arange(LENGTH) // 2] ^ random.integers(0, 16, LENGTH, np.uint64),
        "close clusters": random.permutation(np.arange(LENGTH, dtype=np.uint64) // 20 << 55 | even % 256),
        "nested clusters": even >> random.integers(0, 62, LENGTH, np.uint64),
    }


def wrong_rows(device, folder, header, step, stand_in):
    x = np.stack(list(rows().values()))
    with (
        forced(ONE_TILE),
        altered(folder, {"sort/runs/on_chip.hpp": {}} | {f"sort/runs/{header}.hpp": {step: stand_in}}),
    ):
        indices = device.get(dpsort.argsort(device.put(x), method="on_chip"))
    return [name for name, right in zip(rows(), (indices == x.argsort(stable=True)).all(1), strict=True) if not right]


@pytest.mark.exhaustive
def test_all_rows_are_right_with_every_step(device):
    with forced(ONE_TILE):
        check_argsort(device, np.stack(list(rows().values())), method="on_chip")


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("header", "step", "stand_in", "needed_by"),
    [
        (
            "on_chip",
            "local_.radix.sort(local_.words, size_, rank_at())",
            "local_.words.leave_as_they_are(size_)",
            ["nested clusters"],
        ),
        # A few keys of most rows tie by chance.
        ("ties", "words_[slot - 1] = second, words_[slot] = first;", "", ["even", "power law", "close pairs"]),
        ("ties", "while (barrier_and_any(windows != 0))", "while (barrier_and_any(false))", ["close clusters"]),
    ],
    ids=["radix", "insertion", "seams"],
)
def test_the_rows_that_need_a_step(device, tmp_path, header, step, stand_in, needed_by):
    assert wrong_rows(device, tmp_path, header, step, stand_in) == needed_by
