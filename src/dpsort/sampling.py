"""A language model's next token: exact top-k, top-p and min-p sampling from logits, with no sort."""

from dpsort.frontends.dispatch import public as _public
from dpsort.ops import sampling as _operations

__all__ = ["mask_logits", "probs", "sample"]

sample = _public(_operations.sample, __name__)
mask_logits = _public(_operations.mask_logits, __name__)
probs = _public(_operations.probs, __name__)
