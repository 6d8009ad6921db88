"""Models from the Hugging Face Hub, on machines that may have no network."""

import os
from pathlib import Path

import pytest

PATIENCE_SECONDS = 5


def folder_or_skip(model, files):
    """The folder with these files. Given a name instead, `transformers` would retry the Hub for minutes."""
    hub = pytest.importorskip("huggingface_hub")
    paths = [hub.try_to_load_from_cache(model, name) for name in files]
    if not all(isinstance(path, str) for path in paths):
        try:
            if os.environ.get("CI") != "true":  # There the download below is left to fail.
                hub.get_hf_file_metadata(hub.hf_hub_url(model, files[0]), timeout=PATIENCE_SECONDS)
        except Exception as error:  # Its type depends on the HTTP client that this release of the Hub's library uses.
            pytest.skip(f"needs {model} from the Hugging Face Hub: {error!r}")
        paths = [hub.hf_hub_download(model, name) for name in files]
    return str(Path(paths[0]).parent)
