"""sycl/ is ordinary SYCL: a stand-alone DPC++ builds it from its own includes, with kernels written as lambdas."""

import os

import pytest

from dpsort.backends.source import DEVICE_CODE
from tests.intel import tools
from tests.intel.devices import PVC
from tests.support import samples

SYCL_LAUNCHER = """
template <class Kernel>
void launch(sycl::handler& handler) {
  sycl::local_accessor<typename Kernel::Local> local(1, handler);
  const typename Kernel::Params p{};
  handler.parallel_for(sycl::nd_range<1>(32, 32), [=](sycl::nd_item<1>) [[sycl::reqd_sub_group_size(32)]] {
    Kernel::run(p, local[0]);
  });
}
"""
ESIMD_LAUNCHER = """
template <class Kernel>
void launch(sycl::handler& handler) {
  const typename Kernel::Params p{};
  handler.parallel_for(sycl::nd_range<1>(64, 64), [=](sycl::nd_item<1>) SYCL_ESIMD_KERNEL {
    sycl::ext::intel::esimd::slm_init<sizeof(typename Kernel::Local)>();
    Kernel::run(p);
  });
}
"""
FAMILIES = samples.FAMILIES | {"esimd": samples.ESIMD}


@pytest.mark.exhaustive
@pytest.mark.parametrize("family", FAMILIES)
def test_a_stand_alone_compiler_builds_the_kernels(family, tmp_path):
    compiler = os.environ.get("DPSORT_SYCL_CXX") or tools.missing("DPSORT_SYCL_CXX names no stand-alone DPC++")
    entries = samples.one_of_each_kernel(PVC, FAMILIES[family])
    kernels = [entry.kernel for entry in entries if entry.kernel.explicit_simd == (family == "esimd")]
    if family == "esimd":  # Its vocabulary takes the place of the usual one.
        (tmp_path / "core").mkdir()
        (tmp_path / "core/group.hpp").write_text('#include "esimd/group.hpp"\n')
    lines = [
        "#include <sycl/sycl.hpp>",
        *(f'#include "{header}"' for kernel in kernels for header in kernel.headers),
        ESIMD_LAUNCHER if family == "esimd" else SYCL_LAUNCHER,
        "using namespace dpsort;",
        *(f"template void launch<{kernel.type_name}>(sycl::handler&);" for kernel in kernels),
    ]
    source, module = tmp_path / "kernels.cpp", tmp_path / "kernels.bc"
    source.write_text("\n".join(lines))
    options = ("-fsycl", "-fsycl-device-only", "-std=c++20", f"-I{tmp_path}", f"-I{DEVICE_CODE}")
    tools.run(compiler, *options, source, "-o", module)
    assert [kernel.name for kernel in kernels if kernel.name.encode() not in module.read_bytes()] == []
