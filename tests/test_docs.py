"""The manual: its examples run as they are written, and it names all that is public."""

import doctest
import importlib
import inspect
import re
import subprocess
import sys

import numpy as np
import pytest

import dpsort
from dpsort.plans import sort
from dpsort.plans.select import dispatch
from tests.editors import stubs
from tests.support import docs

ROOT = docs.FOLDER.parent
PACKAGE = ROOT / "src/dpsort"
PAGES = {str(path.relative_to(docs.FOLDER)): path.read_text() for path in sorted(docs.FOLDER.rglob("*.md"))}


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if docs.blocks(text, "pycon")])
def test_examples_print_what_the_page_shows(page):
    examples = doctest.DocTestParser().get_doctest("\n".join(docs.blocks(PAGES[page], "pycon")), {}, page, page, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(examples)
    assert (failed, attempted > 0) == (0, True)


def on_host(array):
    return np.array(array.tolist())


@pytest.mark.parametrize(
    ("heading", "module"),
    [("dpnp", "dpnp"), ("CuPy", "cupy"), ("PyTorch", "torch"), ("JAX", "jax"), ("NumPy", "numpy")],
)
def test_first_programs(heading, module):
    pytest.importorskip(module)
    names = docs.definitions(docs.section("first-programs.md", heading))
    x, values, indices = (on_host(names[each]) for each in ("x", "values", "indices"))
    np.testing.assert_array_equal(indices, np.argsort(-x, stable=True)[..., :10])
    np.testing.assert_array_equal(values, np.take_along_axis(x, indices, -1))


def test_the_example_of_patch():
    pytest.importorskip("torch")
    names = docs.definitions(docs.opening("moving.md"))
    np.testing.assert_array_equal(on_host(names["values"]), np.sort(on_host(names["x"])))


def test_the_example_of_transforms():
    pytest.importorskip("jax")
    names = docs.definitions(docs.opening("frameworks.md"))
    x = on_host(names["x"])
    np.testing.assert_array_equal(on_host(names["gradients"]), x >= np.sort(x)[:, -10:-9])


def test_the_example_of_many_gpus_on_one_rank():
    pytest.importorskip("mpi4py")
    # MPI can't be stopped and started again, so it gets a process of its own.
    (program,) = docs.blocks(docs.opening("distributed.md"), "python")
    report = "print((ordered == np.sort(part)).all(), np.isclose(median, np.median(part)))"
    result = subprocess.run([sys.executable, "-c", program + report], capture_output=True, text=True)
    assert result.stdout == "True True\n", result.stderr


def test_the_reference_has_every_public_name(tmp_path):
    pytest.importorskip("mkdocstrings")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr

    public = {f"dpsort.{name}" for name in dpsort.__all__ if not inspect.ismodule(getattr(dpsort, name))}
    for module in (importlib.import_module(f"dpsort.{each}") for each in stubs.MODULES):
        own = [name for name in module.__all__ if getattr(dpsort, name, None) is not getattr(module, name)]
        public |= {f"{module.__name__}.{name}" for name in own}
    page = (tmp_path / "reference.html").read_text()
    assert public - set(re.findall(r'<h3 id="(.+?)"', page)) == set()


def test_every_method_is_shown():
    for page, methods in (("sorting.md", sort.METHODS), ("selecting.md", dispatch.METHODS)):
        assert [each for each in methods if f'"{each}"' not in PAGES[page]] == []


def test_every_environment_variable_is_shown():
    read = {name for path in PACKAGE.rglob("*.py") for name in re.findall(r'"(DPSORT_\w+)"', path.read_text())}
    assert read >= {"DPSORT_DEVICE", "DPSORT_TRACE"}
    assert read - set(re.findall(r"DPSORT_\w+", "".join(PAGES.values()))) == set()


def test_the_files_that_the_pages_name_exist():
    named = re.findall(r"`([\w.]+/[\w./]+\.(?:py|pyx|hpp|cuh|json))`", "".join(PAGES.values()))
    assert "engine/calls.pyx" in named
    folders = (ROOT, PACKAGE, ROOT / "tests/intel/driver")
    assert [each for each in named if not any((folder / each).exists() for folder in folders)] == []


def anchors_of(path):
    headings = re.findall(r"^#+ (.+)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.mark.parametrize("file", ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"])
def test_links_from_outside_the_manual(file):
    """MkDocs checks those within it."""
    links = re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", (ROOT / file).read_text())
    assert links
    assert [path for path, _ in links if not (ROOT / path).exists()] == []
    assert [(path, anchor) for path, anchor in links if anchor and anchor not in anchors_of(ROOT / path)] == []
