"""The collectives on a process group of `torch.distributed`."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

from dpsort.backends.discovery import current_gpu, local_rank
from dpsort.distributed.engine import Engine
from dpsort.distributed.memory import HOST, CupyMemory, Memory, TorchMemory, memory_of

# PyTorch 2.13 renamed it. The form with a list would allocate under NCCL, where one rank can't fail alone.
_ALL_GATHER = getattr(dist, "all_gather_single", None) or dist.all_gather_into_tensor


class TorchEngine(Engine):
    def __init__(self, group: Any, part: Any = None) -> None:
        """`part` is the call's first argument, still unchecked."""
        self._part = part
        self._group, self.rank, self.size = group, dist.get_rank(group), dist.get_world_size(group)
        self._device_types = [each.partition(":")[0] for each in dist.get_backend_config(group).split(",")]

    def takes(self, memory: Memory) -> bool:
        if isinstance(memory, TorchMemory | CupyMemory) and memory.kind != "host":
            return memory.kind in self._device_types
        return "cpu" in self._device_types and (memory is HOST or isinstance(memory, TorchMemory))

    def staging(self) -> Memory:
        return HOST if "cpu" in self._device_types else TorchMemory(self._within_reach(torch.empty(0)))

    def add_up(self, counts: np.ndarray) -> np.ndarray:
        sums = self._within_reach(torch.from_numpy(counts.copy()))
        dist.all_reduce(sums, group=self._group)
        return np.asarray(sums.cpu().numpy())

    def gather(self, memory: Memory, sent: Any, received: Any) -> None:
        self._move(partial(_ALL_GATHER, group=self._group), memory, sent, received)

    def exchange(
        self, memory: Memory, sent: Any, to_each: Sequence[int], received: Any, from_each: Sequence[int], longest: int
    ) -> None:
        sizes = {"output_split_sizes": list(from_each), "input_split_sizes": list(to_each)}
        self._move(partial(dist.all_to_all_single, **sizes, group=self._group), memory, sent, received)

    def _move(self, collective: Callable[[Any, Any], None], memory: Memory, sent: Any, received: Any) -> None:
        """PyTorch orders its own tensors' work with the collective. Another library's is waited for on both sides."""
        is_foreign = not isinstance(memory, TorchMemory)
        if is_foreign:
            memory.wait()
        source, target = (torch.from_dlpack(each) if is_foreign else each for each in (sent, received))
        staged = self._within_reach(target)
        collective(staged, self._within_reach(source))
        if staged is not target:
            target.copy_(staged)
        elif is_foreign:
            TorchMemory(target).wait()

    def _within_reach(self, tensor: Any) -> Any:
        """NCCL and XCCL take nothing on the host, so it goes to the rank's GPU."""
        return tensor if tensor.device.type in self._device_types else tensor.to(self._gpu)

    @cached_property
    def _gpu(self) -> Any:
        """The part's; for a part on the host, the group's, the current one, or else the local rank's."""
        kind = self._device_types[0]
        with suppress(Exception):  # The call's own checks report a bad part, and on all ranks.
            if (memory := memory_of(self._part, "x")).kind == kind and memory.ordinal is not None:
                return torch.device(kind, memory.ordinal)
        if bound := getattr(self._group, "bound_device_id", None):
            return bound
        module = getattr(torch, kind)  # It says 0 too where none was chosen.
        index = module.current_device() or (current_gpu() if kind == "cuda" else None)
        return torch.device(kind, local_rank() % module.device_count() if index is None else index)
