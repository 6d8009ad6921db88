"""The stand-in catches each kind of fault that it claims to."""

import numpy as np
import pytest

from tests.intel import stand_in

FAULTS = {
    "global access out of bounds": "block_load<u32, 32>(array + 36);",
    "misaligned": "block_load<u32, 32>(array + 1);",
    "local access out of bounds": "slm_block_store<u32, 32>(144, 0);",
    "never written": "slm_block_load<u32, 32>(0);",
    "race in local memory": "if (thread == 0) slm_scalar_store<u32>(0, 1); barrier(); slm_scalar_store<u32>(0, 2);",
    "scatter to one address": "if (thread == 0) slm_scatter<u32, 32>(0, 1, 1);",
    "barrier that some threads skip": "if (thread == 0) barrier();",
    "through the L1": "if (thread == 0) block_store<u32, 32>(array, 1);",
    "more local memory than the plan gave": "slm_init<512>();",
}
SOUND = """
    if (thread == 0) slm_scalar_store<u32>(0, 5);
    barrier();
    atomic_update<atomic_op::add, u32, 32>(array, simd<u32, 32>(0, 4), slm_scalar_load<u32>(0));"""


@pytest.fixture(scope="module")
def run():
    cases = "\n".join(f"case {index}: {body} break;" for index, body in enumerate([*FAULTS.values(), SOUND]))
    source = f"""
        #include <sycl/ext/intel/esimd.hpp>
        using namespace sycl::ext::intel::esimd;
        using u32 = unsigned;
        extern "C" void run_thread(const Address* words) {{
          u32 *array = reinterpret_cast<u32*>(words[1]), thread = stand_in::thread_id();
          slm_init<256>();
          switch (words[0]) {{ {cases} }}
        }}"""
    kernel = stand_in.load_kernel(stand_in.build(source))

    def run_case(index):
        array = np.zeros(64, np.uint32)
        begin = array.ctypes.data
        stand_in.launch(kernel, [index, begin], [(begin, begin + array.nbytes)], groups=5, threads=4, local_bytes=256)
        return array

    return run_case


@pytest.mark.parametrize("fault", FAULTS)
def test_faults_are_caught(run, fault):
    with pytest.raises(stand_in.KernelFault, match=fault):
        run(list(FAULTS).index(fault))


def test_every_thread_of_a_sound_kernel_runs(run):
    assert run(len(FAULTS)).tolist() == [5 * 4 * 5] * 32 + [0] * 32
