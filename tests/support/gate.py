"""Holds up a SYCL queue, so that a test can look at work that has been submitted and has not run."""

import threading


class _SlowToDie:
    def __init__(self, opened, seconds):
        self._opened, self._seconds = opened, seconds

    def __del__(self):
        self._opened.wait(self._seconds)


class Gate:
    """A host task that ends when it is opened, or after some seconds. dpctl's only one drops a reference."""

    def __init__(self, queue, seconds):
        opened = threading.Event()
        self.open, self.event = opened.set, queue._submit_keep_args_alive((_SlowToDie(opened, seconds),), [])
