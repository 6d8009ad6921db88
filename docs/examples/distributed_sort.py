"""Sorts an array that is spread over processes. Start it in either way:

mpiexec -n 2 python distributed_sort.py
torchrun --standalone --nproc-per-node 2 distributed_sort.py
"""

import os

import numpy as np

from dpsort import distributed

if "TORCHELASTIC_RUN_ID" in os.environ:
    import torch

    torch.distributed.init_process_group("gloo")  # With a GPU for each rank, "nccl" and tensors on it.
    comm, rank, own_array = torch.distributed.group.WORLD, torch.distributed.get_rank(), torch.from_numpy
else:
    from mpi4py import MPI

    comm, rank, own_array = MPI.COMM_WORLD, MPI.COMM_WORLD.rank, np.asarray

part = own_array(np.random.default_rng(rank).random(1000 * (rank + 1), np.float32))
ordered = distributed.sort(part, comm, balance=True)
median = distributed.quantile(part, 0.5, comm)
print(
    f"rank {rank} has {len(ordered)} keys from {ordered[0]:.3f} to {ordered[-1]:.3f}; the median is {median:.3f}\n",
    end="",
)

if "TORCHELASTIC_RUN_ID" in os.environ:
    del comm  # Gloo's threads live as long as the group, and can abort a Python that is exiting.
    torch.distributed.destroy_process_group()
