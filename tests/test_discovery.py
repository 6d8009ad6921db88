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
    nvrtc = SimpleNamespace(nvrtcVersion=lambda: (0, *state.nvrtc), nvrtcGetSupportedArchs=lambda: (0, [75, *NVIDIA]))
    monkeypatch.setattr(gpus, "driver", driver)
    monkeypatch.setattr(gpus, "nvrtc", nvrtc)
    monkeypatch.setattr(messages, "_warned", {})
    monkeypatch.delenv("DPSORT_DEVICE", raising=False)
    discovery.survey_cuda.cache_clear()
    forget()
    yield state
    discovery.survey_cuda.cache_clear()
    forget()


def test_the_families_of_the_cards_that_are_compiled_for():
    assert {each: gpus.family_of(each) for each in NVIDIA} == {each: facts.family for each, facts in NVIDIA.items()}


@pytest.mark.parametrize("chosen", ["", "cuda"])
def test_host_arrays_go_to_the_threads_current_gpu(machine, monkeypatch, chosen):
    monkeypatch.setenv("DPSORT_DEVICE", chosen)
    machine.architectures = [75, 90, 90]
    for machine.current, selector in [(None, "cuda:1"), (2, "cuda:2"), (1, "cuda:1"), (0, "cuda:1")]:
        assert discovery.selector_for_host_arrays() == selector


def test_a_named_gpu_stays(machine, monkeypatch):
    monkeypatch.setenv("DPSORT_DEVICE", "cuda:0")
    machine.architectures, machine.current = [90, 90], 1
    assert discovery.selector_for_host_arrays() == "cuda:0"


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"architectures": [75]}, "GPU 0 is sm_75, and dpsort needs sm_80 or later"),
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
    machine.architectures = [75]
    assert dpsort.sort(np.array([3, 1, 2] * 37, np.float32))[::37].tolist() == [1, 2, 3]
    assert "host arrays go to" in caplog.text
    assert "GPU 0 is sm_75" in caplog.text


@pytest.mark.only("sycl")
def test_in_a_forked_worker_of_a_cuda_program_the_sycl_device_serves(device, machine):
    torch = pytest.importorskip("torch")
    assert discovery.selector_for_host_arrays() == "cuda:0"
    loader = torch.utils.data.DataLoader(
        [torch.tensor([3.0, 1, 2])], None, collate_fn=dpsort.sort, num_workers=1, multiprocessing_context="fork"
    )
    assert [each.tolist() for each in loader] == [[1, 2, 3]]
