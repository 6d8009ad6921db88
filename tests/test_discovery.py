"""Which device host arrays go to, beside NVIDIA GPUs that a stand-in for the driver describes."""

import os
from types import SimpleNamespace

import numpy as np
import pytest

import dpsort
from dpsort import messages
from dpsort.backends import discovery
from dpsort.cli.info import print_info
from dpsort.engine.calls import forget
from tests.support.planning import NVIDIA

gpus = pytest.importorskip("dpsort.backends.cuda.gpus")
NOT_INITIALIZED = gpus.driver.CUresult.CUDA_ERROR_NOT_INITIALIZED


@pytest.fixture
def machine(monkeypatch):
    state = SimpleNamespace(architectures=[90], driver=13_000, nvrtc=(13, 0), current=None, owner=os.getpid())

    def cuInit(_):
        return (0 if os.getpid() == state.owner else NOT_INITIALIZED,)

    def attribute(which, ordinal):
        return 0, divmod(state.architectures[ordinal], 10)[which.name.endswith("MINOR")]

    driver = SimpleNamespace(
        CUdevice_attribute=gpus.driver.CUdevice_attribute,
        cuInit=cuInit,
        cuDriverGetVersion=lambda: (0, state.driver),
        cuDeviceGetCount=lambda: (0, len(state.architectures)),
        cuDeviceGet=lambda ordinal: (0, ordinal),
        cuDeviceGetName=lambda _, ordinal: (0, b"GPU %d\0" % ordinal),
        cuDeviceGetAttribute=attribute,
        cuCtxGetDevice=lambda: (state.current is None, state.current),
    )
    nvrtc = SimpleNamespace(nvrtcVersion=lambda: (0, *state.nvrtc), nvrtcGetSupportedArchs=lambda: (0, [70, *NVIDIA]))
    monkeypatch.setattr(gpus, "driver", driver)
    monkeypatch.setattr(gpus, "nvrtc", nvrtc)
    monkeypatch.setattr(messages, "_warned", {})
    monkeypatch.delenv("DPSORT_DEVICE", raising=False)
    for name in discovery._LOCAL_RANK_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    forget_the_machine()
    yield state
    forget_the_machine()


def forget_the_machine():
    discovery.survey_cuda.cache_clear()
    discovery.local_rank.cache_clear()
    forget()


def test_the_families_of_the_cards_that_are_compiled_for():
    assert {each: gpus.family_of(each) for each in NVIDIA} == {each: facts.family for each, facts in NVIDIA.items()}


@pytest.mark.parametrize("chosen", ["", "cuda"])
def test_host_arrays_go_to_the_threads_current_gpu(machine, monkeypatch, chosen):
    monkeypatch.setenv("DPSORT_DEVICE", chosen)
    machine.architectures = [70, 90, 90]
    for machine.current, selector in [(None, "cuda:1"), (2, "cuda:2"), (1, "cuda:1"), (0, "cuda:1")]:
        assert discovery.selector_for_host_arrays() == selector


@pytest.mark.parametrize("variable", ["LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"])
def test_ranks_take_the_gpus_in_turn_unless_they_have_chosen(machine, monkeypatch, variable):
    monkeypatch.setenv("SLURM_LOCALID", "0")  # As when srun starts one torchrun on each machine.
    machine.architectures = [90, 70, 90, 90]
    for rank, machine.current, ordinal in [(0, None, 0), (1, None, 2), (2, None, 3), (4, None, 2), (2, 0, 0)]:
        monkeypatch.setenv(variable, str(rank))
        forget_the_machine()
        assert discovery.selector_for_host_arrays() == f"cuda:{ordinal}"


@pytest.mark.parametrize(
    ("chosen", "taken"),
    [
        ("", ["level_zero:gpu:0", "level_zero:gpu:1", "level_zero:gpu:0"]),
        ("opencl:gpu", ["opencl:gpu:0", "opencl:gpu:1", "opencl:gpu:0"]),
        ("cpu", ["opencl:cpu:0"] * 3),
        ("gpu:1", ["gpu:1"] * 3),
    ],
)
def test_ranks_take_like_sycl_gpus_in_turn(machine, monkeypatch, chosen, taken):
    sycl = pytest.importorskip("dpsort.backends.sycl.device", exc_type=ImportError)
    names = {f"{backend}:gpu:{number}": "Max" for backend in ("level_zero", "opencl") for number in range(2)}
    names |= {"level_zero:gpu:2": "Iris", "opencl:cpu:0": "Xeon"}
    found = [SimpleNamespace(filter_string=each, backend=each.split(":")[0], name=names[each]) for each in names]
    monkeypatch.setattr(sycl, "usable_devices", lambda: found)
    monkeypatch.setattr(sycl, "select_device", str)
    monkeypatch.setattr(discovery, "survey_sycl", lambda: discovery.Survey(tuple(names)))
    machine.architectures = []
    for rank, selector in enumerate(taken):
        monkeypatch.setenv("MPI_LOCALRANKID", str(rank))
        forget_the_machine()
        assert discovery.device_for_host_arrays(chosen) == selector


