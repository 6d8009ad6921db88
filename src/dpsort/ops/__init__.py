"""One record for each operation. Eager calls, `explain`, PyTorch's operators and JAX's primitive derive from it."""
