from dataclasses import replace

import pytest

from dpsort.plans.tuning.select import TABLE
from tests.select import checks


@pytest.fixture(autouse=True)
def _clusters_are_needed(request, monkeypatch):
    """The small tuning has clusters of four, which not every NVIDIA GPU can launch. Other paths can do without."""
    given = getattr(getattr(request.node, "callspec", None), "params", {})
    place = given.get("device") or given.get("place")
    if place and place.backend == "cuda" and max(TABLE[place.family].cluster_shares) == 1:
        if "cluster" in request.node.name and "device" in given:
            pytest.skip("needs clusters")
        monkeypatch.setattr(checks, "SMALL_SELECT", replace(checks.SMALL_SELECT, cluster_shares={1: 1.0}))
