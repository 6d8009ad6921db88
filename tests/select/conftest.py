from dataclasses import replace

import pytest

from tests.select import checks
from tests.support.tunings import NO_CLUSTERS, has_clusters


@pytest.fixture(autouse=True)
def _clusters_are_needed(request, monkeypatch):
    """The small tuning has clusters of four, which not every NVIDIA GPU can launch. Other paths can do without."""
    given = getattr(getattr(request.node, "callspec", None), "params", {})
    place = given.get("device") or given.get("place")
    if place and not has_clusters(place):
        if "cluster" in request.node.name and "device" in given:
            pytest.skip("needs clusters")
        monkeypatch.setattr(checks, "SMALL_SELECT", replace(checks.SMALL_SELECT, **NO_CLUSTERS))
