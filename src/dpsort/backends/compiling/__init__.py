"""Compiles kernels in worker processes, which start when a call finds kernels missing and end before it returns.

Processes, because NVRTC and Intel's CPU compiler each run one thread at a time, and because a compiler that crashes
or is interrupted then takes nothing with it.
"""
