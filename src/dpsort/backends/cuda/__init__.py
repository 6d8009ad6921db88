"""The CUDA backend: NVRTC at run time, launched through the driver."""
