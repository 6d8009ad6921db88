"""A language model's next token: exact top-k, top-p and min-p sampling from logits, with no sort."""

from dpsort.frontends.dispatch import public
from dpsort.ops import sampling as _operations

__all__ = ["mask_logits", "probs", "sample"]

sample = public(_operations.sample, __name__)
mask_logits = public(_operations.mask_logits, __name__)
probs = public(_operations.probs, __name__)
