"""What was released: the functions of 0.1.0, where they are imported from, and the operators' schemas to 0.2.0."""

import inspect
import json
import pickle
import pkgutil
from pathlib import Path

import pytest

RELEASED = json.loads(Path(__file__).with_name("released.json").read_text())
CLASSES = {
    "dpsort.results.ValuesAndIndices": ("values", "indices"),
    "dpsort.results.KeysAndValues": ("keys", "values"),
    "dpsort.moe.results.WeightsAndIndices": ("weights", "indices"),
    "dpsort.moe.results.ProbsAndMask": ("probs", "mask"),
    "dpsort.moe.results.ScoresAndMask": ("scores", "mask"),
}


def _positional(parameters):
    return [each.name for each in parameters.values() if each.kind <= each.POSITIONAL_OR_KEYWORD]


@pytest.mark.parametrize("path", RELEASED["signatures"])
def test_a_released_call_still_binds(path):
    function = pkgutil.resolve_name(path)
    now = inspect.signature(function).parameters
    then = inspect.signature(eval(f"lambda {RELEASED['signatures'][path][1:-1]}: None")).parameters
    assert _positional(now) == _positional(then)
    for name, parameter in then.items():
        assert now[name].default == parameter.default
        assert now[name].kind in (parameter.kind, parameter.POSITIONAL_OR_KEYWORD)
    assert all(now[name].default is not inspect.Parameter.empty for name in now.keys() - then.keys())

    package = "dpsort.moe" if ".moe." in path else "dpsort.attention" if ".attention." in path else "dpsort"
    assert pkgutil.resolve_name(f"{package}.{function.__name__}") is function
    assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.parametrize(("path", "fields"), CLASSES.items())
def test_released_results_keep_their_fields(path, fields):
    assert pkgutil.resolve_name(path)._fields == fields


def test_released_operators_keep_their_schemas():
    torch = pytest.importorskip("torch")
    import dpsort.torch_ops  # noqa: F401

    for schema in RELEASED["schemas"]:
        name = schema.removeprefix("dpsort::").partition("(")[0]
        assert str(getattr(torch.ops.dpsort, name).default._schema) == schema