def test_a_t4_is_served(machine):
    machine.architectures = [75]
    assert discovery.selector_for_host_arrays() == "cuda:0"


def test_a_named_gpu_stays(machine, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "1")
    monkeypatch.setenv("DPSORT_DEVICE", "cuda:0")
    machine.architectures, machine.current = [90, 90], 1
    assert discovery.selector_for_host_arrays() == "cuda:0"


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"architectures": [70]}, "GPU 0 is sm_70, and dpsort needs sm_75 or later"),
        ({"driver": 12_080}, "NVRTC 13.0 is too new for the CUDA 12 driver of GPU 0: install dpsort's cuda12 extra"),
        ({"driver": 11_080}, "dpsort needs one for CUDA 12 or later"),
        ({"architectures": [121], "nvrtc": (12, 8)}, "too old for GPU 0, which is sm_121: install dpsort's cuda13"),
    ],
)
def test_a_gpu_that_cannot_serve_is_passed_over_with_the_reason(machine, capsys, changes, reason):
    vars(machine).update(changes)
    assert discovery.selector_for_host_arrays() == ""
    with pytest.raises(ValueError, match=reason):
        discovery.device_for_host_arrays("cuda")
    print_info()
    assert reason in capsys.readouterr().out


def test_an_older_compiler_serves_a_newer_driver(machine):
    machine.nvrtc = (12, 8)
    assert discovery.selector_for_host_arrays() == "cuda:0"


@pytest.mark.only("sycl")
def test_beside_an_old_gpu_the_sycl_device_serves_and_says_so(device, machine, caplog):
    machine.architectures = [70]
    assert dpsort.sort(np.array([3, 1, 2] * 37, np.float32))[::37].tolist() == [1, 2, 3]
    assert "host arrays go to" in caplog.text
    assert "GPU 0 is sm_70" in caplog.text


@pytest.mark.only("sycl")
def test_in_a_forked_worker_of_a_cuda_program_the_sycl_device_serves(device, machine):
    torch = pytest.importorskip("torch")
    assert discovery.selector_for_host_arrays() == "cuda:0"
    loader = torch.utils.data.DataLoader(
        [torch.tensor([3.0, 1, 2])], None, collate_fn=dpsort.sort, num_workers=1, multiprocessing_context="fork"
    )
    assert [each.tolist() for each in loader] == [[1, 2, 3]]


@pytest.mark.only("sycl")
def test_another_vendors_platform_is_named_and_never_chosen(device, machine, monkeypatch, capsys, request):
    """PoCL reports all that the kernels need, comes first, and is the SYCL runtime's own choice for "cpu"."""
    from dpsort.backends.sycl import device as sycl

    intel = sycl.dpctl.SyclDevice(next(each for each in discovery.survey_sycl().selectors if ":cpu:" in each))
    shared = ("backend", "is_gpu", "is_cpu", "sub_group_sizes", "max_work_group_size", "default_selector_score")
    pocl = SimpleNamespace(has_aspect_usm_device_allocations=True, **{name: getattr(intel, name) for name in shared})
    vars(pocl).update(name="cpu-haswell", sycl_platform=SimpleNamespace(name="Portable Computing Language"))
    pocl.filter_string = "opencl:cpu:7"
    monkeypatch.setattr(sycl.dpctl, "get_devices", lambda backend=None: [] if backend else [pocl, intel])
    monkeypatch.setattr(sycl.dpctl, "get_num_devices", lambda: 2)
    matches = {"cpu": pocl, "cpu:0": pocl, "cpu:1": intel}
    monkeypatch.setattr(sycl.dpctl, "SyclDevice", lambda spelling: matches.get(spelling, intel))
    for cached in (discovery.survey_sycl, sycl.select_device):
        cached.cache_clear()
        request.addfinalizer(cached.cache_clear)
    machine.architectures, keys = [], np.random.default_rng(0).standard_normal(1000, np.float32)

    assert discovery.survey_sycl().selectors == (intel.filter_string,)
    for chosen in ("", "cpu"):
        assert discovery.device_for_host_arrays(chosen).queue.sycl_device == intel
    assert np.array_equal(dpsort.sort(keys), np.sort(keys))
    print_info()
    assert "not usable: cpu-haswell: its platform is 'Portable Computing Language'" in capsys.readouterr().out
    with pytest.raises(ValueError, match="can't run on cpu-haswell: its platform"):
        sycl.SyclDevice(SimpleNamespace(sycl_device=pocl))
