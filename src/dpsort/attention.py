"""Top-k for sparse attention: the int32 positions of each row's largest scores, with NaNs last."""

from dpsort.frontends.dispatch import public as _public
from dpsort.ops import attention as _operations

__all__ = ["decode_top_k", "prefill_top_k"]

decode_top_k = _public(_operations.decode_top_k, __name__)
prefill_top_k = _public(_operations.prefill_top_k, __name__)
