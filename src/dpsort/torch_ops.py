"""Registers `torch.ops.dpsort.*`. `import dpsort` does so too, as soon as PyTorch is imported."""

import dpsort.frontends.torch  # noqa: F401
