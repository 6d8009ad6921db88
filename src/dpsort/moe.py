"""The router of a mixture of experts: scores, group limit, selection and weights in one kernel, and their gradients."""

from dpsort.frontends.dispatch import public as _public
from dpsort.ops import balancing as _balancing
from dpsort.ops import grouping as _grouping
from dpsort.ops import routing as _routing
from dpsort.results import ExpertGroups, ProbsAndMask, ScoresAndMask, WeightsAndIndices

__all__ = [
    "ExpertGroups",
    "ProbsAndMask",
    "ScoresAndMask",
    "WeightsAndIndices",
    "aux_loss",
    "aux_loss_backward",
    "aux_scores",
    "aux_scores_backward",
    "group_by_expert",
    "route",
    "route_backward",
    "route_dense",
    "route_dense_backward",
]

route = _public(_routing.route, __name__)
route_dense = _public(_routing.route_dense, __name__)
route_backward = _public(_routing.route_backward, __name__)
route_dense_backward = _public(_routing.route_dense_backward, __name__)
aux_scores = _public(_balancing.aux_scores, __name__)
aux_loss = _public(_balancing.aux_loss, __name__)
aux_scores_backward = _public(_balancing.aux_scores_backward, __name__)
aux_loss_backward = _public(_balancing.aux_loss_backward, __name__)
group_by_expert = _public(_grouping.group_by_expert, __name__)
