"""What the engines ask of NCCL and of an MPI library for GPUs, with stand-ins for those."""

from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from dpsort import distributed
from dpsort.distributed.memory import memory_of


@pytest.fixture
def nccl(monkeypatch):
    """A group of one rank on a machine with four GPUs. It notes where tensors are sent, and leaves them on the host."""
    torch = pytest.importorskip("torch")
    from dpsort.distributed import torch_engine

    class Group:
        bound_device_id, current, context = None, 0, None

    group = Group()
    group.targets = set()
    answers = {"get_rank": 0, "get_world_size": 1, "get_backend_config": "cuda:nccl", "all_reduce": None}
    for name, answer in answers.items():
        monkeypatch.setattr(torch.distributed, name, mock.Mock(return_value=answer))
    monkeypatch.setattr(torch.distributed, "ProcessGroup", Group)
    monkeypatch.setattr(torch_engine, "_ALL_GATHER", lambda received, sent, group: received.copy_(sent))
    monkeypatch.setattr(torch.Tensor, "to", lambda self, device: group.targets.add(str(device)) or self.clone())
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: group.current)
    monkeypatch.setattr(torch_engine, "current_gpu", lambda: group.context)
    monkeypatch.setattr(torch_engine, "local_rank", lambda: 7)
    return group


def targets_of_counts(part, group):
    """The ranks share even a bad argument, so no kernel need run."""
    with pytest.raises(TypeError, match="on rank 0"):
        distributed.sort(part, group, dim=0)
    return group.targets


def test_nccls_counts_go_to_the_parts_gpu(nccl):
    import torch

    class OnAGpu(torch.Tensor):
        device, is_cpu = torch.device("cuda", 2), False

    assert targets_of_counts(torch.ones(3).as_subclass(OnAGpu), nccl) == {"cuda:2"}


@pytest.mark.parametrize("part", [np.ones(3), None], ids=["host array", "no array"])
@pytest.mark.parametrize(
    ("chosen", "target"),
    [({}, "cuda:3"), ({"current": 1}, "cuda:1"), ({"context": 0}, "cuda:0"), ({"bound_device_id": "cuda:2"}, "cuda:2")],
)
def test_or_else_to_the_gpu_that_the_rank_has_chosen_or_its_local_ranks(nccl, part, chosen, target):
    vars(nccl).update(chosen)
    assert targets_of_counts(part, nccl) == {target}


@pytest.mark.only("dpnp")
def test_a_dpnp_array_on_an_nvidia_gpu_is_cuda_memory(place, monkeypatch):
    from dpsort.backends.sycl.bindings import runtime

    x = place.put(np.ones(3, np.float32))
    monkeypatch.setattr(type(x), "sycl_queue", SimpleNamespace(backend=SimpleNamespace(name="cuda")))
    monkeypatch.setattr(runtime, "cuda_ordinal", lambda _: 2)
    memory = memory_of(x, "x")
    assert (memory.kind, memory.ordinal) == ("cuda", 2)


def mpich_3_4_for_cuda():
    def query(gpu_type, is_supported):
        is_supported._obj.value = gpu_type == 0
        return 0

    return SimpleNamespace(MPIX_GPU_query_support=query, MPIX_Query_cuda_support=lambda: pytest.fail("it aborts"))


@pytest.mark.parametrize(
    ("library", "taken"),
    [
        (mpich_3_4_for_cuda(), ["host", "cuda"]),
        (SimpleNamespace(MPIX_Query_cuda_support=lambda: 1), ["host", "cuda"]),
        (SimpleNamespace(), ["host"]),
    ],
    ids=["MPICH 3.4", "Open MPI", "another"],
)
def test_an_mpi_library_is_asked_what_memory_it_takes(library, taken, monkeypatch):
    pytest.importorskip("mpi4py").rc(initialize=False)
    from dpsort.distributed import mpi_engine

    monkeypatch.setattr(mpi_engine.ctypes, "CDLL", lambda _: library)
    kinds = ("host", "cuda", "xpu")
    assert [kind for kind in kinds if mpi_engine.MpiEngine.takes(None, SimpleNamespace(kind=kind))] == taken
