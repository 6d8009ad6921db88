"""Starts real ranks on this machine's loopback."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from dpsort import distributed

ROOT = Path(__file__).parents[2]
SECONDS = 500
EVERYWHERE = ("sorts_of_every_distribution", "values", "selections", "failures")
# More ranks than cores must not spin, and may run as root in a container.
SETTINGS = {
    "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    "OMP_NUM_THREADS": "1",
}
# NCCL lets ranks share a GPU only if it takes them for different hosts.
SHARED_GPU = {"NCCL_NET": "Socket", "NCCL_SOCKET_IFNAME": "lo", "NCCL_P2P_DISABLE": "1", "NCCL_SHM_DISABLE": "1"}
exhaustive = pytest.mark.exhaustive


def run_all(commands, folder):
    """Each is a command and its own variables. Returns all that they print."""
    with ExitStack() as running:
        log, processes = running.enter_context(open(folder / "log", "a")), []
        for command, variables in commands:
            environment = os.environ | SETTINGS | variables
            processes.append(subprocess.Popen(command, cwd=ROOT, env=environment, stdout=log, stderr=log))
            running.callback(processes[-1].terminate)
        deadline = time.monotonic() + SECONDS
        while None in (codes := [each.poll() for each in processes]) and not any(codes) and time.monotonic() < deadline:
            time.sleep(0.1)
    assert set(codes) == {0}, (folder / "log").read_text()
    return (folder / "log").read_text()


def mpiexec(ranks):
    pytest.importorskip("mpi4py")
    launcher = shutil.which("mpiexec", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    return [launcher or pytest.skip("needs mpiexec"), "-n", str(ranks), sys.executable]


def run_ranks(engine, ranks, work, folder):
    arguments = ["-m", "tests.distributed", engine, *work]
    if engine == "mpi":
        commands = [([*mpiexec(ranks), *arguments], {})]
    else:
        pytest.importorskip("torch")
        shared = {"STORE": f"file://{folder}/store", "WORLD_SIZE": str(ranks), **SHARED_GPU}
        commands = [
            ([sys.executable, *arguments], {**shared, "RANK": str(n), "NCCL_HOSTID": f"rank{n}"}) for n in range(ranks)
        ]
    assert run_all(commands, folder).count("rank passed") == ranks


@pytest.mark.only("sycl")
@pytest.mark.parametrize(
    "ranks",
    [pytest.param(1, marks=exhaustive), 2, pytest.param(3, marks=exhaustive), pytest.param(5, marks=exhaustive)],
)
@pytest.mark.parametrize(("engine", "library"), [("mpi", "dpnp"), ("gloo", "torch-cpu")])
def test_on_the_cpu(device, engine, library, ranks, tmp_path):
    work = [
        f"{library}:{name}"
        for name in (*EVERYWHERE, "long_messages" if engine == "mpi" else "through_the_engines_own_memory")
    ]
    if ranks == 3:
        work += [f"{library}:keys_of_every_width", f"{library}:costs", "numpy:values", "usm:values", "usm:selections"]
    run_ranks(engine, ranks, work, tmp_path)


@pytest.mark.only("torch")
@pytest.mark.parametrize("ranks", [2, 4])
@pytest.mark.parametrize("engine", ["mpi", "nccl"])
def test_on_a_gpu(place, engine, ranks, tmp_path):
    work = [f"torch:{name}" for name in (*EVERYWHERE, "keys_of_every_width", "costs")]
    if ranks == 2:
        pytest.importorskip("cupy")
        work += [
            *(f"cupy:{name}" for name in EVERYWHERE),
            "numpy:values",
            "torch:on_a_side_stream",
            "torch:over_2_to_the_31_keys",
        ]
    run_ranks(engine, ranks, work, tmp_path)


@pytest.mark.parametrize("launcher", ["mpiexec", "torchrun"])
def test_the_example(device, launcher, tmp_path):
    if launcher == "torchrun":
        pytest.importorskip("torch")
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    command = [*(mpiexec(2) if launcher == "mpiexec" else torchrun), "docs/examples/distributed_sort.py"]
    output = run_all([(command, {})], tmp_path)
    whole = np.concatenate([np.random.default_rng(rank).random(1000 * (rank + 1), np.float32) for rank in range(2)])
    for rank, own in enumerate(np.sort(whole).reshape(2, -1)):
        assert (
            f"rank {rank} has 1500 keys from {own[0]:.3f} to {own[-1]:.3f}; the median is {np.median(whole):.3f}"
            in output
        )


def test_mpiexec_gives_each_its_local_rank(tmp_path):
    script = "from dpsort.backends.discovery import local_rank; print(f'<{local_rank()}>')"
    output = run_all([([*mpiexec(2), "-c", script], {})], tmp_path)
    assert (output.count("<0>"), output.count("<1>")) == (1, 1)


def test_the_installed_mpi_can_be_asked_about_gpu_memory(tmp_path):
    script = """if True:
        from types import SimpleNamespace
        from mpi4py import MPI
        from dpsort.distributed.mpi_engine import MpiEngine
        engine = MpiEngine(MPI.COMM_WORLD)
        print([type(engine.takes(SimpleNamespace(kind=each))).__name__ for each in ("cuda", "xpu")])"""
    assert "['bool', 'bool']" in run_all([([*mpiexec(1), "-c", script], {})], tmp_path)


def test_what_is_no_communicator():
    with pytest.raises(TypeError, match="comm must be an mpi4py communicator or a process group"):
        distributed.sort(np.ones(3), None)
    with pytest.raises(TypeError, match="takes comm as its positional argument 3"):
        distributed.top_k(np.ones(3), 1)
