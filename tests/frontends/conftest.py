import pytest


@pytest.fixture(params=["cpu", "cuda"])
def where(request):
    """A device of PyTorch's."""
    if request.param == "cuda" and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs cuda")
    return request.param
