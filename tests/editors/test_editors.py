"""The API as an editor, a type checker and `help` show it to a user."""

import ast
import importlib
import inspect
import pydoc
import subprocess
import sys

import numpy as np
import pytest

import dpsort
from tests.editors import stubs

FUNCTIONS = [
    f"dpsort.{module}.{name}".replace("dpsort.sorting.", "dpsort.").replace("dpsort.selection.", "dpsort.")
    for module in stubs.MODULES
    for name in importlib.import_module(f"dpsort.{module}").__all__
    if name.islower()
]

# Under --strict, an ignore that silences nothing is an error, so each one asserts that its line is refused.
PROGRAM = """
from typing import Any, assert_type
import numpy as np
import dpsort
{setup}

def first(result: dpsort.ValuesAndIndices) -> Any:
    return result.values

assert_type(dpsort.sort(x, axis=np.int64(0), descending=np.True_, nan="largest"), Array)
assert_type(dpsort.lexsort((x, x)), Array)
assert_type(dpsort.lexsort(x), Array)
values, indices = dpsort.top_k(x, np.int32(2), sorted="index")
assert_type(indices, Array)
assert_type(dpsort.sort_by_key(x, indices_of_x := dpsort.argsort(x)).values, Array)
assert_type(dpsort.sort_by_key(x, (indices_of_x, indices_of_x)).values, tuple[Array, Array])
assert_type(dpsort.quantile(x, [0.25, np.float32(0.5)], axis=(0, 1), interpolation="lower"), Array)
assert_type(dpsort.partition(x, np.array([0, 2])), Array)
assert_type(dpsort.unique(x), Array)
assert_type(dpsort.searchsorted(x, x), Array)
assert_type(dpsort.unique(x, return_counts=True), tuple[Array, ...])
assert_type(dpsort.moe.route(x, 2, score="sigmoid").weights, Array)
assert_type(dpsort.sampling.sample(x, seed=np.uint64(1), top_p=0.9), Array)
assert_type(dpsort.explain(dpsort.sort, x).path, str)
first(dpsort.kth_value(x, 1))

def refused(comm: Any) -> None:
    assert_type(dpsort.distributed.top_k(x, 2, comm).indices, Array)
    dpsort.distributed.sort(x, comm, transport="pigeon")  # type: ignore[call-overload]
    dpsort.sort(x, nan="frist")  # type: ignore[call-overload]
    dpsort.sort(x, dim=0)  # type: ignore[call-overload]
    dpsort.sort([3, 1])  # type: ignore[call-overload, type-var, unused-ignore]
    dpsort.top_k(x, 2.5)  # type: ignore[call-overload]
    dpsort.top_k(x, 2, method="onesweep")  # type: ignore[call-overload]
    dpsort.median(x, nan="last")  # type: ignore[call-overload]
"""
SETUPS = {
    "numpy": "from numpy.typing import NDArray\nArray = NDArray[Any]\nx: NDArray[np.float32] = np.ones((3, 4), 'f')",
    "torch": "import torch\nfrom torch import Tensor as Array\nx = torch.ones(3, 4)",
    "jax": "import jax\nfrom jax import Array\nx = jax.numpy.ones((3, 4))",
}


def _meaning(stub):
    """The formatter sorts imports and may change a docstring's indent."""
    tree = ast.parse(stub)
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str):
            node.value.value = inspect.cleandoc(node.value.value)
    return [ast.unparse(each) for each in tree.body if not isinstance(each, ast.ImportFrom)]


@pytest.mark.parametrize("module", stubs.MODULES)
def test_the_stubs_are_up_to_date(module):
    written = stubs.path_of(module).read_text()
    assert _meaning(written) == _meaning(stubs.stub_of(module)), "run python -m tests.editors.stubs"


@pytest.mark.parametrize(
    "library", ["numpy", *(pytest.param(each, marks=pytest.mark.exhaustive) for each in ("torch", "jax"))]
)
def test_a_users_program_has_its_types(library, tmp_path):
    pytest.importorskip("mypy")
    pytest.importorskip(library)
    (tmp_path / "program.py").write_text(PROGRAM.format(setup=SETUPS[library]))
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "program.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert checked.returncode == 0, checked.stdout + checked.stderr


@pytest.mark.only("numpy")
def test_what_the_types_allow_runs(place):
    names = {}
    exec(PROGRAM.format(setup=SETUPS["numpy"]), names)
    assert names["indices"].tolist() == [[0, 1]] * 3


def test_an_editor_finds_every_signature_and_docstring(tmp_path):
    jedi = pytest.importorskip("jedi")
    project, environment = jedi.Project(tmp_path), jedi.InterpreterEnvironment()
    for path in FUNCTIONS:
        function = pydoc.locate(path)
        script = jedi.Script(f"import dpsort\n{path}(", project=project, environment=environment)
        signature = script.get_signatures()[0]
        assert [each.name for each in signature.params] == list(inspect.signature(function).parameters), path
        assert signature.docstring(raw=True) == inspect.getdoc(function), path


def test_help_shows_nothing_of_the_engine():
    for path in FUNCTIONS:
        assert "Annotated" not in pydoc.render_doc(pydoc.locate(path)), path
    assert "top_k(x, /, k, *, axis=-1, " in pydoc.plain(pydoc.render_doc(dpsort.top_k))


def test_dir_shows_the_public_names_alone():
    assert {name for name in dir(dpsort) if name[0] != "_"} == {*dpsort.__all__, "statistics"}
    for module in (dpsort.attention, dpsort.moe, dpsort.sampling, dpsort.statistics):
        assert {name for name in dir(module) if name[0] != "_"} == set(module.__all__)


@pytest.mark.only("numpy")
def test_a_plans_repr_is_one_line(place):
    plan = dpsort.explain(dpsort.argsort, dpsort.ArraySpec((10**7,), "float32"))
    assert plan.path in repr(plan)
    assert len(repr(plan)) < 120 + len(plan.device)


@pytest.mark.parametrize(
    ("call", "ending"),
    [
        (lambda x: dpsort.sort(x, dim=0), "'dim'; use axis"),
        (lambda x: dpsort.top_k(x, 1, largest=False), 'mode="smallest"'),
        (lambda x: dpsort.argsort(x, kind="stable"), "method names an algorithm"),
        (lambda x: dpsort.quantile(x, 0.5, method="lower"), "'method'; use interpolation"),
        (lambda x: dpsort.median(x, keepdim=True), "use keepdims"),
        (lambda x: dpsort.isin(x, x, dim=0), "unexpected keyword argument 'dim'"),  # It has no axis to point to.
    ],
)
def test_another_librarys_keyword_is_answered_with_ours(call, ending):
    with pytest.raises(TypeError, match=f"{ending}$"):
        call(np.zeros(3))
