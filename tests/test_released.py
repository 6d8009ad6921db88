"""What was released: the functions of 0.1.0, and the operators' schemas to 0.2.0."""

import inspect
import json
import pickle
import pkgutil
from pathlib import Path

import pytest

RELEASED = json.loads(Path(__file__).with_name("released.json").read_text())
CLASSES = {
    "dpsort.ValuesAndIndices": ("values", "indices"),
    "dpsort.KeysAndValues": ("keys", "values"),
    "dpsort.moe.WeightsAndIndices": ("weights", "indices"),
    "dpsort.moe.ProbsAndMask": ("probs", "mask"),
    "dpsort.moe.ScoresAndMask": ("scores", "mask"),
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

    assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.parametrize(("path", "fields"), CLASSES.items())
def test_released_results_keep_their_fields(path, fields):
    assert pkgutil.resolve_name(path)._fields == fields


def test_released_operators_keep_their_schemas():
    torch = pytest.importorskip("torch")
    import dpsort  # noqa: F401

    for schema in RELEASED["schemas"]:
        name = schema.removeprefix("dpsort::").partition("(")[0]
        assert str(getattr(torch.ops.dpsort, name).default._schema) == schema


def test_the_newest_operator_takes_every_parameter():
    pytest.importorskip("torch")
    from dpsort.frontends.torch.operators import OPERATORS
    from dpsort.frontends.torch.schemas import SCHEMAS
    from dpsort.ops.operation import OPERATIONS

    assert OPERATORS.keys() == SCHEMAS.keys()
    for name, operation in OPERATIONS.items():
        newest = OPERATORS.get(f"{name}_v2") or OPERATORS[name]
        taken = {*newest.positional, *newest.keywords, "out", "workspace"}
        if "columns" in taken:
            taken |= {"keys", "values"}
        assert {each.name for each in operation.parameters} <= taken, name
