"""The load-balancing loss, the scores that it takes, and their gradients."""

from dpsort.frontends.dispatch import public
from dpsort.ops import balancing as _operations

aux_scores = public(_operations.aux_scores, __name__)
aux_loss = public(_operations.aux_loss, __name__)
aux_scores_backward = public(_operations.aux_scores_backward, __name__)
aux_loss_backward = public(_operations.aux_loss_backward, __name__)
