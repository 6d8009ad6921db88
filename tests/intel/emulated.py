"""An Intel GPU in host memory: it has the card's facts, plans and machine code, and the interpreter executes that."""

import functools
from dataclasses import replace

import numpy as np

import dpsort
from dpsort.arrays.numpy import NumpyLibrary
from dpsort.backends.device import Device
from dpsort.backends.source import entries_of
from dpsort.backends.sycl.cards import RECORDED
from dpsort.plans.plan import SCRATCH_ALIGNMENT, Address, round_up
from tests.intel.interpreter import LoadedKernel, Machine
from tests.intel.machine_code import machine_codes
from tests.support.places import JUNK, NumpyPlace

REGISTER_BYTES = {"pvc": 64, "bmg": 64, "dg2": 32, "mtl": 32}
CARDS = tuple(REGISTER_BYTES)
"""Those that can be emulated, by the driver's names: Data Center GPU Max, Arc B, Arc A and Meteor Lake."""


class EmulatedGpu(Device):
    resident_groups = 3
    """So few that persistent groups take several tiles of a short input, and later groups start after others end."""

    def __init__(self, card, edit=None, **changed_facts):
        super().__init__()
        self.card, self._edit = card, edit
        self.facts = replace(RECORDED[card, "level_zero"], **changed_facts)
        self.counts = []
        """Of each launch of the last plan."""
        self.executed = set()
        """The entries of all plans so far."""
        self.strode = False
        """Whether the last launch's groups strode over the tiles, with no tickets."""

    def run_on_host_arrays(self, program, inputs, outputs):
        program(inputs, outputs, None)

    def _compile_all(self, entries, others):
        return machine_codes(entries, self.card, self._edit)

    def _load_kernel(self, entry, code):
        assert code.makes_all_memory_resident, entry.kernel.type_name
        return LoadedKernel(code, REGISTER_BYTES[self.card])

    def _make_program(self, plan, kernels):
        return functools.partial(self._run, plan, kernels)

    def _run(self, plan, kernels, inputs, outputs, workspace):
        scratch = np.full(plan.scratch_bytes, JUNK, np.uint8) if workspace is None else workspace
        machine = Machine(inputs, outputs, scratch)
        pointers = [
            round_up(scratch.ctypes.data, SCRATCH_ALIGNMENT),
            *(each.ctypes.data for each in (*inputs, *outputs)),
        ]
        self.counts = []
        self.executed.update(entries_of(plan))
        for launch, loaded in zip(plan.launches, kernels, strict=True):
            self.strode = bool(loaded.code.promised_groups)
            if self.strode:
                launch = launch.striding(self.resident_groups)
            words = [pointers[word.slot] + word.offset if isinstance(word, Address) else word for word in launch.words]
            groups = min(launch.groups, launch.group_limit)
            self.counts.append(machine.run(loaded, launch.kernel, words, groups, self.resident_groups))


class EmulatedLibrary(NumpyLibrary):
    """NumPy arrays as the device's own, so that kernels meet their strides and overlaps."""

    def __init__(self, device):
        self._device = device

    def is_on_host(self, place):
        return False

    def device(self, place):
        return self._device

    def run(self, call, inputs, outputs, workspace, pointers):
        call.blueprint.load()  # Proves the device. The interpreter takes a plan with true numbers.
        self._device.load(call.plan)(inputs, outputs, workspace)


class EmulatedPlace(NumpyPlace):
    backend = "sycl"

    def __init__(self, card, edit=None, **changed_facts):
        self.name = f"emulated {card}"
        self.gpu = EmulatedGpu(card, edit, **changed_facts)
        self._library = EmulatedLibrary(self.gpu)

    def having(self, dtype):
        return self

    def taking_numpy_arrays(self, monkeypatch):
        def library_of_class(kind, others=dpsort.arrays._library_of_class):
            return self._library if kind is np.ndarray else others(kind)

        monkeypatch.setattr(dpsort.arrays, "_library_of_class", library_of_class)
        self.gpu.executed.clear()
        return self


shared_place = functools.cache(EmulatedPlace)
"""One that keeps its kernels from test to test."""
