"""The tests that need a model, where the Hub can't be reached. A socket on the loopback stands in for it."""

import socket
import time

import pytest

from tests.support import hub

constants = pytest.importorskip("huggingface_hub.constants")

MODEL, FILES = "nobody/nothing", ("config.json", "model.safetensors")


@pytest.fixture
def server(monkeypatch, tmp_path):
    """It refuses connections until it listens, and then never answers."""
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        template = f"http://127.0.0.1:{own.getsockname()[1]}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(hub, "PATIENCE_SECONDS", 0.2)
        monkeypatch.delenv("CI", raising=False)
        yield own


@pytest.mark.parametrize("is_silent", [False, True])
def test_they_skip_without_a_long_wait(server, is_silent):
    if is_silent:
        server.listen()
    start = time.monotonic()
    with pytest.raises(pytest.skip.Exception, match=f"needs {MODEL}"):
        hub.folder_or_skip(MODEL, FILES)
    assert time.monotonic() - start < 15


def test_they_fail_in_ci(server, monkeypatch):
    monkeypatch.setenv("CI", "true")
    monkeypatch.setattr(time, "sleep", lambda _: None)  # Between the download's retries.
    with pytest.raises((OSError, pytest.skip.Exception)) as caught:
        hub.folder_or_skip(MODEL, FILES)
    assert isinstance(caught.value, OSError)


def test_a_model_that_is_cached_whole_needs_no_network(server, tmp_path):
    root, commit = tmp_path / "models--nobody--nothing", "0" * 40
    folder = root / "snapshots" / commit
    folder.mkdir(parents=True)
    (root / "refs").mkdir()
    (root / "refs/main").write_text(commit)
    (folder / FILES[0]).touch()
    with pytest.raises(pytest.skip.Exception):
        hub.folder_or_skip(MODEL, FILES)
    (folder / FILES[1]).touch()
    try:
        assert hub.folder_or_skip(MODEL, FILES) == str(folder)
    except pytest.skip.Exception:
        pytest.fail("skipped")
