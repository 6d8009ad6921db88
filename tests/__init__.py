import os

# Intel's CPU compiler then takes under half the time. It optimises and vectorises as ever, and only polishes less.
# This comes before dpsort, which adds an option of its own.
os.environ.setdefault(
    "CL_CONFIG_LLVM_OPTIONS",
    "-optimize-regalloc=false -disable-machine-sink -disable-machine-licm "
    "-disable-block-placement -disable-branch-fold -disable-post-ra -memdep-block-number-limit=8",
)
