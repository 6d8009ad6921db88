"""The router of a mixture of experts: scores, group limit, selection and weights in one kernel, and their gradients."""

from dpsort.moe.balancing import aux_loss, aux_loss_backward, aux_scores, aux_scores_backward
from dpsort.moe.grouping import group_by_expert
from dpsort.moe.results import ExpertGroups, ProbsAndMask, ScoresAndMask, WeightsAndIndices
from dpsort.moe.routing import route, route_backward, route_dense, route_dense_backward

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
