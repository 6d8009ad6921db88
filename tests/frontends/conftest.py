import pytest


@pytest.fixture(params=["cpu", "cuda"])
def where(request):
    """A device of PyTorch's."""
    if request.param == "cuda" and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs cuda")
    return request.param


@pytest.fixture
def served(monkeypatch):
    """The calls that reached a device. CPU tensors are served whether or not they gain."""
    from dpsort.arrays.torch import LIBRARY

    calls = []
    monkeypatch.setattr("dpsort.patching.torch_kernels._require_gain_on_host", lambda *_: None)
    monkeypatch.setattr(LIBRARY, "run", lambda *given, run=LIBRARY.run: (calls.append(None), run(*given))[1])
    return calls
