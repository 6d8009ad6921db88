"""Clang compiles one of each kernel for an Intel GPU, and what it compiles for the CPU gives the right results."""

import struct
import uuid

import pytest

pytest.importorskip("dpctl", reason="needs the SYCL backend")

import dpsort
from benchmarks.distributions import generate
from dpsort.backends.compiling.compiler import Job
from dpsort.backends.compiling.scheduler import compile_kernels
from dpsort.backends.discovery import device_for_host_arrays
from dpsort.backends.source import entries_of
from dpsort.backends.sycl import compiler
from dpsort.backends.sycl.spirv import declarations, odd_integer_widths
from dpsort.engine.calls import forget
from dpsort.plans.tuning import forced, select, short_rows, sort
from tests.intel import tools
from tests.intel.devices import PVC
from tests.open_compiler.clang import Clang
from tests.select.checks import expected_indices
from tests.support import samples
from tests.support.reference import assert_same_bits, stable_argsort

pytestmark = pytest.mark.exhaustive

_OP_ENTRY_POINT, _OP_DECORATE = 15, 71
_LINKAGE, _IMPORT = 41, 1


@pytest.fixture(scope="module")
def clang(tmp_path_factory):
    return Clang(tmp_path_factory.mktemp("clang"))


@pytest.fixture
def compiled(clang, monkeypatch):
    """Puts clang in DPC++'s place, and lists the symbols that it compiles."""
    symbols, run = [], str(uuid.uuid4())

    def job(self, entries):
        symbols.extend(entry.symbol for entry in entries)
        modules = [clang.spirv(compiler.sycl_source(each), self._options(each), each.symbol) for each in entries]
        return Job(list, (modules,))

    monkeypatch.setattr(compiler.Dpcpp, "job", job)
    # Under a key that is new each time, so that DPC++'s kernels are neither used nor replaced.
    monkeypatch.setattr(compiler.Dpcpp, "key", lambda _, entry: (compiler.sycl_source(entry), run))
    return symbols


@pytest.fixture
def _on_the_cpu(monkeypatch):
    """With a GPU's tuning, since the CPU's own uses no sub-groups, and with no kernel left from DPC++ or for it."""
    tools.cpu_queue()
    monkeypatch.setenv("DPSORT_DEVICE", "opencl:cpu")
    monkeypatch.setattr(device_for_host_arrays("opencl:cpu"), "_loaded", {})
    forget()
    with forced(sort.TABLE["xe-integrated"], select.TABLE["xe-integrated"], short_rows.TABLE["xe-integrated"]):
        yield
    forget()


def entry_points_and_missing_functions(module):
    def text(words):
        return struct.pack(f"{len(words)}I", *words).split(b"\0")[0].decode()

    found = list(declarations(module))
    decorations = (operands for opcode, operands in found if opcode == _OP_DECORATE)
    imports = [text(each[2:]) for each in decorations if (each[1], each[-1]) == (_LINKAGE, _IMPORT)]
    entry_points = [text(operands[2:]) for opcode, operands in found if opcode == _OP_ENTRY_POINT]
    return entry_points, [name for name in imports if not name.startswith("__spirv_BuiltIn")]


@pytest.mark.parametrize("family", samples.FAMILIES)
def test_one_of_each_kernel_compiles_for_a_gpu(family, compiled):
    entries = samples.one_of_each_kernel(PVC, samples.FAMILIES[family])
    entries = [entry for entry in entries if not entry.kernel.explicit_simd]
    modules = compile_kernels(compiler.Dpcpp(None, for_cpu=False), entries)
    for entry, module in zip(entries, modules, strict=True):
        assert not odd_integer_widths(module)
        assert entry_points_and_missing_functions(module) == ([f"__sycl_kernel_{entry.symbol}"], [])
    assert len(compiled) == len(entries) > 0


def test_a_function_that_nothing_defines_is_noticed(clang):
    (entry,) = samples.entries_for(PVC, [samples.call(dpsort.sort, samples.floats(2))])
    source = compiler.sycl_source(entry).replace("Kernel::run(", "void absent(); absent(); Kernel::run(")
    assert entry_points_and_missing_functions(clang.spirv(source, [], entry.symbol))[1] == ["absent"]


def symbols_of(function, *arguments, **options):
    return sorted(entry.symbol for entry in entries_of(dpsort.explain(function, *arguments, **options)))


@pytest.mark.usefixtures("_on_the_cpu")
def test_a_sort(compiled):
    x = generate("nans_and_zeros", 30_011, "float32")
    values, indices = dpsort.sort_with_indices(x, method="onesweep")
    assert_same_bits(indices, stable_argsort(x))
    assert_same_bits(values, x[stable_argsort(x)])
    assert sorted(compiled) == symbols_of(dpsort.sort_with_indices, x, method="onesweep")


@pytest.mark.usefixtures("_on_the_cpu")
def test_a_top_k(compiled):
    x = generate("nans_and_zeros", (1, 40_000), "float32")
    values, indices = dpsort.top_k(x, 500, method="gvr", index_dtype="int64")
    assert_same_bits(indices, expected_indices(x, 500))
    assert_same_bits(values, x[0][expected_indices(x, 500)])
    assert sorted(compiled) == symbols_of(dpsort.top_k, x, 500, method="gvr", index_dtype="int64")
