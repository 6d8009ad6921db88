"""A size class's plan gives each of its sizes the very launches that a planner would, and no planner runs for it."""

import math
import random
from dataclasses import replace

import numpy as np
import pytest

import dpsort
from benchmarks.distributions import generate
from dpsort import attention, moe, sampling
from dpsort.distributed.local_sorts import _indices_in_whole
from dpsort.distributed.search import _count_ranks
from dpsort.engine.family import Family
from dpsort.ops.operation import OPERATIONS
from dpsort.statistics import quantile_backward
from tests.intel import devices
from tests.support.planning import H100, RTX_4090, Shaped, specs_on
from tests.support.recording_gpu import RecordingGpu, expected_launches
from tests.support.reference import assert_same_bits
from tests.support.samples import _kth_or_nan, call, floats


def ints(*shape):
    return Shaped(shape, "int32")


def in_place(n):
    keys = Shaped((n,), "uint64")
    return call(dpsort.sort, keys, out=keys)


# Each takes two sizes: one from 1 to 2^33, and one from 1 to 2^11.
CALLS = {
    "sort": lambda n, m: call(dpsort.sort, floats(n)),
    "sort of bytes": lambda n, m: call(dpsort.sort, Shaped((m, n), "uint8")),
    "sort in place": lambda n, m: in_place(n),
    "sort along the first axis": lambda n, m: call(dpsort.sort, floats(n // m + 1, m), axis=0),
    "argsort": lambda n, m: call(dpsort.argsort, floats(n)),
    "argsort of rows": lambda n, m: call(
        dpsort.argsort, Shaped((n // m + 1, m), "int64"), out=Shaped((n // m + 1, m), "int64")
    ),
    "sort_with_indices": lambda n, m: call(dpsort.sort_with_indices, Shaped((n,), "complex128")),
    "sort_by_key": lambda n, m: call(dpsort.sort_by_key, ints(n), (floats(n), ints(n)), segments=ints(m)),
    "lexsort": lambda n, m: call(dpsort.lexsort, ints(3, n)),
    "top_k": lambda n, m: call(dpsort.top_k, floats(1, n), min(n, m)),
    "top_k of rows": lambda n, m: call(dpsort.top_k, floats(m, n // m + 1), n // m // 7, lengths=ints(m)),
    "top_k of segments": lambda n, m: call(dpsort.top_k, floats(n), m, segments=ints(m + 1)),
    "paged decode_top_k": lambda n, m: call(
        attention.decode_top_k, floats(m, n // 8), ints(m), m, page_table=ints(m, n // 512), page_size=64
    ),
    "kth_value": lambda n, m: call(dpsort.kth_value, floats(m, n), n // 2),
    "decode_top_k": lambda n, m: call(attention.decode_top_k, floats(2 * m, n // 8), ints(m), m, next_n=2),
    "prefill_top_k": lambda n, m: call(attention.prefill_top_k, floats(m, n // 8), ints(m), ints(m), 2048),
    "route": lambda n, m: call(moe.route, floats(n, 2048), m, scale=1 / n),
    "route with groups": lambda n, m: call(moe.route, floats(n, 8 * m), 2, bias=floats(8 * m), groups=8, top_groups=4),
    "route_dense": lambda n, m: call(moe.route_dense, floats(n, m), 1, scale=m),
    "route_backward": lambda n, m: call(moe.route_backward, floats(n, m), floats(n, 2048), ints(n, m)),
    "route_dense_backward": lambda n, m: call(
        moe.route_dense_backward, floats(n, m), floats(n, m), Shaped((n, m), "bool")
    ),
    "aux_scores": lambda n, m: call(moe.aux_scores, floats(n, m), m),
    "aux_scores_backward": lambda n, m: call(moe.aux_scores_backward, floats(n, m), floats(n, m)),
    "aux_loss": lambda n, m: call(moe.aux_loss, floats(n, 256), ints(256), 8, coeff=1 / m, total_tokens=n + m),
    "aux_loss_backward": lambda n, m: call(moe.aux_loss_backward, -0.3 * m, floats(n, m), ints(m), 1),
    "group_by_expert": lambda n, m: call(moe.group_by_expert, ints(n // 8, 4), 300, block=64),
    "sample": lambda n, m: call(sampling.sample, floats(m, n), seed=n**2 // 4 - m, step=n, top_k=m - 9, top_p=1 / m),
    "mask_logits": lambda n, m: call(sampling.mask_logits, floats(m, 3, n), temperature=floats(m), min_p=1 / n),
    "probs": lambda n, m: call(sampling.probs, floats(n, m), top_k=ints(n)),
    "quantile": lambda n, m: call(dpsort.quantile, floats(n // m + 1, m), floats(m // 99 + 1), axis=0),
    "quantile_backward": lambda n, m: call(quantile_backward, floats(2, m), floats(m, n // m), (0.1, 0.9), axis=1),
    "median": lambda n, m: call(dpsort.median, ints(3, n // m + 1, m), axis=(0, 2), nan="omit"),
    "kth_or_nan": lambda n, m: call(_kth_or_nan, floats(m, n // m + 1), n // m // 3),
    "partition": lambda n, m: call(dpsort.partition, floats(n), n // 3),
    "argpartition": lambda n, m: call(dpsort.argpartition, floats(m, n // m + 2), (1, -1)),
    "unique": lambda n, m: call(dpsort.unique, ints(n), return_inverse=True, return_counts=True, size=m),
    "unique rows": lambda n, m: call(dpsort.unique, floats(n // 8, 5), axis=0, return_inverse=True, size=m),
    "group_by": lambda n, m: call(dpsort.group_by, (ints(n // 8), floats(n // 8)), size=m),
    "searchsorted": lambda n, m: call(dpsort.searchsorted, floats(n), floats(m, m)),
    "searchsorted of a number": lambda n, m: call(dpsort.searchsorted, floats(n), m / 8),
    "isin": lambda n, m: call(dpsort.isin, ints(n), ints(m, m)),
    "rankdata": lambda n, m: call(dpsort.rankdata, ints(m // 99 + 1, n // m + 1)),
    "sort of prefixes": lambda n, m: call(dpsort.sort, floats(m, n // m + 1), lengths=ints(m)),
    "median of segments": lambda n, m: call(dpsort.median, floats(n), segments=ints(m)),
    "count_ranks": lambda n, m: call(_count_ranks, floats(1, n), Shaped((1, m, 4), "int64"), m % 24, 8),
    "indices_in_whole": lambda n, m: call(_indices_in_whole, *[Shaped((n,), "int32")] * 2, Shaped((m, 2), "int64")),
    "sort_by_key with further axes": lambda n, m: call(dpsort.sort_by_key, ints(n), floats(n, 3)),
}
CARDS = {
    "H100": H100,
    "RTX 4090": RTX_4090,
    "Arc A": devices.ARC_A,
    "one unit": replace(H100, family="cpu", compute_units=1),
}


def resolve(gpu, sample):
    return sample.function.operation.caller.resolve(*specs_on(gpu, (sample.arguments, sample.options), {}))


@pytest.fixture
def plannings(monkeypatch):
    """The sizes that planners have run for."""
    sizes, prepare = [], Family.prepare
    monkeypatch.setattr(Family, "prepare", lambda family, *given: sizes.append(given) or prepare(family, *given))
    return sizes


def test_every_operation_is_among_the_calls():
    assert {make(9, 3).function.__name__ for make in CALLS.values()} == OPERATIONS.keys()


@pytest.mark.parametrize("card", ["H100", *(pytest.param(each, marks=pytest.mark.exhaustive) for each in [*CARDS][1:])])
@pytest.mark.parametrize("name", CALLS)
def test_the_driver_gets_the_launches_of_a_plan_made_for_those_sizes(name, card):
    gpu, draw, blueprints, calls = RecordingGpu(CARDS[card]), random.Random(0), set(), 0
    pointers = [(slot + 1 << 44) + 16 for slot in range(12)]
    for _ in range(30):
        n, m = 2 ** draw.uniform(0, 33), 2 ** draw.uniform(0, 11)
        for spread in (0, 0.001, 0.01, 0.01, 0.1, 0.5):
            sizes = math.ceil(n * (1 + spread * draw.random())), min(math.ceil(m * (1 + spread / 9)), 2048)
            bound = resolve(gpu, CALLS[name](*sizes))
            try:
                plan = bound.plan
            except ValueError as error:
                with pytest.raises(ValueError, match=str(error)[:30]):
                    bound.bind()
                continue
            gpu.launched.clear()
            blueprints.add(bound.bind())
            bound.load().launch(pointers, 5)
            assert gpu.launched == expected_launches(plan, pointers), sizes
            assert (bound.scratch_bytes, bound.load().scratch_parts) == (plan.scratch_bytes, list(plan.scratch_parts))
            calls += 1
    assert len(blueprints) < 0.8 * calls  # Or nothing was replayed for other sizes.
    assert gpu.streams == {5}


@pytest.mark.parametrize("is_capturing", [False, True])
@pytest.mark.parametrize("room", [16, 8, 3, 1])
def test_a_cluster_that_the_driver_refuses_is_halved(room, is_capturing):
    gpu = RecordingGpu(CARDS["H100"])
    gpu.largest_cluster, gpu.is_capturing_now = room, is_capturing
    bound = resolve(gpu, call(dpsort.top_k, floats(3, 100_000), 50, sorted=False))
    bound.bind()
    bound.load().launch([1 << 40] * 4, 5)
    assert [each.groups for each in gpu.launched] == [3 << room.bit_length() - 1]


@pytest.mark.parametrize(
    "make",
    [
        *(lambda step, n=n: call(dpsort.argsort, floats(n + step * n // 1000)) for n in (1000, 300_000, 3_000_000)),
        lambda step: call(dpsort.sort_by_key, *[ints(20_000_000 + 19_997 * step)] * 2),
        lambda step: call(dpsort.sort, floats(1000 + step, 5000)),
        lambda step: call(dpsort.top_k, floats(64, 70_000 + 61 * step), 2048),
        lambda step: call(dpsort.top_k, floats(64, 70_000), 1024 + step),
        lambda step: call(moe.route, floats(1000 + step, 256), 8),
        lambda step: call(moe.aux_loss, floats(4096, 256), ints(256), 8, coeff=0.999**step),
        lambda step: call(sampling.sample, floats(64, 50_257), seed=3**step % 2**64, step=step, top_p=0.999**step),
    ],
)
def test_a_thousand_new_sizes_take_few_plannings(make, plannings):
    gpu = RecordingGpu(H100)
    for step in range(1000):
        resolve(gpu, make(step)).load()
    assert 1 <= len(plannings) <= 40


def test_a_known_size_class_lets_no_bad_size_through(device):
    x = device.put(np.zeros(50, np.float32))
    for k in (3, 50, 0):
        dpsort.top_k(x, k)
    for k, error in ((51, ValueError), (-1, ValueError), (2**70, ValueError), (3.0, TypeError), (True, TypeError)):
        with pytest.raises(error, match=f"k must be .*, got {k}"):
            dpsort.top_k(x, k)
    assert dpsort.top_k(x, k=np.int8(4)).values.shape == (4,)


def test_results_are_exact_at_each_new_length(place):
    host = generate("normal", 3000, "float32")
    x = place.put(host)
    for n in (*range(0, 9), *range(2000, 3000, 83)):
        assert_same_bits(place.get(dpsort.argsort(x[:n])), host[:n].argsort(stable=True))
        rows = dpsort.sort(place.put(host[: n // 4 * 4].reshape(-1, 4).T), axis=0)
        assert_same_bits(place.get(rows), np.sort(host[: n // 4 * 4].reshape(-1, 4).T, axis=0))


def test_pythons_own_errors_for_a_call_that_does_not_bind():
    x = np.zeros(3)
    for args, kwargs, message in [
        ((), {}, "missing 2 required"),
        ((x, 1, 2), {}, "takes 2 positional"),
        ((x, 1), {"k": 1}, "multiple values"),
        ((x, 1), {"dim": 0}, "unexpected keyword argument 'dim'"),
        ((), {"x": x, "k": 1}, "positional-only"),
    ]:
        with pytest.raises(TypeError, match=message):
            dpsort.top_k(*args, **kwargs)


def test_numpys_numbers_are_sizes_too(device, plannings):
    x = device.put(generate("normal", (3, 40), "float32"))
    assert [dpsort.top_k(x, k).indices.shape for k in np.arange(2, 12)] == [(3, k) for k in range(2, 12)]
    assert len(plannings) < 5
    assert dpsort.explain(moe.route, x, np.int8(2), scale=np.float32(2)) == dpsort.explain(moe.route, x, 2, scale=2.0)


def test_a_list_that_changes_after_a_call_changes_no_later_one(device):
    keys, flags = device.put(np.zeros((2, 8), np.float32) + np.arange(8, dtype=np.float32)), [False, False]
    dpsort.lexsort(keys[:, :1], descending=flags)
    flags[1] = True
    assert device.get(dpsort.lexsort(keys, descending=[False, False])).tolist() == list(range(8))
