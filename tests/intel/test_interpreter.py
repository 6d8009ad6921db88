"""Controls: the interpreter catches each kind of fault that it claims to, in a made-up kernel and in real ones."""

from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("dpctl", reason="needs the SYCL backend")

from benchmarks.distributions import generate
from dpsort.backends.source import entries_of
from dpsort.plans.builder import PlanBuilder
from dpsort.plans.c_types import U32, array, struct
from dpsort.plans.local_memory import LOCALS
from dpsort.plans.plan import Address, Kernel
from tests.intel import emulated
from tests.intel.emulated import EmulatedGpu, EmulatedPlace
from tests.intel.interpreter import KernelFault
from tests.intel.machine_code import machine_code, machine_codes
from tests.sort.checks import check_sort

pytestmark = pytest.mark.exhaustive
each_width = pytest.mark.parametrize("card", ["bmg", "dg2"])

FAULTS = {
    "past an array": "a global access out of bounds",
    "past local memory": "a local access out of bounds",
    "an odd address": "a misaligned access",
    "a changed input": "a write to an input",
    "junk in a result": "a result comes from something that was never written",
    "junk in an address": "an address comes from something that was never written",
    "junk in a branch": "a branch or an access depends on something that was never written",
    "two lanes store at one address": "a result comes from something that was never written",
    "no barrier": "a race in local memory",
    "half a barrier": "a barrier that some threads skip",
    "two groups store at one address": "groups share global memory through the L1",
}
"""In the order of the cases of faulty.hpp."""
SOUND = len(FAULTS)
LOCALS["Faulty"] = lambda threads: struct(words=array(U32, threads))


def plan_for(gpu, case):
    builder = PlanBuilder(gpu.facts)
    kernel = Kernel(str(Path(__file__).with_name("faulty.hpp")), "Faulty", (64,), 64)
    builder.launch(kernel, 2, fault=case, input=Address(1), result=Address(2), scratch=builder.scratch(256))
    return builder.finish("", "")


def run(card, case):
    gpu, result = EmulatedGpu(card), np.zeros((2, 64), np.uint32)
    gpu.run_on_host_arrays(gpu.load(plan_for(gpu, case)), [np.arange(64, dtype=np.uint32)], [result])
    return result


@each_width
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_caught(card, fault):
    with pytest.raises(KernelFault, match=FAULTS[fault]):
        run(card, list(FAULTS).index(fault))


@each_width
def test_every_thread_of_a_sound_kernel_runs(card):
    assert run(card, SOUND).tolist() == [[3 * (63 - thread) + group for thread in range(64)] for group in range(2)]


@pytest.mark.parametrize(("known", "unknown"), [(" add ", " dpas "), ("load.slm.d32", "load_quad.slm.d32")])
def test_an_unknown_instruction_stops_it(monkeypatch, known, unknown):
    def renamed(*arguments):
        return [code._replace(assembly=code.assembly.replace(known, unknown)) for code in machine_codes(*arguments)]

    monkeypatch.setattr(emulated, "machine_codes", renamed)
    with pytest.raises(KernelFault, match=f"an unknown instruction.*{unknown}"):
        run("bmg", SOUND)


def test_a_kernel_with_no_mark_for_resident_memory_is_noticed():
    (entry,) = entries_of(plan_for(EmulatedGpu("bmg"), SOUND))
    assert machine_code(entry, "bmg").makes_all_memory_resident
    assert not machine_code(entry, "bmg", ("Kernel::run(", "if (false) Kernel::run(")).makes_all_memory_resident


NARROW_OPAQUE = 'asm volatile("mov (M1_NM, 16) %0(0,0)<1> 0:ud" : "=rw"(zero));'


@pytest.mark.parametrize(
    ("card", "edit"),
    [
        ("pvc", ('"// opaque"', '""')),
        ("bmg", ('"// opaque"', '""')),
        ("dg2", (NARROW_OPAQUE, 'zero = 0; asm volatile("" : "+rw"(value));')),
        ("dg2", (NARROW_OPAQUE, 'zero = 0; asm volatile("// opaque" : "+rw"(value));')),
    ],
    ids=["empty-pvc", "empty-bmg", "empty-dg2", "half-dg2"],
)
def test_an_asm_that_loses_the_threads_id_is_caught(card, edit, monkeypatch):
    place = EmulatedPlace(card, edit).taking_numpy_arrays(monkeypatch)
    with pytest.raises(KernelFault, match=r"never written|a race in local memory|out of bounds"):
        check_sort(place, generate("normal", 1000, "float32"))


def test_arc_a_needs_no_right_value_from_its_asm(monkeypatch):
    """A compiler may lose that value where lanes diverge."""
    edit = (NARROW_OPAQUE, NARROW_OPAQUE.replace("0:ud", "0x55:ud"))
    place = EmulatedPlace("dg2", edit).taking_numpy_arrays(monkeypatch)
    check_sort(place, generate("normal", 1000, "float32"))


def test_a_missing_barrier_in_a_sort_is_caught(monkeypatch):
    edit = ("    barrier();\n    if (takes_part) inclusive +=", "    if (takes_part) inclusive +=")
    place = EmulatedPlace("bmg", edit).taking_numpy_arrays(monkeypatch)
    with pytest.raises(KernelFault, match=r"a race in local memory|never written"):
        check_sort(place, generate("normal", 1000, "float32"))
