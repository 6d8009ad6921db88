"""The SYCL kernels, built by upstream clang and llvm-spirv in place of Intel's DPC++."""
