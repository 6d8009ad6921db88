"""A call of each operation for `vmap`. The first axis of every array is the batch's."""

from typing import NamedTuple

import numpy as np

import dpsort
from dpsort import attention, moe, sampling
from dpsort.statistics import quantile_backward

BATCH = 3
_random = np.random.default_rng(0)


def tied(*shape):
    return _random.normal(size=(BATCH, *shape)).round(1).astype(np.float32)


def fractions(*shape):
    return abs(tied(*shape)).clip(max=1)


def integers(end, *shape):
    return _random.integers(0, end, (BATCH, *shape), np.int32)


class Batch(NamedTuple):
    run: object
    arrays: tuple
    is_one_call: bool = True


_X, _LOGITS = tied(4, 40), tied(5, 16)
_CHOSEN = np.argsort(-_LOGITS, stable=True)[..., :2].astype(np.int32)

BATCHES = {
    "sort": Batch(lambda x: dpsort.sort(x, axis=0), (_X,)),
    "sort, flattened": Batch(lambda x: dpsort.sort(x, axis=None, descending=True), (_X,)),
    "sort, 0-d": Batch(dpsort.sort, (tied(),)),
    "argsort": Batch(lambda x: dpsort.argsort(x, index_dtype="int32"), (_X,)),
    "argsort, segments": Batch(
        lambda x, cuts: dpsort.argsort(x, segments=cuts), (tied(40), np.sort(integers(40, 4))), False
    ),
    "sort_with_indices": Batch(lambda x: dpsort.sort_with_indices(x, axis=-2), (_X,)),
    "sort_by_key": Batch(lambda x, y, z: dpsort.sort_by_key(x, (y, z)), (_X, tied(4, 40), integers(9, 4, 40))),
    "lexsort": Batch(lambda x, y: dpsort.lexsort((x, y), descending=(True, False)), (_X, tied(4, 40).round())),
    "lexsort, stacked": Batch(dpsort.lexsort, (_X.round(),)),
    "top_k": Batch(
        lambda x, n, hint: dpsort.top_k(x, 5, lengths=n, hint=hint), (_X, integers(9, 4), integers(40, 4, 3))
    ),
    "top_k, flattened": Batch(lambda x, n: dpsort.top_k(x, 5, axis=None, lengths=n), (_X, integers(99))),
    "top_k, segments": Batch(
        lambda x, cuts: dpsort.top_k(x, 9, segments=cuts), (tied(40), np.sort(integers(40, 4))), False
    ),
    "kth_value": Batch(lambda x: dpsort.kth_value(x, 2, axis=0), (_X,)),
    "decode_top_k": Batch(
        lambda x, n, last: attention.decode_top_k(x, n, 6, next_n=2, previous=last, sorted=True),
        (_X, integers(40, 2), integers(40, 2, 6)),
    ),
    "prefill_top_k": Batch(
        lambda *a: attention.prefill_top_k(*a, 6, sorted="index"), (_X, integers(9, 4), integers(40, 4))
    ),
    "decode_top_k, paged": Batch(
        lambda x, n, table: attention.decode_top_k(
            x, n, 6, compress_ratio=2, page_table=table, page_size=4, sorted=True
        ),
        (_X, integers(80, 4), integers(99, 3, 8)),
        is_one_call=False,
    ),
    "prefill_top_k, offsets": Batch(
        lambda x, n, offsets: attention.prefill_top_k(x, n // 4, n, 6, offsets=offsets, sorted=True),
        (_X, integers(40, 4), integers(99, 4)),
    ),
    "route": Batch(lambda x: moe.route(x, 2), (_LOGITS,)),
    "route, a bias for each": Batch(lambda x, bias: moe.route(x, 2, bias=bias), (_LOGITS, tied(16)), False),
    "route_dense": Batch(lambda x: moe.route_dense(x, 2), (_LOGITS,)),
    "route_backward": Batch(moe.route_backward, (tied(5, 2), _LOGITS, _CHOSEN)),
    "route_dense_backward": Batch(moe.route_dense_backward, (tied(5, 16), _LOGITS, _LOGITS > 0)),
    "aux_scores": Batch(lambda x: moe.aux_scores(x, 2), (_LOGITS,)),
    "aux_scores_backward": Batch(moe.aux_scores_backward, (tied(5, 16), _LOGITS)),
    "aux_loss": Batch(lambda x, counts: moe.aux_loss(x, counts, 2), (_LOGITS, integers(5, 16)), False),
    "aux_loss_backward": Batch(lambda *a: moe.aux_loss_backward(*a, 2), (tied(), _LOGITS, integers(5, 16)), False),
    "group_by_expert": Batch(lambda ids: moe.group_by_expert(ids, 7, block=2), (integers(8, 5, 2),), False),
    "sample": Batch(
        lambda x, seed, k: sampling.sample(x, seed=seed, top_k=k, top_p=0.9), (_X, integers(99), integers(9, 4))
    ),
    "sample, a number for the seed": Batch(lambda x: sampling.sample(x, seed=2**64 - 5, step=3), (_X,), False),
    "mask_logits": Batch(lambda x, p: sampling.mask_logits(x, top_p=p), (_X, fractions(4))),
    "probs": Batch(lambda x, t: sampling.probs(x, temperature=t, min_p=0.2), (_X, fractions())),
    "sort_by_key, further axes": Batch(lambda x, y: dpsort.sort_by_key(x, y, axis=None), (_X, tied(4, 40, 3))),
    "quantile": Batch(lambda x: dpsort.quantile(x, (0.25, 0.6), axis=-2, keepdims=True), (_X,)),
    "quantile, q for each": Batch(lambda x, q: dpsort.quantile(x, q, axis=1), (_X, fractions(2)), False),
    "quantile_backward": Batch(lambda g, x: quantile_backward(g, x, 0.3, axis=1), (tied(4), _X), False),
    "median": Batch(dpsort.median, (_X,)),
    "partition": Batch(lambda x: dpsort.partition(x, (3, -2)), (_X,)),
    "argpartition": Batch(lambda x: dpsort.argpartition(x, 1, axis=0), (_X,)),
    "unique": Batch(lambda x: dpsort.unique(x, return_inverse=True, size=50), (_X,), False),
    "unique, rows": Batch(lambda x: dpsort.unique(x, axis=0, size=5), (integers(2, 9, 2),), False),
    "group_by": Batch(lambda x, y: dpsort.group_by((x, y), size=7), (integers(2, 9), integers(3, 9)), False),
    "sort, lengths": Batch(lambda x, n: dpsort.sort(x, axis=0, lengths=n), (_X, integers(5, 40))),
    "median, segments": Batch(
        lambda x, cuts: dpsort.median(x, segments=cuts), (tied(40), np.cumsum(1 + integers(9, 4), 1, np.int32)), False
    ),
    "searchsorted": Batch(dpsort.searchsorted, (np.sort(tied(30)), _X)),
    "searchsorted, rows": Batch(
        lambda a, v, order: dpsort.searchsorted(a, v, sorter=order, side="right"),
        (_X, tied(4, 7), np.argsort(_X).astype(np.int32)),
    ),
    "searchsorted, a number": Batch(lambda a: dpsort.searchsorted(a, 0.5), (np.sort(tied(30)),), False),
    "isin": Batch(dpsort.isin, (_X, tied(9)), False),
    "rankdata": Batch(lambda x: dpsort.rankdata(x, axis=0, float_dtype="float32"), (_X,)),
}


def one_by_one(batch, shared=()):
    """The results of plain calls on NumPy arrays, stacked. The arrays numbered in `shared` give all their first."""
    members = [
        batch.run(*(np.asarray(x[0 if i in shared else n]) for i, x in enumerate(batch.arrays))) for n in range(BATCH)
    ]
    return [np.stack(each) for each in zip(*map(dpsort.engine.outputs.leaves, members), strict=True)]
