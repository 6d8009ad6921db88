"""One rank: `python -m tests.distributed ENGINE LIBRARY:SCENARIO...`."""

import gc
import os
import sys
import traceback

import dpsort  # noqa: F401  (it must come before dpctl looks for devices)
from tests.distributed import scenarios
from tests.support import places


class HostTorchPlace(places.TorchPlace):
    def upload(self, memory):
        import torch

        return torch.from_numpy(memory.copy())

    def is_home(self, array):
        return array.is_cpu


PLACES = {
    each.name: each
    for each in (places.DpnpPlace(), places.UsmPlace(), places.CupyPlace(), places.TorchPlace(), places.NumpyPlace())
}
PLACES["torch-cpu"] = HostTorchPlace()


def communicator(engine):
    if engine == "mpi":
        from mpi4py import MPI

        return MPI.COMM_WORLD
    import torch.distributed as dist

    dist.init_process_group(
        engine, os.environ["STORE"], rank=int(os.environ["RANK"]), world_size=int(os.environ["WORLD_SIZE"])
    )
    return dist.group.WORLD


if __name__ == "__main__":
    engine, *work = sys.argv[1:]
    comm = communicator(engine)
    try:
        for library, _, name in (each.partition(":") for each in work):
            getattr(scenarios, name)(scenarios.Rank(comm, PLACES[library]))
            print(f"{library}:{name} is done\n", end="", flush=True)
    except BaseException:
        traceback.print_exc()
        os._exit(1)  # A normal exit would wait for the other ranks.
    print("rank passed\n", end="", flush=True)
    if engine != "mpi":
        del comm  # Gloo's threads live as long as the group, and can abort a Python that is exiting.
        gc.collect()  # The scenarios' mocks and caught errors hold it in cycles.
        sys.modules["torch"].distributed.destroy_process_group()
