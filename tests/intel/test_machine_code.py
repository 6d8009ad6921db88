"""Every kernel through DPC++ to SPIR-V, and through ocloc to the machine code of PVC and DG2."""

from dataclasses import replace

import pytest

pytest.importorskip("dpctl", reason="needs the SYCL backend")

import dpsort
from dpsort.backends.source import DEVICE_CODE
from dpsort.backends.sycl.bindings import runtime
from dpsort.plans.tuning import forced
from dpsort.plans.tuning.esimd import TABLE as ESIMD_TABLE
from tests.intel import tools
from tests.intel.devices import ARC_A, PVC, PVC_OPENCL
from tests.intel.offline import machine_code, optional_features, spirv
from tests.intel.samples import FAMILIES, LONG, sample_entries
from tests.support.planning import Shaped, entries_of, plan_on

TARGETS = {"pvc": PVC, "dg2-g10": ARC_A}

# The widest keys and values of each row of the tile tables.
COLUMNS = [("float32",), ("float32", "uint32"), ("float64", "uint32"), ("float64", "uint64"), ("float64", "complex128")]


def histogram_and_sweep(dtypes, method, length=LONG):
    function = dpsort.sort if len(dtypes) == 1 else dpsort.sort_by_key
    plan = plan_on(PVC, function, *(Shaped((length,), dtype) for dtype in dtypes), method=method)
    _, histogram, _, sweep = entries_of(plan)
    return histogram, sweep


def test_the_samples_leave_out_no_gpu_kernel():
    sampled = {entry.kernel.header for family in FAMILIES for entry in sample_entries(family, PVC)}
    headers = {str(path.relative_to(DEVICE_CODE)): path.read_text() for path in DEVICE_CODE.rglob("*.hpp")}
    kernels = {name for name, text in headers.items() if "static void run(" in text.replace("DPSORT_INLINE ", "")}
    assert {name for name in kernels if "/serial" not in name} <= sampled


@pytest.mark.parametrize(
    ("family", "target"),
    [(family, target) for family in FAMILIES for target in TARGETS if family != "esimd" or target == "pvc"],
)
def test_kernels_compile_and_need_no_optional_feature(family, target):
    for entry in sample_entries(family, TARGETS[target]):
        assert optional_features(spirv(entry)) == set(), entry.kernel.type_name
        lanes = machine_code(entry, target).lanes
        assert entry.kernel.explicit_simd or entry.kernel.threads == 1 or lanes == 32, entry.kernel.type_name


@pytest.mark.parametrize(
    ("method", "dtypes"),
    [*(("onesweep", dtypes) for dtypes in COLUMNS), *(("esimd", dtypes) for dtypes in COLUMNS[:-1])],
    ids=str,
)
def test_histograms_and_sweeps_spill_nothing_on_pvc(method, dtypes):
    for entry in histogram_and_sweep(dtypes, method):
        code = machine_code(entry, "pvc")
        assert (code.spilled_bytes, code.private_bytes) == (0, 0), entry.kernel.type_name


@pytest.mark.parametrize("facts", [PVC, PVC_OPENCL], ids=["persistent", "tickets"])
def test_the_sweep_nearest_to_spilling(facts):
    sweep = entries_of(plan_on(facts, dpsort.sort, Shaped((LONG,), "int16"), method="onesweep"))[-1]
    assert machine_code(sweep, "pvc").spilled_bytes == 0


def test_a_tile_that_spills_is_noticed():
    with forced(replace(ESIMD_TABLE["pvc"], sweep_items={4: 992})):
        _, sweep = histogram_and_sweep(["uint8"], "esimd")
    assert machine_code(sweep, "pvc").spilled_bytes > 0


def test_64_bit_status_words_compile_and_declare_their_atomics():
    _, sweep = histogram_and_sweep(["float32"], "onesweep", 2**30 + 1)
    assert optional_features(spirv(sweep)) == {"atomic64"}
    _, explicit_sweep = histogram_and_sweep(["float32"], "esimd", 2**30 + 1)
    assert [machine_code(each, "pvc").spilled_bytes for each in (sweep, explicit_sweep)] == [0, 0]


def test_esimd_kernels_ask_the_driver_for_its_vector_back_end():
    entry = sample_entries("sort", PVC)[0]
    queue, module = tools.cpu_queue(), spirv(entry)
    assert runtime.load_kernel(queue, module, entry.symbol, False, False, "weakly_parallel")
    with pytest.raises(RuntimeError, match=r"-vc-codegen|INVALID_VALUE"):  # The CPU driver refuses the option.
        runtime.load_kernel(queue, module, entry.symbol, False, True, "weakly_parallel")
