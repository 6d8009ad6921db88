"""Streams and graphs of CuPy and PyTorch behind one interface."""

from contextlib import contextmanager


@contextmanager
def on_new_stream(place):
    """A non-blocking stream that starts after all earlier work. Nothing waits for it at the end."""
    synchronize(place)
    if place.name == "torch":
        import torch

        with torch.cuda.stream(torch.cuda.Stream()):
            yield torch.cuda.current_stream()
    else:
        import cupy

        with cupy.cuda.Stream(non_blocking=True) as stream:
            yield stream


def synchronize(place):
    if place.name == "torch":
        import torch

        torch.cuda.synchronize()
    else:
        import cupy

        cupy.cuda.Device().synchronize()


def capture(place, function):
    """Captures `function()`; returns its result and a function that replays it."""
    if place.name == "torch":
        import torch

        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = function()
        return result, graph.replay
    with on_new_stream(place) as stream:
        stream.begin_capture()
        result = function()
        graph = stream.end_capture()
    return result, graph.launch
