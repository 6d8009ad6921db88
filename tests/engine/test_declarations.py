"""A launch that drops, cuts or mistypes an argument, or mistakes a struct's size, never reaches a device."""

import itertools
import math
from dataclasses import replace

import pytest

import dpsort
from benchmarks.cached import cached
from dpsort.backends.declarations import kernel_declarations
from dpsort.backends.source import entries_of
from dpsort.plans import structs
from dpsort.plans.arguments import NULL, UNUSED, i64, signed, u64, unsigned
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.c_types import U8, U32, U64, CType, array, struct
from dpsort.plans.local_memory import LOCALS
from dpsort.plans.plan import Address, Kernel
from tests.engine.test_new_sizes import CALLS
from tests.intel import devices, tools
from tests.support import samples
from tests.support.planning import H100, NVIDIA, Shaped, plan_on

HEADER = """
namespace dpsort {
enum class Mode : u32 { kOne, kOther };
struct Pair { u8 small; i16 signed_small; };
struct Shared { u32* target; };
template <u32 Words>
struct Probe {
  struct Params : Shared { bool flag; u32 count; i64 stride; float scale; Mode mode; Pair pairs[2]; };
  struct Local { u8 first; u64 words[Words]; };
  static void run(const Params&, Local&) {}
};
}
"""
PAIR = {"small": unsigned(1, 255), "signed_small": signed(2, -1)}
ARGUMENTS = {"target": Address(1), "flag": True, "count": 7, "stride": i64(-8), "scale": 0.5, "mode": 1}
ARGUMENTS["pairs"] = [PAIR, PAIR]
FACTS = {"cuda": H100, "sycl": devices.PVC}


def compile_plan(plan, backend):
    (entry,) = entries_of(plan)
    if backend == "cuda":
        compiler = pytest.importorskip("dpsort.backends.cuda.compiler").Nvrtc(90)
    else:
        device = tools.cpu_queue().sycl_device
        compiler = pytest.importorskip("dpsort.backends.sycl.compiler").Dpcpp(device, for_cpu=False)
    job = compiler.job([entry])
    return cached(compiler.key(entry), lambda: job.function(*job.arguments)[0])


@pytest.fixture
def probe(tmp_path, monkeypatch):
    """Plans a launch with some arguments changed. None drops one."""
    (tmp_path / "probe.hpp").write_text(HEADER)
    monkeypatch.setitem(LOCALS, "Probe", lambda words: struct(first=U8, words=array(U64, words)))

    def plan(backend="cuda", compiled_in=(), **changes):
        builder, kernel = PlanBuilder(FACTS[backend]), Kernel(str(tmp_path / "probe.hpp"), "Probe", (3,), 32)
        given = {name: each for name, each in (ARGUMENTS | changes).items() if each is not None}
        builder.launch(kernel, 1, compiled_in, **given)
        return builder.finish("", "")

    return plan


@pytest.mark.parametrize("backend", FACTS)
def test_unused_fields_compile_and_take_no_words(probe, backend):
    plan = probe(backend, ("count",), target=NULL, scale=UNUSED, pairs=[UNUSED, PAIR | {"small": UNUSED}])
    assert plan.launches[0].fields == ("target", "flag", "stride", "mode", "pairs[1].signed_small")
    assert plan.launches[0].words == (0, 1, 2**64 - 8, 1, 2**64 - 1)
    assert compile_plan(plan, backend)
    assert compile_plan(probe(backend, pairs=UNUSED), backend)


@pytest.mark.parametrize("backend", FACTS)
@pytest.mark.parametrize(
    ("changes", "given"),
    [({"count": None}, 9), ({"target": None}, 9), ({"pairs": [PAIR]}, 8), ({"pairs": [UNUSED, {"small": UNUSED}]}, 9)],
    ids=["a scalar", "a base's", "an array's item", "a nested one"],
)
def test_a_dropped_field_fails_to_compile(probe, backend, changes, given):
    with pytest.raises(RuntimeError, match=rf"(?s)must give each field.*\b10U?, (InLaunch=)?{given}U?\b"):
        compile_plan(probe(backend, **changes), backend)


