"""The SYCL backend: DPC++ at run time, launched on dpctl queues."""
