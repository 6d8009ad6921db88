"""Checks of JAX arrays that are split over several devices. They need a process whose JAX starts with six CPUs."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P

import dpsort
from dpsort import moe, sampling
from tests.frontends.batches import BATCH, BATCHES, integers, one_by_one, tied

GRID = jax.make_mesh((BATCH, 2), ("rows", "columns"))
COLLECTIVES = ("all-gather", "all-to-all", "collective-permute")


def put(array, *spec):
    return jax.device_put(array, NamedSharding(GRID, P(*spec)))


def spec_of(array):
    return tuple(jax.typeof(array).sharding.spec)


def run_counting_moves(function, *arrays):
    compiled = jax.jit(function).lower(*arrays).compile()
    return jax.tree.leaves(compiled(*arrays)), sum(map(compiled.as_text().count, COLLECTIVES))


def every_function_in_a_batch_that_is_split():
    for name, batch in BATCHES.items():
        run, arrays = jax.vmap(batch.run), [put(each, "rows") for each in batch.arrays]
        by_hand = jax.shard_map(run, mesh=GRID, in_specs=P("rows"), out_specs=P("rows"))
        found, moves = run_counting_moves(lambda *given, both=(run, by_hand): [each(*given) for each in both], *arrays)
        assert moves == 0, name
        for each, expected in zip(found, 2 * one_by_one(batch), strict=True):
            np.testing.assert_array_equal(each, expected, name)


def rows_stay_split_and_other_axes_are_gathered():
    x, both, rows = tied(4, 40), ("rows", "columns", None), ("rows", None, None)
    wide, lengths = x.reshape(6, 80), integers(40, 4)
    for number, (function, arrays, given, expected) in enumerate(
        [
            (dpsort.sort, [x], both, both),
            (lambda x: dpsort.sort(x, axis=1), [x], both, rows),
            (lambda x: dpsort.sort(x, axis=None), [x], both, (None,)),
            (dpsort.sort, [wide], (("rows", "columns"), None), (("rows", "columns"), None)),
            (dpsort.sort, [wide], (), (None, None)),
            (lambda x, y: dpsort.sort_by_key(x, y).values, [x, tied(4, 40, 3)], both, (*both, None)),
            (dpsort.lexsort, [x.round()], both, ("columns", None)),
            (lambda x: dpsort.lexsort((x, x.round())), [x], both, both),
            (lambda x: dpsort.kth_value(x, 2, axis=0), [x], both, ("columns", None)),
            (lambda x, n: dpsort.top_k(x, 5, lengths=n), [x, lengths], both, both),
            (lambda x, n: dpsort.top_k(x, 5, lengths=n), [x, lengths.ravel()], both, rows),
            (lambda x, q: dpsort.quantile(x, q, axis=-2), [x, np.float32([0, 0.5, 1])], both, (None, "rows", None)),
            (dpsort.median, [x], both, ()),
            (lambda x, bias: moe.route(x, 2, bias=bias), [tied(4, 16), tied(16)[0]], both, both),
            (lambda x, t: sampling.probs(x, temperature=t, min_p=0.2), [x, np.float32([1, 2, 3])], both, both),
            (lambda x, seed: sampling.sample(x, seed=seed), [x, integers(99)], both, ("rows", None)),
            (lambda x: sampling.sample(x, seed=5), [x], both, (None, None)),
            (_decode, [wide, integers(80)], ("rows", "columns"), ("rows", None)),
            (_decode, [wide, integers(80)], ("columns",), (None, None)),
        ]
    ):
        split = [put(arrays[0], *given), *map(jnp.asarray, arrays[1:])]
        found, moves = run_counting_moves(function, *split)
        assert (moves == 0) == (set(given) <= {*expected, None}), number
        models = jax.tree.leaves(function(*arrays))
        for each, model in zip(found + jax.tree.leaves(function(*split)), 2 * models, strict=True):
            np.testing.assert_array_equal(each, model, str(number))
            assert spec_of(each) == expected, number


def _decode(x, lengths):
    return dpsort.attention.decode_top_k(x, lengths, 6, next_n=2, sorted=True)


def _aux_loss(x):
    scores, mask = moe.aux_scores(x, 2)
    return moe.aux_loss(scores, mask.sum(0), 2)


def gradients_are_split_as_their_inputs_are():
    x = tied(2, 16).reshape(6, 16)
    for function, stays in [
        (lambda x: moe.route(x, 2, bias=jnp.linspace(0, 0.1, 16)).weights, True),
        (lambda x: moe.route_dense(x, 2).probs, True),
        (lambda x: dpsort.top_k(x, 2).values, True),
        (dpsort.sort, True),
        (lambda x: dpsort.median(x, axis=1), True),
        (jax.vmap(lambda x: moe.route(x, 2).weights), True),
        (jax.vmap(lambda x: dpsort.top_k(x, 2).values), True),
        (lambda x: dpsort.sort(x, axis=0), False),
        (_aux_loss, False),
    ]:
        gradient = jax.grad(lambda x, f=function: jnp.sin(3 * f(x)).sum())
        (found,), moves = run_counting_moves(gradient, put(x, "rows"))
        assert (moves == 0) == stays
        assert spec_of(found) == ("rows", None)
        np.testing.assert_allclose(found, jax.jit(gradient)(x), atol=1e-6)


def the_routers_gradient_outside_jit():
    x, gradient = tied(2, 16).reshape(6, 16), jax.grad(lambda x: moe.route(x, 2).weights[:, 0].sum())
    expected = gradient(jnp.asarray(x))
    with jax.set_mesh(GRID):
        found = gradient(put(x, "rows"))
    assert spec_of(found) == ("rows", None)
    np.testing.assert_array_equal(found, expected)


def a_mesh_whose_axes_xla_assigns():
    mesh = jax.sharding.Mesh(jax.devices()[:BATCH], ("members",))
    x, bias = BATCHES["route, a bias for each"].arrays
    spread = jax.device_put(x, NamedSharding(mesh, P("members")))
    for run in (dpsort.sort, jax.jit(dpsort.sort, static_argnames="axis")):
        np.testing.assert_array_equal(run(spread, axis=0), np.sort(x, axis=0))

    def loss(x, bias):
        return (moe.route(x, 2, bias=bias).weights[..., 0] * dpsort.top_k(x, 2).values[..., 1]).sum()

    def summed(x, bias):
        return jax.lax.psum(loss(x, bias), "members")

    sharded = jax.shard_map(summed, mesh=mesh, in_specs=(P("members"), P()), out_specs=P())
    x, bias = jnp.asarray(x), jnp.asarray(bias[0])
    np.testing.assert_allclose(jax.grad(sharded)(x, bias), jax.grad(loss)(x, bias), atol=1e-6)


if __name__ == "__main__":
    rows_stay_split_and_other_axes_are_gathered()
    gradients_are_split_as_their_inputs_are()
    the_routers_gradient_outside_jit()
    a_mesh_whose_axes_xla_assigns()
    every_function_in_a_batch_that_is_split()
