"""Which keys take which step of the on-chip sort."""

import numpy as np
import pytest

from dpsort.plans.tuning import forced
from tests.sort.checks import check_argsort
from tests.support.debug import events_of
from tests.support.tunings import LONG_RUN_GPU

LENGTH = 2500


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


@pytest.mark.exhaustive
def test_all_rows_are_right(device):
    with forced(LONG_RUN_GPU):
        check_argsort(device, np.stack(list(rows().values())), method="on_chip")


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("event", "taken_by"),
    [
        ("kMergeSorted", ["nested clusters"]),
        # A few even keys tie by chance.
        ("kTieSwapped", ["even", "close pairs", "close clusters"]),
        ("kTieSeamsMended", ["close clusters"]),
    ],
)
def test_the_rows_that_take_a_step(device, event, taken_by):
    with forced(LONG_RUN_GPU):
        events = {name: events_of(check_argsort, device, row, method="on_chip") for name, row in rows().items()}
    assert [name for name in events if events[name][event]] == taken_by


@pytest.mark.exhaustive
def test_a_few_values_need_no_merge_sort_whatever_their_period(device):
    places, random = np.arange(LENGTH), np.random.default_rng(0)
    periodic = [places % period for period in (2, 3, 4, 7, 8, 16, 32)]
    x = np.stack([*periodic, *random.integers(0, 30, (40, LENGTH))]).astype(np.uint64) << np.uint64(55)
    with forced(LONG_RUN_GPU):
        assert events_of(check_argsort, device, x, method="on_chip")["kMergeSorted"] == 0
