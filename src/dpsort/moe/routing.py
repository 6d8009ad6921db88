"""Choosing and weighing each token's experts, and the gradients of the weights."""

from dpsort.frontends.dispatch import public
from dpsort.ops import routing as _operations

route = public(_operations.route, __name__)
route_dense = public(_operations.route_dense, __name__)
route_backward = public(_operations.route_backward, __name__)
route_dense_backward = public(_operations.route_dense_backward, __name__)