@pytest.mark.parametrize("backend", FACTS)
def test_a_field_of_another_type_fails_to_compile(probe, backend):
    wrong = {"target": 0, "flag": 2, "count": Address(1), "stride": u64(8), "scale": 1, "mode": 1.0}
    with pytest.raises(RuntimeError) as caught:
        compile_plan(probe(backend, ("flag",), **wrong, pairs=[PAIR | {"small": 256}, PAIR]), backend)
    stated = ("target as u32", "flag as u32", "count as Address", "stride as u64", "scale as u32", "mode as float")
    for each in (*stated, "pairs[0].small as u32"):
        assert f"the plan passes {each}" in str(caught.value)
    assert "the plan passes pairs[1]" not in str(caught.value)


@pytest.mark.parametrize("compiled_in", [(), ("count",)])
@pytest.mark.parametrize(("typed", "size"), list(itertools.product((unsigned, signed), (1, 2, 4, 8))))
def test_a_value_must_fit_its_type(probe, typed, size, compiled_in):
    low = -(2 ** (8 * size - 1)) if typed is signed else 0
    high = low + 2 ** (8 * size) - 1
    for value in (low, high):
        (launch,) = probe("cuda", compiled_in, count=typed(size, value)).launches
        assert (launch.kernel.constants[0].word if compiled_in else launch.words[2]) == value % 2**64
    for value in (low - 1, high + 1, 1.0):
        with pytest.raises(ValueError, match=f"pass {value} to Probe as count, which takes integers from {low} to"):
            probe("cuda", compiled_in, count=typed(size, value))


@pytest.mark.parametrize("value", [-1, 2**32])
def test_a_plain_integer_has_32_bits(probe, value):
    with pytest.raises(ValueError, match="from 0 to 4294967295"):
        probe(count=value)


def test_what_is_no_argument_is_named(probe):
    with pytest.raises(TypeError, match=r"argument pairs\[0\] is None"):
        probe(pairs=[None, PAIR])


def test_bytes_past_4_gib_are_counted_with_no_cut_argument():
    assert plan_on(H100, dpsort.sort, Shaped((2**32,), "uint8")).path == "counting"


@pytest.mark.parametrize("backend", FACTS)
@pytest.mark.parametrize("size", [24, 40])
def test_local_memory_must_be_exact(probe, backend, size):
    plan = probe(backend)
    (launch,) = plan.launches
    assert launch.kernel.local_bytes == 32
    wrong = replace(plan, launches=(launch._replace(kernel=replace(launch.kernel, static_bytes=size)),))
    with pytest.raises(RuntimeError, match=rf"(?s)plans/local_memory\.py.*\b32(ULL)?, (InPlan=)?{size}"):
        compile_plan(wrong, backend)


def test_a_wrong_size_of_a_struct_in_scratch_fails_to_compile(monkeypatch):
    monkeypatch.setitem(structs.ASSERTED, "core/indexed_key.hpp", {"IndexedKey<u32>": CType(12, U32.alignment)})
    with pytest.raises(RuntimeError, match=r"plans/structs\.py"):
        compile_plan(plan_on(H100, dpsort.top_k, samples.floats(9, 20), 2), "cuda")


CARDS = {"T4": NVIDIA[75], "H100": H100, "PVC": devices.PVC, "Arc A": devices.ARC_A}
CARDS["CPU"] = replace(devices.PVC, family="cpu", architecture="", compute_units=2, local_bytes=256 << 10)


@pytest.mark.parametrize(
    "card", [pytest.param(each, marks=[pytest.mark.exhaustive] * (each != "H100")) for each in CARDS]
)
def test_the_plans_of_every_operation_agree_with_the_headers(card, tmp_path):
    """One compilation checks the declarations of all the kernels, and makes the code of none."""
    facts = CARDS[card]
    calls = [make(math.ceil(9**power), 2**power) for make in CALLS.values() for power in range(2, 10)]
    entries = samples.entries_for(facts, [*itertools.chain(*samples.FAMILIES.values()), *calls])
    assert len(entries) > 100
    lines = [f'#include "{header}"' for entry in entries for header in entry.kernel.headers]
    declarations = dict.fromkeys(kernel_declarations(*entry) for entry in entries)
    lines += [f"namespace dpsort::entry_{number} {{ {each} }}" for number, each in enumerate(declarations)]
    (tmp_path / "all.hpp").write_text("\n".join([*lines, '#include "layout/zero.hpp"']))
    builder = PlanBuilder(facts)
    builder.launch(Kernel(str(tmp_path / "all.hpp"), "Zero", (32,), 32), 1, target=NULL, vectors=u64(0), times=NULL)
    assert compile_plan(builder.finish("", ""), facts.backend)
