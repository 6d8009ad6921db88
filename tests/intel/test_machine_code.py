"""Kernels through DPC++ to SPIR-V, and through Intel's driver to the machine code of PVC, Arc A and Arc B."""

import itertools
from dataclasses import replace

import pytest

pytest.importorskip("dpctl", reason="needs the SYCL backend")

import dpsort
from dpsort.backends.compiling.scheduler import compile_kernels
from dpsort.backends.source import DEVICE_CODE, entries_of
from dpsort.backends.sycl import compiler
from dpsort.plans.tuning import forced
from dpsort.plans.tuning.esimd import TABLE as ESIMD_TABLE
from tests.intel import tools
from tests.intel.devices import ARC_A, ARC_B, PVC, PVC_OPENCL
from tests.intel.machine_code import machine_code, machine_codes
from tests.support import samples
from tests.support.planning import NVIDIA, Shaped, plan_on
from tests.support.samples import LONG

pytestmark = pytest.mark.timeout(1200)  # One test compiles dozens of kernels, on cores that other workers share.
exhaustive = pytest.mark.exhaustive

CARDS = {"pvc": PVC, "dg2": ARC_A, "bmg": ARC_B}
SPILL_LIMITS = {"pvc": 256, "dg2": 1024, "bmg": 256}
ALL_FAMILIES = list(itertools.chain(*samples.FAMILIES.values()))

# The widest keys and values of each row of the tile tables.
COLUMNS = [("float32",), ("float32", "uint32"), ("float64", "uint32"), ("float64", "uint64"), ("float64", "complex128")]


def histogram_and_sweep(dtypes, method, length=LONG):
    function = dpsort.sort if len(dtypes) == 1 else dpsort.sort_by_key
    plan = plan_on(PVC, function, *(Shaped((length,), dtype) for dtype in dtypes), method=method)
    _, histogram, _, sweep = entries_of(plan)
    return histogram, sweep


def plain_entries(card):
    """With those of the partition sort, where `auto` keeps that for wider keys."""
    calls = list(samples.plain_calls("float32"))
    swept = [each for each in calls if each.plan(CARDS[card]).path == "onesweep"]
    return samples.entries_for(CARDS[card], calls + [each._replace(options={"method": "partition"}) for each in swept])


def test_the_samples_leave_out_no_gpu_kernel():
    headers = {str(path.relative_to(DEVICE_CODE)): path.read_text() for path in DEVICE_CODE.rglob("*.hpp")}
    kernels = {name for name, text in headers.items() if "static void run(" in text.replace("DPSORT_INLINE ", "")}
    for facts in (*CARDS.values(), *NVIDIA.values()):
        entries = samples.entries_for(facts, ALL_FAMILIES) + samples.entries_for(PVC, samples.ESIMD)
        launched = {header for entry in entries for header in entry.kernel.headers}
        unused = {"core/epilogue.hpp"} if facts.backend == "sycl" else set()
        assert {name for name in kernels if "/serial" not in name} - launched == unused


@exhaustive
@pytest.mark.parametrize("card", CARDS)
def test_the_kernels_of_plain_calls_hardly_spill(card):
    entries = plain_entries(card)
    codes = zip(entries, machine_codes(entries, card), strict=True)
    spills = {entry.kernel.type_name: code.spilled_bytes for entry, code in codes}
    assert {name: size for name, size in spills.items() if size >= SPILL_LIMITS[card]} == {}


@exhaustive
@pytest.mark.parametrize("card", CARDS)
def test_each_value_of_each_template_parameter_compiles_and_needs_no_optional_feature(card):
    """Each card gets all of its own tiles, and a third of the key types. The tests of the driver build the families."""
    facts, key_types = CARDS[card], samples.KEY_TYPES[list(CARDS).index(card) :: len(CARDS)]
    built = plain_entries(card) + samples.entries_for(facts, ALL_FAMILIES)
    huge = set(samples.all_entries(facts, key_types)) - set(samples.all_entries(facts, key_types, huge=False))
    entries = built + samples.covering(samples.all_entries(facts, key_types), built)
    for entry, code in zip(entries, machine_codes(entries, card), strict=True):
        kernel = entry.kernel
        assert code.optional_features <= ({"atomic64"} if entry in huge else set()), kernel.type_name
        assert code.setting("simd_size") == 32, kernel.type_name
        assert code.setting("grf_count") == (256 if kernel.double_registers else 128), kernel.type_name
        assert code.makes_all_memory_resident, kernel.type_name


@exhaustive
@pytest.mark.parametrize(
    ("method", "dtypes"),
    [*(("onesweep", dtypes) for dtypes in COLUMNS), *(("esimd", dtypes) for dtypes in COLUMNS[:-1])],
    ids=str,
)
def test_histograms_and_sweeps_spill_nothing_on_pvc(method, dtypes):
    codes = machine_codes(histogram_and_sweep(dtypes, method), "pvc")
    assert [(code.spilled_bytes, code.private_bytes) for code in codes] == [(0, 0)] * 2


@exhaustive
@pytest.mark.parametrize("facts", [PVC, PVC_OPENCL], ids=["persistent", "tickets"])
def test_the_sweep_nearest_to_spilling(facts):
    sweep = entries_of(plan_on(facts, dpsort.sort, Shaped((LONG,), "int16"), method="onesweep"))[-1]
    assert machine_code(sweep, "pvc").spilled_bytes == 0


@exhaustive
def test_a_tile_that_spills_is_noticed():
    with forced(replace(ESIMD_TABLE["pvc"], sweep_items={4: 992})):
        _, sweep = histogram_and_sweep(["uint8"], "esimd")
    assert machine_code(sweep, "pvc").spilled_bytes > 0


@exhaustive
def test_64_bit_status_words_compile_and_declare_their_atomics():
    _, sweep = histogram_and_sweep(["float32"], "onesweep", 2**30 + 1)
    assert machine_code(sweep, "pvc").optional_features == {"atomic64"}
    _, explicit_sweep = histogram_and_sweep(["float32"], "esimd", 2**30 + 1)
    assert [machine_code(each, "pvc").spilled_bytes for each in (sweep, explicit_sweep)] == [0, 0]


def test_integers_that_would_crash_the_driver_are_refused(monkeypatch):
    (entry,) = entries_of(plan_on(PVC, dpsort.sort, samples.floats(9)))
    narrow = "*global_pointer<u32>(given.words[0]) = Four(given.words[1]) / Four(lane_id());"
    narrow = f"using Four = unsigned _BitInt(4); {narrow}"
    source = compiler.sycl_source(entry).replace("Kernel::run(unpack", f"{narrow} Kernel::run(unpack")
    monkeypatch.setattr(compiler, "sycl_source", lambda _: source)
    with pytest.raises(RuntimeError, match=r"integers of \[4\] bits into dpsort_TinySort"):
        compile_kernels(compiler.Dpcpp(tools.cpu_queue().sycl_device, for_cpu=False), [entry])
