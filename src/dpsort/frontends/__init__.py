"""The ways into an operation: a plain call, PyTorch's dispatcher, and JAX's tracing."""
