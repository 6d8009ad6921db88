"""The router of a mixture of experts: scores, group limit, selection and weights in one kernel, and their gradients."""

from dpsort.moe.balancing import aux_loss, aux_loss_backward, aux_scores, aux_scores_backward
from dpsort.moe.results import ProbsAndMask, ScoresAndMask, WeightsAndIndices
from dpsort.moe.routing import route, route_backward, route_dense, route_dense_backward

__all__ = [
    "ProbsAndMask",
    "ScoresAndMask",
    "WeightsAndIndices",
    "aux_loss",
    "aux_loss_backward",
    "aux_scores",
    "aux_scores_backward",
    "route",
    "route_backward",
    "route_dense",
    "route_dense_backward",
]
