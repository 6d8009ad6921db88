"""A PVC in host memory. A plan's ESIMD kernels run on the stand-in, and its SYCL kernels on the CPU device."""

from dataclasses import replace

import numpy as np
from numpy.lib.array_utils import byte_bounds

from dpsort.arrays.numpy import NumpyLibrary
from dpsort.backends.sycl.compiler import sycl_source
from dpsort.backends.sycl.device import SyclDevice
from dpsort.plans.plan import SCRATCH_ALIGNMENT, Address, round_up
from tests.intel import stand_in, tools
from tests.intel.devices import PVC
from tests.support.places import JUNK, NumpyPlace


class EmulatedPvc(SyclDevice):
    def __init__(self, edit_source=str):
        super().__init__(tools.cpu_queue())
        self.facts = replace(PVC, name="emulated PVC", compute_units=stand_in.RESIDENT_GROUPS)
        self._edit_source = edit_source

    def run_on_host_arrays(self, program, inputs, outputs):
        program([np.full(program.scratch_bytes, JUNK, np.uint8), *inputs, *outputs])

    def _compile(self, entry):
        if not entry.kernel.explicit_simd:
            return super()._compile(entry)
        caller = f'extern "C" void run_thread(const Words* words) {{ {entry.symbol}(*words); }}'
        return stand_in.build(self._edit_source(sycl_source(entry)) + caller)

    def _load_kernel(self, entry, binary):
        return stand_in.load_kernel(binary) if entry.kernel.explicit_simd else super()._load_kernel(entry, binary)

    def _make_program(self, plan, kernels):
        def program(arrays):
            pointers = [array.ctypes.data for array in arrays]
            pointers[0] = round_up(pointers[0], SCRATCH_ALIGNMENT)
            for launch, kernel in zip(plan.launches, kernels, strict=True):
                if launch.kernel.explicit_simd:
                    _run_on_stand_in(launch, kernel, pointers, list(map(byte_bounds, arrays)))
                else:
                    step = SyclDevice._make_program(self, replace(plan, launches=(launch,)), [kernel])
                    step.launch(pointers, (self.queue, ())).wait()

        program.scratch_bytes = plan.scratch_bytes
        return program


def _run_on_stand_in(launch, kernel, pointers, bounds):
    words = [pointers[word.slot] + word.offset if isinstance(word, Address) else word for word in launch.words]
    shape = {"groups": launch.groups, "threads": launch.kernel.threads, "local_bytes": launch.kernel.local_bytes}
    stand_in.launch(kernel, words, bounds, **shape)


class EmulatedLibrary(NumpyLibrary):
    """NumPy arrays as the device's own, so that kernels meet their strides and overlaps."""

    def __init__(self, device):
        self._device = device

    def is_on_host(self, place):
        return False

    def device(self, place):
        return self._device

    def run(self, call, inputs, outputs, workspace, pointers):
        call.blueprint.load()  # Proves the device. The stand-in takes a plan with true numbers.
        program = self._device.load(call.plan)
        if workspace is None:
            self._device.run_on_host_arrays(program, inputs, outputs)
        else:
            program([workspace, *inputs, *outputs])


class EmulatedPlace(NumpyPlace):
    name = "emulated PVC"
    backend = "sycl"
