import pytest

from dpsort.backends.cuda.cards import family_of
from dpsort.plans.tuning.select import TABLE


@pytest.fixture(autouse=True)
def _teams_need_clusters(request):
    """The small tuning has teams of four, which not every NVIDIA GPU can launch."""
    given = getattr(getattr(request.node, "callspec", None), "params", {})
    if "team" in request.node.nodeid and getattr(given.get("device"), "backend", "") == "cuda":
        from dpsort.backends.cuda import gpus

        if max(TABLE[family_of(gpus.architecture_of(gpus.current_ordinal() or 0))].team_shares) == 1:
            pytest.skip("needs clusters")
