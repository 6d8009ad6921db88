"""The calls in docs/sampling.md, as they are written, against the rules of FlashInfer and vLLM."""

import random
from types import SimpleNamespace

import numpy as np
import pytest

from dpsort import sampling
from tests.sampling.test_draws import SIGNIFICANCE, p_value
from tests.sampling.test_filters import rows_of
from tests.support import docs

pytestmark = pytest.mark.xdist_group("sampling")

SECTION = docs.section("sampling.md", "Coming from FlashInfer or vLLM")
(ROW,) = rows_of("flat", 1, 300)
SETTINGS = {"k": 20, "p": 0.8, "t": 0.7, "m": 0.2, "s": 5}


def softmax(logits, temperature=1.0):
    powers = np.exp((logits.astype(np.float64) - logits.max()) / temperature)
    return powers / powers.sum()


def renormalised(probs, kept):
    return probs * kept / probs[kept].sum()


def top_k(logits, k):
    return np.where(logits >= np.sort(logits)[-k], logits, -np.inf)


def top_p(probs, p):
    return renormalised(probs, np.array([probs[probs > own].sum() < p for own in probs]))


def min_p(probs, m):
    return renormalised(probs, probs >= m * probs.max())


THEIRS = {  # Those that draw give the distribution that they draw from.
    "softmax": softmax,
    "top_k_top_p_sampling_from_logits": lambda logits, k, p, **_: top_p(softmax(top_k(logits, k)), p),
    "top_p_sampling_from_probs": top_p,
    "min_p_sampling_from_probs": min_p,
    "top_k_mask_logits": top_k,
    "top_p_renorm_probs": top_p,
    "apply_top_k_top_p": lambda logits, k, p: np.where(top_p(softmax(top_k(logits, k)), p) > 0, logits, -np.inf),
}


def run(device, call, **names):
    return device.get(eval(call, vars(sampling) | SETTINGS | names))


@pytest.mark.parametrize("name", [*THEIRS][1:])
def test_a_row_of_the_table(device, name):
    ((theirs, ours),) = [row for row in docs.calls(SECTION) if row[0].startswith(name)]
    expected = eval(theirs, THEIRS | SETTINGS | {"logits": ROW, "n": 0})
    if "sampling" in name:
        logits = device.put(np.tile(ROW, (8, 1)))
        tokens = np.concatenate([run(device, ours, logits=logits, n=n) for n in range(100)])
        assert p_value(tokens, expected) > SIGNIFICANCE
    else:
        np.testing.assert_allclose(run(device, ours, logits=device.put(ROW)), expected, rtol=3e-5)


def test_every_row_of_the_table_has_a_reference():
    assert [theirs.partition("(")[0] for theirs, _ in docs.calls(SECTION)] == [*THEIRS][1:]


@pytest.mark.parametrize(("requests", "steps"), [(1200, 1), (12, 100)])
def test_vllm_s_requests_without_seeds_draw_independently(device, requests, steps):
    ours = docs.definitions(SECTION)
    ours["random"] = random.Random(0)
    seeds = device.put(np.array([ours["seed_of"](SimpleNamespace(seed=None)) for _ in range(requests)]))
    arrays = [
        device.put(np.tile(ROW, (requests, 1))),
        *(device.put(np.full(requests, SETTINGS[each])) for each in "tkpm"),
    ]
    tokens = [device.get(ours["next_tokens"](*arrays, seeds, device.put(np.full(requests, n)))) for n in range(steps)]
    t, k, p, m = (SETTINGS[each] for each in "tkpm")
    left = np.where(min_p(softmax(ROW, t), m) > 0, ROW, -np.inf)
    expected = top_p(softmax(top_k(left, k), t), p)
    assert p_value(np.concatenate(tokens), expected) > SIGNIFICANCE
    at_once = device.get(sampling.probs(device.put(ROW), temperature=t, top_k=k, top_p=p, min_p=m))
    assert np.count_nonzero(at_once) > np.count_nonzero(expected), "these settings must tell the two orders apart"
    assert ours["seed_of"](SimpleNamespace(seed=0)) == 0


def test_a_draft_and_its_replacement_give_the_target_s_distribution(device):
    (draw_draft,), (draw_replacement,) = docs.calls(docs.section("sampling.md", "Seeds"))
    draft, target, count = np.array([0.7, 0.1, 0.1, 0.1]), np.array([0.1, 0.3, 0.3, 0.3]), 1000
    with np.errstate(divide="ignore"):
        shares = {"draft_logits": np.log(draft), "residual_logits": np.log(np.maximum(target - draft, 0))}
    names = {name: device.put(np.tile(each.astype(np.float32), (count, 1))) for name, each in shares.items()}
    drafts = run(device, draw_draft, n=3, **names)
    accepted = np.random.default_rng(0).random(count) < target[drafts] / draft[drafts]
    assert p_value(np.where(accepted, drafts, run(device, draw_replacement, n=3, **names)), target) > SIGNIFICANCE
    at_one_step = run(device, draw_draft.replace("draft", "residual"), n=3, **names)
    assert p_value(np.where(accepted, drafts, at_one_step), target) < SIGNIFICANCE
