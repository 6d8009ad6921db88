"""Takes a kernel's source, as DPC++ would get it, to SPIR-V. Only the SYCL headers are Intel's."""

import os
import re
import sys
import tempfile
from pathlib import Path

from benchmarks.cached import cached
from dpsort.backends.source import DEVICE_CODE
from dpsort.backends.sycl.compiler import compiler_version
from tests.intel import tools

VARIABLE = "DPSORT_CLANG"
_OPTIONS = (
    *("-xc++", "-fsycl", "-fsycl-device-only", "-std=c++20", "-O1", "-w", f"-I{sys.prefix}/include"),
    *("-fno-vectorize", "-fno-slp-vectorize"),  # SPIR-V has only a few lengths of vector.
    "-fdelayed-template-parsing",  # So the built-ins that no kernel uses need no declaration.
    "-fno-access-control",  # For `__init`, below.
)
_EXTENSIONS = "--spirv-ext=+SPV_INTEL_inline_assembly,+SPV_KHR_uniform_group_instructions"
# DPC++ marks its modules as C++. Intel's CPU driver takes any other for OpenCL C, and then gives wrong results where
# sub-groups pass different numbers of their own barriers.
_AS_SYCL = "!spirv.Source = !{!999999}\n!999999 = !{i32 4, i32 100000}\n"
# DPC++ writes such a kernel around each function that has the property `nd_range_kernel`.
_KERNEL = """
using namespace of_{symbol};
extern "C" [[clang::sycl_external, clang::device_kernel]]
void __sycl_kernel_{symbol}(Words given, sycl::decorated_local_ptr<Bytes16>::pointer local) {{
  experimental::work_group_memory<Bytes16[]> memory;
  memory.__init(local);
  {symbol}(given, memory);
}}"""


class Clang:
    def __init__(self, work):
        """Precompiles the headers into the folder `work`, since they would take most of each kernel's time."""
        self._root = Path(os.environ.get(VARIABLE) or tools.missing(f"{VARIABLE} is unset: source .ci/intel-tools"))
        self._headers = work / "headers.pch"
        headers = "".join((DEVICE_CODE / name).read_text() for name in ("core/group.hpp", "core/float_math.hpp"))
        includes = "".join(re.findall(r"^#include <.*>\n", headers, re.MULTILINE))
        built_ins = Path(__file__).with_name("built_ins.hpp").read_text()
        # The headers also call each of OpenCL's maths functions, and each test of floats, outside any template.
        called = self._clang("-E", "-P", source=built_ins + includes)
        names = set(re.findall(r"__spirv_(?:ocl_(?!printf)|F?Ord|F?Unord|Is|SignBit)\w+", called))
        maths = "".join(f"template <class T, class... Others> T {name}(T, Others...);\n" for name in sorted(names))
        self._clang("-Xclang", "-emit-pch", "-o", self._headers, source=built_ins + maths + includes)

    def spirv(self, source, options, symbol):
        tools_used = (self._root / "version", Path(__file__), Path(__file__).with_name("built_ins.hpp"))
        key = (source, *options, symbol, compiler_version(), *map(Path.read_text, tools_used))
        return cached(key, lambda: self._compile(source, options, symbol))

    def _compile(self, source, options, symbol):
        given = ("-include-pch", self._headers, *(each for each in options if each.startswith("-D")))
        whole = source.replace(f"void {symbol}(", f"inline void {symbol}(") + _KERNEL.format(symbol=symbol)
        module = self._clang(*given, "-S", "-emit-llvm", "-o", "-", source=whole)
        if "sub_group_size<kLanes>" in source:  # Clang passes that attribute on for OpenCL C alone.
            module = re.sub(r"(spir_kernel .*) \{\n", r"\1 !intel_reqd_sub_group_size !{i32 32} {\n", module)
        module += _AS_SYCL
        with tempfile.NamedTemporaryFile() as result:
            self._run("usr/bin/llvm-spirv-22", _EXTENSIONS, "-o", result.name, source=module)
            return Path(result.name).read_bytes()

    def _clang(self, *options, source):
        return self._run("usr/lib/llvm-22/bin/clang", "-no-canonical-prefixes", *_OPTIONS, *options, source=source)

    def _run(self, program, *options, source):
        """It needs a newer C library than the system may have, and so its own dynamic loader."""
        libraries = self._root / "usr/lib/x86_64-linux-gnu"
        loader = (libraries / "ld-linux-x86-64.so.2", "--library-path", f"{libraries}:{self._root}/usr/lib/llvm-22/lib")
        return tools.run(*loader, self._root / program, *options, "-", input=source)
